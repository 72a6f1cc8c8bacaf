> simulator manual
> items
> run
> pause
GRANT VIEW DATABASE STATE TO {login};
UPDATE dbo.Items SET n = 0;
> verify => 3 a difference cannot be told from a change
