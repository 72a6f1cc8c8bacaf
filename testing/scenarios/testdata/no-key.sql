CREATE TABLE dbo.Log (n int, note varchar(10));
INSERT INTO dbo.Log VALUES (1, 'a'), (1, 'a'), (NULL, NULL);
> enable dbo.Log
> run
> equal dbo.Log
> run
> said commits 0
INSERT INTO dbo.Log VALUES (1, 'a'), (2, 'b');
DELETE FROM dbo.Log WHERE n IS NULL;
> run
> said copied 4, changes 0, commits 1
> equal dbo.Log
> verify
> delete dbo.Log n < 2
INSERT INTO dbo.Log VALUES (9, 'pending');
> verify => 4 differ
> said n=1 source 3 lake 0
> repair
> equal dbo.Log
