> source capture: none
> pause
CREATE TABLE dbo.Plain (id int PRIMARY KEY, n int);
INSERT INTO dbo.Plain VALUES (1, 1), (2, 2);
> run
DELETE FROM dbo.Plain WHERE id = 1;
ALTER TABLE dbo.Plain ADD more int NOT NULL DEFAULT 7;
> run
> columns dbo.Plain: id int, n int, more int
> equal dbo.Plain
> verify
> query SELECT CAST(is_cdc_enabled AS int) FROM sys.databases WHERE name = DB_NAME() => 0
