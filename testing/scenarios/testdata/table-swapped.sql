-- Another table takes the name, with a capture instance that is older than the lake's position.
> items
CREATE TABLE dbo.Staging (note varchar(10), id int PRIMARY KEY, n int);
INSERT INTO dbo.Staging VALUES ('new', 7, 70);
> enable dbo.Staging
> tables dbo.Items
> run
EXEC sp_rename 'dbo.Items', 'Old';
EXEC sp_rename 'dbo.Staging', 'Items';
> run
> equal dbo.Items
> events dbo.Items: replaced by another of the same name
