> items
> run
CREATE TABLE dbo.Later (id int PRIMARY KEY);
INSERT INTO dbo.Later VALUES (1);
> enable dbo.Later
> run
> equal dbo.Later
DROP TABLE dbo.Later;
> run => 3 dbo.Later: the table was dropped
> tables dbo.Items; dbo.Later
> run => 3 dbo.Later: the table was dropped
> tables dbo.*; "!dbo.Later"
> run
EXEC sp_rename 'dbo.Items', 'Goods';
GO
UPDATE dbo.Goods SET n = 0 WHERE id = 1;
> tables dbo.Items
> run => 3 list it as {name: "dbo.Goods", target: dbo_items}
> tables {name: dbo.Goods, target: dbo_items}
> run
> said copied 0, changes 1,
> rows dbo.Items n: 0, 20, 30, 40, 50
