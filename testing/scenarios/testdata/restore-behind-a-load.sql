-- The load has copied a row that capture had not reached, and the restore undoes only that.
> simulator manual
> items
BACKUP DATABASE {db} TO DISK = 'items.bak';
INSERT INTO dbo.Items VALUES (6, 60, 'f');
> pause
> run
USE master;
RESTORE DATABASE {db} FROM DISK = 'items.bak' WITH REPLACE, KEEP_CDC;
USE {db};
> run => 3 the database was restored or replaced
