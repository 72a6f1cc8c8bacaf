> items
CREATE FUNCTION dbo.visible(@id int) RETURNS TABLE WITH SCHEMABINDING
AS RETURN SELECT 1 AS ok WHERE @id < 3 OR IS_MEMBER('db_owner') = 1;
GO
CREATE SECURITY POLICY dbo.few ADD FILTER PREDICATE dbo.visible(id) ON dbo.Items WITH (STATE = ON);
> run => 3 sees 2 of the table's 5 rows
> tables {name: dbo.Items, snapshot_chunk_size: 1, snapshot_run_duration: 1ns}
> run => 3 sees 2 of the table's 5 rows
> tables dbo.Items
GRANT VIEW DEFINITION TO {login};
> run => 3 row-level security
ALTER ROLE db_owner ADD MEMBER {login};
> run
> equal dbo.Items
