> simulator
> items
> run
UPDATE dbo.Items SET n = 0;
> enable
> pause
> failover 3
> run
> said trying again
> equal dbo.Items
-- The new primary has no capture job.
> failover 0 without jobs
> advance 11m
> run => 3 sp_cdc_add_job
-- The attempts are bounded.
> failover 100
> run => 1 is not ready
