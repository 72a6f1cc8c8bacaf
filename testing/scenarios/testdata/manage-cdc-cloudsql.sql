-- The provider allows only its own procedure.
> simulator cloudsql
> source manage_cdc: true
> pause
CREATE TABLE dbo.Items (id int PRIMARY KEY);
INSERT INTO dbo.Items VALUES (1);
> run
> equal dbo.Items
