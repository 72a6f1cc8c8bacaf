> items
> run
> verify
-- Changes that the lake has yet to apply are not differences.
UPDATE dbo.Items SET n = 0 WHERE id = 5;
> verify
> said missing 0, extra 0, different 0, changing 1
-- A table that starts late lacks rows, and one that follows nothing goes stale.
> tables {name: dbo.Items, snapshot: only, target: stale}
> run
DELETE FROM dbo.Items WHERE id = 1;
UPDATE dbo.Items SET n = NULL, note = 'x' WHERE id = 2;
INSERT INTO dbo.Items VALUES (6, 60, '');
> verify => 4 run: sqlberg verify FILE --repair
> said missing 1, extra 1, different 1,
> said id=1 source 0 lake 1 []
> said id=2 source 1 lake 1 [n note]
> said id=6 source 1 lake 0 []
> repair
> said copied 0,
> verify
> rows stale id: 2, 3, 4, 5, 6
> events stale: repaired 3 keys
