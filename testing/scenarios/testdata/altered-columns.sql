> items
> run
ALTER TABLE dbo.Items ALTER COLUMN note varchar(20);
> run
> said copied 0,
-- Padding changes every value, with no change rows.
ALTER TABLE dbo.Items ALTER COLUMN note char(20);
> run
> equal dbo.Items
ALTER TABLE dbo.Items ALTER COLUMN note char(30);
ALTER TABLE dbo.Items ALTER COLUMN note char(20);
> run
> said may have converted values
ALTER TABLE dbo.Items ALTER COLUMN n varchar(20);
> run => 3 column n went from int to varchar(20)
> reload dbo_items
> columns dbo.Items: id int, n string, note string
> equal dbo.Items
