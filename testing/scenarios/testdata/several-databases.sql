> simulator
> items
CREATE DATABASE Other;
GO
USE Other;
CREATE USER {login} FOR LOGIN {login};
ALTER ROLE db_datareader ADD MEMBER {login};
CREATE TABLE dbo.Items (id int PRIMARY KEY);
INSERT INTO dbo.Items VALUES (77);
EXEC sys.sp_cdc_enable_db;
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Items', @role_name = NULL;
USE {db};
> tables dbo.Items; Other.dbo.Items
> run => 2 dbo.Items and Other.dbo.Items would both become test.dbo_items
> tables dbo.Items; {name: Other.dbo.*, target: "{database}_{table}"}; Missing.dbo.*
> run => 2 will not open database "Missing"
> equal dbo.Items
> rows other_items id: 77
