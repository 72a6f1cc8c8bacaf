> items
> run
EXEC sys.sp_cdc_disable_table N'dbo', N'Items', N'dbo_Items';
TRUNCATE TABLE dbo.Items;
INSERT INTO dbo.Items VALUES (9, 90, 'z');
> run => 3 CDC is not enabled
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Items', @role_name = NULL;
> run
> rows dbo.Items id: 9
> events dbo.Items: reload: the capture instance was disabled
