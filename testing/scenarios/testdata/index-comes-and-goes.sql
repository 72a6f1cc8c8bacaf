-- CDC does not protect this index. While it is gone, a key is on two rows.
CREATE TABLE dbo.Heap (id int NOT NULL, n int);
CREATE UNIQUE INDEX once ON dbo.Heap (id);
INSERT INTO dbo.Heap VALUES (1, 10), (2, 20), (3, 30);
> enable dbo.Heap
> run
> mark
DELETE FROM dbo.Heap WHERE id = 3;
> run
> said copied 0, changes 1,
DROP INDEX once ON dbo.Heap;
INSERT INTO dbo.Heap VALUES (1, 11);
DELETE FROM dbo.Heap WHERE n = 10;
CREATE UNIQUE INDEX once ON dbo.Heap (id);
> run
> equal dbo.Heap
