> simulator
> source manage_cdc: true
> pause
CREATE TABLE dbo.Documents (id int PRIMARY KEY, body nvarchar(max));
> run => 3 EXEC sys.sp_configure N'max text repl size', -1
> query SELECT CAST(is_cdc_enabled AS int) FROM sys.databases WHERE name = DB_NAME() => 0
EXEC sys.sp_configure N'max text repl size', -1;
RECONFIGURE;
> run
