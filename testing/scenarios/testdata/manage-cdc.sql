> source manage_cdc: true
> pause
CREATE TABLE dbo.Items (id int PRIMARY KEY, n int);
INSERT INTO dbo.Items VALUES (1, 1), (2, 2);
> run
> enable
> resume
ALTER TABLE dbo.Items ADD first int NOT NULL DEFAULT 7;
> run
ALTER TABLE dbo.Items ADD second int;
GO
UPDATE dbo.Items SET second = id;
> run
> columns dbo.Items: id int, n int, first int, second int
> equal dbo.Items
> query SELECT COUNT(*) FROM cdc.change_tables WHERE source_object_id = OBJECT_ID('dbo.Items') => 1
