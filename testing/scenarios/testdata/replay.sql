> items
UPDATE dbo.Items SET n = 1 WHERE id = 1;
> mark
UPDATE dbo.Items SET n = 2 WHERE id = 2;
UPDATE dbo.Items SET n = 3 WHERE id = 3;
> run
> tables {name: dbo.Items, replay_from: "{now}", run_max_events: 1}
> run
> said changes 2,
> rows dbo.Items _cdc_op: S, S, S, U, U
> equal dbo.Items
-- Once for each value.
> run
> said changes 0, commits 0
> tables {name: dbo.Items, target: tail, snapshot: never, replay_from: "{now}"}
> run
> rows tail id: 2, 3
