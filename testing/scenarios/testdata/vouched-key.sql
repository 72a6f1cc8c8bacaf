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
-- Another key needs a person's word, and then replaces the table in one commit.
> tables {name: dbo.Heap, key: [n], key_is_unique: true}
> run => 3 the key is not the one
> reload dbo.Heap
> said commits 1
UPDATE dbo.Heap SET id = NULL;
> run
> equal dbo.Heap
