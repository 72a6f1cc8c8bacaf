CREATE TABLE dbo.Prices (
    id int PRIMARY KEY, price int,
    since datetime2 GENERATED ALWAYS AS ROW START HIDDEN NOT NULL,
    until datetime2 GENERATED ALWAYS AS ROW END HIDDEN NOT NULL,
    PERIOD FOR SYSTEM_TIME (since, until)
) WITH (SYSTEM_VERSIONING = ON (HISTORY_TABLE = dbo.PricesHistory));
INSERT INTO dbo.Prices VALUES (1, 10), (2, 20);
> enable dbo.Prices
> run
> never said PricesHistory
UPDATE dbo.Prices SET price = 11 WHERE id = 1;
> run
> rows dbo.Prices price: 11, 20
> rows dbo.Prices until: 9999-12-31 23:59:59.999999, 9999-12-31 23:59:59.999999
> verify
