package sqlsim_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

const addReader = `; CREATE LOGIN reader WITH PASSWORD = 'pw'; CREATE USER reader FOR LOGIN reader; ALTER ROLE db_datareader ADD MEMBER reader`

// asReader connects as the login that addReader made.
func (c client) asReader(database string) client {
	return c.connect(strings.Replace(c.server.DSN(database), "sa:"+sqlsim.DefaultPassword, "reader:pw", 1))
}

func TestMasksHideTheTableAndItsChanges(t *testing.T) {
	sa := start(t, `CREATE TABLE t (id int PRIMARY KEY, n int MASKED WITH (FUNCTION = 'default()'),
		mail varchar(30) MASKED WITH (FUNCTION = 'email()'), card nvarchar(20), d date)`+enableT+addReader+`;
		ALTER TABLE t ALTER COLUMN card ADD MASKED WITH (FUNCTION = 'partial(1, "--", 2)');
		ALTER TABLE t ALTER COLUMN d ADD MASKED WITH (FUNCTION = 'default()');
		INSERT t VALUES (1, 7, 'ann@b.org', '123456', '2020-02-02'), (2, NULL, NULL, NULL, NULL); EXEC sys.sp_cdc_scan`)
	reader := sa.asReader("shop")
	reader.expect(`
		SELECT * FROM t ORDER BY id => 1|0|aXXX@XXXX.com|1--56|1900-01-01T00:00:00Z; 2|NULL|NULL|NULL|NULL
		SELECT n, mail, card FROM cdc.dbo_t_CT WHERE n = 7 => 0|aXXX@XXXX.com|1--56
		SELECT mail FROM cdc.fn_cdc_get_all_changes_dbo_t(sys.fn_cdc_get_min_lsn('dbo_t'), sys.fn_cdc_get_max_lsn(), N'all') WHERE id = 1 => aXXX@XXXX.com
		SELECT UPPER(mail), x.n + 1, id + 1 FROM (SELECT * FROM t) x WHERE id = 1 => xxxx|0|2
		DECLARE @a int, @b int = (SELECT MAX(n) FROM t); SELECT @a = n FROM t WHERE id = 1; SELECT @a, @b => 0|0
		SELECT COUNT(*) FROM sys.columns WHERE is_masked = 1 => 8
		SELECT masking_function FROM cdc.captured_columns WHERE column_name = 'mail' => email()
		SELECT HAS_PERMS_BY_NAME('[shop]', 'DATABASE', 'UNMASK'), HAS_PERMS_BY_NAME('dbo.t', 'OBJECT', 'UNMASK', 'n', 'COLUMN') => 0|0`)
	sa.expect("SELECT n FROM t WHERE id = 1; GRANT UNMASK ON t (n) TO reader => 7")
	reader.expect("SELECT n, mail, HAS_PERMS_BY_NAME('dbo.t', 'OBJECT', 'UNMASK', 'n', 'COLUMN') FROM t WHERE id = 1 => 7|aXXX@XXXX.com|1")
	sa.exec("GRANT UNMASK TO reader")
	reader.expect("SELECT mail, HAS_PERMS_BY_NAME('[shop]', 'DATABASE', 'UNMASK') FROM cdc.dbo_t_CT WHERE id = 1 => ann@b.org|1")
}

