-- After a restore the log goes on from an earlier point, and reuses its LSNs.
> simulator
> items
BACKUP DATABASE {db} TO DISK = 'items.bak';
UPDATE dbo.Items SET n = 0 WHERE id = 1;
> run
USE master;
RESTORE DATABASE {db} FROM DISK = 'items.bak' WITH REPLACE, KEEP_CDC;
USE {db};
UPDATE dbo.Items SET n = 1 WHERE id = 2;
UPDATE dbo.Items SET n = 1 WHERE id = 3;
UPDATE dbo.Items SET n = 1 WHERE id = 4;
> run => 3 the database was restored or replaced
> said sqlberg reload FILE dbo.Items
> verify => 3 the database was restored or replaced
> reload dbo.Items
> equal dbo.Items
> events dbo.Items: reload: requested, the database was restored
