-- Cleanup takes changes that were never read, so the table is copied again in place.
> items
> run
DELETE FROM dbo.Items WHERE id = 1;
UPDATE dbo.Items SET n = 0 WHERE id = 2;
> enable
DECLARE @max binary(10) = sys.fn_cdc_get_max_lsn();
EXEC sys.sp_cdc_cleanup_change_table @capture_instance = N'dbo_Items', @low_water_mark = @max;
> tables {name: dbo.Items, on_gap: stop}
> run => 3 run: sqlberg reload FILE dbo.Items
> tables {name: dbo.Items, snapshot_chunk_size: 2, snapshot_run_duration: 1ns}
> run
-- Halfway, no row is doubled and none is missing.
> rows dbo.Items id: 1, 2, 3, 4, 5
> rows dbo.Items n: 0, 10, 30, 40, 50
> tables dbo.Items
> run
> said copied 2,
> equal dbo.Items
> events dbo.Items: reload: CDC cleanup has removed changes
