> items
> tables {name: dbo.Items, snapshot: never, target: never}
> run
> tables {name: dbo.Items, snapshot: only, target: only}
> run
> tables {name: dbo.Items, snapshot: always}
> run
UPDATE dbo.Items SET n = 0 WHERE id = 2;
DELETE FROM dbo.Items WHERE id = 3;
> run
> said copied 4, changes 0, commits 1
> equal dbo.Items
> tables {name: dbo.Items, snapshot: never, target: never}
> run
> rows never id: 2
> tables {name: dbo.Items, snapshot: only, target: only}
> run
> said commits 0
> rows only n: 10, 20, 30, 40, 50
> tables {name: dbo.Items, target: never}
> run
> rows never id: 1, 2, 4, 5
-- A table that starts to follow changes has missed some.
> tables {name: dbo.Items, target: only}
> run
> rows only n: 0, 10, 40, 50
