CREATE TABLE dbo.Heap (id int, n int NOT NULL);
INSERT INTO dbo.Heap VALUES (1, 10), (2, 20);
> enable dbo.Heap
> tables {name: dbo.Heap, key: [n]}
> run => 3 key_is_unique: true
> tables {name: dbo.Heap, key: [id], key_is_unique: true}
> run
UPDATE dbo.Heap SET id = 3 WHERE id = 1;
> run
> said copied 0,
> equal dbo.Heap
-- Keys that pass through each other are on two rows for a moment.
UPDATE dbo.Heap SET id = 5 - id;
> run
> equal dbo.Heap
INSERT INTO dbo.Heap VALUES (NULL, 30);
> run => 3 a key column is NULL
-- Another key needs a person's word, and then replaces the table in one commit.
> tables {name: dbo.Heap, key: [n], key_is_unique: true}
> run => 3 the key is not the one
> reload dbo.Heap
> said commits 1
UPDATE dbo.Heap SET id = NULL;
> run
> equal dbo.Heap
