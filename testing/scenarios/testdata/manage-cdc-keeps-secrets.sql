-- A column that the DBA left out stays out, and the DBA's instance stays.
> source manage_cdc: true
> enable
CREATE TABLE dbo.Items (id int PRIMARY KEY, n int, ssn char(9));
INSERT INTO dbo.Items VALUES (1, 1, '123456789');
EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Items', @role_name = N'auditors', @captured_column_list = N'id, n';
> run
ALTER TABLE dbo.Items ADD first int, CONSTRAINT both_unique UNIQUE (id, ssn DESC) /* ADD ssn char(9) */;
> run
ALTER TABLE dbo.Items ADD second int;
> run
> columns dbo.Items: id int, n int, first int, second int
> query SELECT LEFT(capture_instance, 7) + ' ' + role_name FROM cdc.change_tables WHERE source_object_id = OBJECT_ID('dbo.Items') ORDER BY create_date => dbo_Ite auditors, sqlberg auditors
-- So it does when CDC must be enabled again, and when its name returns.
DECLARE @instance sysname = (SELECT MAX(capture_instance) FROM cdc.change_tables WHERE capture_instance LIKE 'sqlberg%');
EXEC sys.sp_cdc_disable_table N'dbo', N'Items', @instance;
EXEC sys.sp_cdc_disable_table N'dbo', N'Items', N'dbo_Items';
ALTER TABLE dbo.Items DROP CONSTRAINT both_unique;
ALTER TABLE dbo.Items DROP COLUMN ssn;
ALTER TABLE dbo.Items ADD ssn char(11);
> run
> columns dbo.Items: id int, n int, first int, second int
> query SELECT role_name FROM cdc.change_tables WHERE source_object_id = OBJECT_ID('dbo.Items') => auditors
