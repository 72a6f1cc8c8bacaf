> simulator manual
> pause
CREATE TABLE dbo.Items (id int PRIMARY KEY);
INSERT INTO dbo.Items VALUES (1);
EXEC sys.sp_cdc_enable_db;
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Items', @role_name = NULL;
> run => 3 CDC capture has never run
> resume
> run
> equal dbo.Items