func TestRowFiltersHideTheTableButNotItsChanges(t *testing.T) {
	sa := start(t, "CREATE TABLE t (id int PRIMARY KEY, tenant int)"+enableT+addReader+`
		GO
		CREATE FUNCTION dbo.mine(@tenant int) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE @tenant = 1 OR USER_NAME() = 'boss'
		GO
		CREATE SECURITY POLICY dbo.p ADD FILTER PREDICATE dbo.mine(tenant) ON dbo.t WITH (STATE = ON);
		INSERT t VALUES (1, 1), (2, 2); EXEC sys.sp_cdc_scan`)
	reader := sa.asReader("shop")
	reader.expect(`
		SELECT id FROM t => 1
		SELECT c.id, t.id FROM cdc.dbo_t_CT c LEFT JOIN t ON t.id = c.id ORDER BY c.id => 1|1; 2|NULL
		SELECT rows FROM sys.partitions WHERE object_id = OBJECT_ID('t') => 2
		SELECT COUNT(*) FROM sys.security_predicates => 0`)
	sa.expect(`
		DELETE t WHERE id = 2; SELECT @@ROWCOUNT => 0
		ALTER TABLE t DROP COLUMN tenant => error 3729
		DROP TABLE t => error 3729
		GRANT VIEW DEFINITION TO reader =>`)
	reader.expect(`SELECT p.name, is_enabled, OBJECT_NAME(target_object_id), predicate_type FROM sys.security_policies p JOIN sys.security_predicates f ON f.object_id = p.object_id => p|true|t|0`)
	sa.expect(`
		ALTER SECURITY POLICY p WITH (STATE = OFF); SELECT COUNT(*) FROM t => 2
		DROP FUNCTION mine => error 3729
		DROP SECURITY POLICY p; DROP FUNCTION mine; DROP TABLE t =>`)
}

func TestMonitoringNeedsRights(t *testing.T) {
	sa := start(t, "CREATE TABLE t (id int, secret int)"+enableT+addReader+"; EXEC sys.sp_cdc_scan; CREATE DATABASE other")
	reader := sa.asReader("master")
	reader.expect(`
		USE other => error 916
		EXEC sp_executesql N'USE shop; SELECT COUNT(*) FROM cdc.change_tables' => 1
		SELECT DB_NAME() => master
		USE shop; SELECT session_id FROM sys.dm_cdc_log_scan_sessions => error 297
		SELECT * FROM sys.dm_cdc_errors => error 297
		SELECT * FROM sys.dm_server_services => error 300
		SELECT * FROM msdb.dbo.cdc_jobs => error 229`)
	sa.exec("GRANT VIEW DATABASE STATE TO reader; DENY SELECT ON t (secret) TO reader")
	reader.expect(`
		SELECT session_id, scan_phase, tran_count FROM sys.dm_cdc_log_scan_sessions ORDER BY 1 => 0|Aggregate|1; 1|Done|1
		SELECT HAS_PERMS_BY_NAME('[shop]', 'DATABASE', 'VIEW DATABASE STATE'), HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER STATE') => 1|0
		SELECT name, HAS_PERMS_BY_NAME('dbo.t', 'OBJECT', 'SELECT', name, 'COLUMN') FROM sys.columns WHERE object_id = OBJECT_ID('t') ORDER BY 1 => id|1; secret|0
		SELECT * FROM t => error 230
		SELECT COUNT(id), sys.fn_cdc_get_min_lsn('dbo_t') FROM t => 0|0x00000000000000000000
		SELECT * FROM cdc.fn_cdc_get_all_changes_dbo_t(0x01, 0x02, N'all') => error 229`)
	sa.exec("USE master; GRANT VIEW SERVER STATE TO reader")
	reader.expect("SELECT status FROM sys.dm_server_services WHERE servicename LIKE 'SQL Server Agent%' => 4")
}

func TestProvidersHaveTheirOwnWayToEnableCDC(t *testing.T) {
	const exist = "SELECT IIF(OBJECT_ID('msdb.dbo.rds_cdc_enable_db') IS NULL, 0, 1), IIF(OBJECT_ID('msdb.dbo.gcloudsql_cdc_enable_db') IS NULL, 0, 1)"
	start(t, "").expect(exist + " => 0|0\nEXEC msdb.dbo.rds_cdc_enable_db 'shop' => error 2812")
	for provider, want := range map[string][2]string{"rds": {"rds", "1|0"}, "cloudsql": {"gcloudsql", "0|1"}} {
		startWith(t, sqlsim.Config{Provider: provider}, "").expect(exist + " => " + want[1] + `
			EXEC sys.sp_cdc_enable_db => error 22902
			EXEC msdb.dbo.` + want[0] + `_cdc_enable_db 'shop'; SELECT DB_NAME(), name FROM sys.databases WHERE is_cdc_enabled = 1 => shop|shop`)
	}
	_, err := sqlsim.Start(sqlsim.Config{Provider: "other"})
	assert.ErrorContains(t, err, `unknown provider "other"`)
}
