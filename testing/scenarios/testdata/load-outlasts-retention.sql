-- Between the rounds of a load, cleanup removes all that the load began with.
> simulator
> items
> tables {name: dbo.Items, snapshot_chunk_size: 2, snapshot_run_duration: 1ns}
> run
UPDATE dbo.Items SET n = n + 1;
> advance 48h
> run
DECLARE @max binary(10) = sys.fn_cdc_get_max_lsn();
EXEC sys.sp_cdc_cleanup_change_table @capture_instance = N'dbo_Items', @low_water_mark = @max;
DELETE FROM dbo.Items WHERE id IN (1, 5);
> advance 48h
> run
> said unfinished false
> equal dbo.Items
> events dbo.Items:
