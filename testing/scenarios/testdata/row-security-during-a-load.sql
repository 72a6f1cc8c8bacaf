> items
> tables {name: dbo.Items, snapshot_chunk_size: 1, snapshot_run_duration: 1ns}
> run
CREATE FUNCTION dbo.visible(@id int) RETURNS TABLE WITH SCHEMABINDING
AS RETURN SELECT 1 AS ok WHERE @id <> 2 OR IS_MEMBER('db_owner') = 1;
GO
CREATE SECURITY POLICY dbo.few ADD FILTER PREDICATE dbo.visible(id) ON dbo.Items WITH (STATE = ON);
> run
> tables dbo.Items
> run => 3 row-level security
ALTER ROLE db_owner ADD MEMBER {login};
> run
> equal dbo.Items
