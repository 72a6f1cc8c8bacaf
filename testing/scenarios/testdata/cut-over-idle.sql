> items
> tables {name: dbo.Items, on_gap: stop}
> run
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Items', @role_name = NULL, @capture_instance = N'second';
> run
EXEC sys.sp_cdc_disable_table N'dbo', N'Items', N'dbo_Items';
> run
> events dbo.Items: switched to capture instance second
