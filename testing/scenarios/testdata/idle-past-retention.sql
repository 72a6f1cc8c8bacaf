-- A table that never changes keeps ahead of cleanup.
> simulator
> items
> run
> advance 48h
> run
DECLARE @max binary(10) = sys.fn_cdc_get_max_lsn();
EXEC sys.sp_cdc_cleanup_change_table @capture_instance = N'dbo_Items', @low_water_mark = @max;
> advance 48h
> run
DECLARE @max binary(10) = sys.fn_cdc_get_max_lsn();
EXEC sys.sp_cdc_cleanup_change_table @capture_instance = N'dbo_Items', @low_water_mark = @max;
> run
> events dbo.Items:
