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
-- A column is retyped by adding another and renaming that.
ALTER TABLE dbo.Items ADD temporary varchar(5);
ALTER TABLE dbo.Items DROP COLUMN second;
EXEC sp_rename 'dbo.Items.temporary', 'second', 'COLUMN';
> run
> columns dbo.Items: id int, n int, first int, second string
-- Another consumer's narrower instance is not sqlberg's business.
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Items', @role_name = NULL, @capture_instance = N'other', @captured_column_list = N'id';
> run
> run
> columns dbo.Items: id int, n int, first int, second string
> query SELECT COUNT(*) FROM cdc.change_tables WHERE source_object_id = OBJECT_ID('dbo.Items') => 2
