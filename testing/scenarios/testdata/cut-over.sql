-- A DBA replaces the capture instance while changes arrive, and nothing is copied again.
> items
> run
UPDATE dbo.Items SET n = 1 WHERE id = 1;
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Items', @role_name = NULL, @capture_instance = N'second';
UPDATE dbo.Items SET n = 2 WHERE id = 2;
> run
> said copied 0, changes 2, commits 1
EXEC sys.sp_cdc_disable_table N'dbo', N'Items', N'dbo_Items';
UPDATE dbo.Items SET n = 3 WHERE id = 3;
> run
> said copied 0, changes 1,
> equal dbo.Items
> events dbo.Items: switched to capture instance second
