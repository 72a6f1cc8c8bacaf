> items
> run
ALTER TABLE dbo.Items ADD extra int NOT NULL DEFAULT 7;
ALTER TABLE dbo.Items ALTER COLUMN n bigint;
ALTER TABLE dbo.Items DROP COLUMN note;
GO
UPDATE dbo.Items SET n = 5000000000 WHERE id = 1;
> run
> said copied 0,
> said are not captured: extra; to capture them, have a DBA run: USE [{db}]; EXEC sys.sp_cdc_enable_table
> columns dbo.Items: id int, n long
> equal dbo.Items
-- The old values of a column do not come back with its name.
ALTER TABLE dbo.Items ADD note varchar(10);
GO
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Items', @role_name = NULL, @capture_instance = N'second';
> run
> columns dbo.Items: id int, n long, extra int, note string
> equal dbo.Items
> events dbo.Items: column n went from int to bigint; column note was dropped | reload: column extra was added, column note was added
