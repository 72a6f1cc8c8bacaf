CREATE TABLE dbo.Customers (
    Id int NOT NULL PRIMARY KEY,
    Name nvarchar(60) NOT NULL,
    City nvarchar(40),
    Joined date NOT NULL
);
CREATE TABLE dbo.Products (
    Sku varchar(12) NOT NULL PRIMARY KEY,
    Name nvarchar(60) NOT NULL,
    Price money NOT NULL
);
CREATE TABLE dbo.Orders (
    Id bigint NOT NULL PRIMARY KEY,
    CustomerId int NOT NULL,
    Sku varchar(12) NOT NULL,
    Quantity smallint NOT NULL,
    Status varchar(10) NOT NULL,
    PlacedAt datetime2(3) NOT NULL
);
GO
INSERT INTO dbo.Customers VALUES
    (1, N'Café Ørsted', N'København', '2024-03-01'),
    (2, N'Harbour Books', N'Dublin', '2024-05-17'),
    (3, N'森の工房', N'京都', '2025-01-09'),
    (4, N'Northside Cycles', NULL, '2025-08-22');
INSERT INTO dbo.Products VALUES
    ('TEA-1', N'Green tea', 6.50), ('TEA-2', N'Rooibos', 5.25), ('TEA-3', N'Oolong', 9.00);
INSERT INTO dbo.Orders
SELECT value, 1 + value % 3, CONCAT('TEA-', 1 + value % 2), 1 + value % 5, 'open',
    DATEADD(minute, value, CAST('2026-01-01' AS datetime2(3)))
FROM GENERATE_SERIES(1, 200000);
GO
EXEC sys.sp_cdc_enable_db;
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Customers', @role_name = NULL;
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Products', @role_name = NULL;
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Orders', @role_name = NULL;
