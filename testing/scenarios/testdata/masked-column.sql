CREATE TABLE dbo.People (id int PRIMARY KEY, email varchar(40) MASKED WITH (FUNCTION = 'default()'));
INSERT INTO dbo.People VALUES (1, 'a@example.com');
> enable dbo.People
> run => 3 column email is masked
> said GRANT UNMASK TO [{login}]
GRANT UNMASK TO {login};
> run
> rows dbo.People email: a@example.com
