-- Limits apply between transactions, and always allow one.
> items
> run
UPDATE dbo.Items SET n = 1 WHERE id <= 2;
UPDATE dbo.Items SET n = 2 WHERE id = 3;
UPDATE dbo.Items SET n = 3;
DELETE FROM dbo.Items WHERE id = 5;
DELETE FROM dbo.Items WHERE id = 4;
> tables {name: dbo.Items, run_max_events: 4}
> run
> said changes 3, commits 1, unfinished true
> rows dbo.Items n: 1, 1, 2, 40, 50
> run
> said changes 5, commits 1, unfinished true
> tables {name: dbo.Items, run_max_duration: 1ns}
> run
> said changes 1, commits 1, unfinished true
> run
> said changes 1, commits 1, unfinished false
> equal dbo.Items
