> simulator
> items
> run
> pause
EXEC sys.sp_cdc_stop_job;
UPDATE dbo.Items SET n = 0;
> advance 11m
> run => 3 CDC capture has stalled
> said EXEC sys.sp_cdc_start_job
USE master;
GRANT VIEW SERVER STATE TO {login};
USE {db};
> run => 3 CDC capture has stalled
EXEC sys.sp_cdc_start_job;
> run
> equal dbo.Items
