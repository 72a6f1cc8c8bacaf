package sqlsim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRenaming(t *testing.T) {
	start(t, "CREATE TABLE t (id int PRIMARY KEY, a int)"+enableT+"; ALTER TABLE t ADD b int, c int, twice AS c * 2").expect(`
		EXEC sp_rename 'dbo.t.a', 'x', 'COLUMN' => error 4928
		EXEC sp_rename 't.c', 'x' => error 15336
		EXEC sp_rename 't.b', 'a' => error 15335
		EXEC sp_rename '[dbo].[t].[b]', 'x', 'COLUMN'; INSERT t (id, x) VALUES (1, 1); EXEC sp_rename 'dbo.t', 'u'; INSERT u (id) VALUES (2) =>
		EXEC sys.sp_cdc_scan; SELECT id FROM cdc.dbo_t_CT ORDER BY id => 1; 2
		SELECT capture_instance, OBJECT_NAME(source_object_id) FROM cdc.change_tables => dbo_t|u
		EXEC sp_rename 't', 'v' => error 15248`)
}

func TestDDLReachesTheChangeTableOnlyWithCapture(t *testing.T) {
	const scanOne = "EXEC sys.sp_cdc_scan @maxtrans = 1, @maxscans = 1; "
	start(t, "CREATE TABLE t (id int PRIMARY KEY, a int)"+enableT+"; EXEC sys.sp_cdc_scan").expect(`
		INSERT t VALUES (1, 1); ALTER TABLE t ALTER COLUMN a decimal(5,1); ALTER TABLE t ADD b decimal(2,1) DEFAULT .5 WITH VALUES, CONSTRAINT k CHECK (b > 0); SELECT b FROM t => 0.5
		` + scanOne + `SELECT a, (SELECT COUNT(*) FROM cdc.ddl_history) FROM cdc.dbo_t_CT => 1|0
		` + scanOne + `SELECT a, (SELECT COUNT(*) FROM cdc.ddl_history) FROM cdc.dbo_t_CT => 1.0|1
		` + scanOne + `SELECT TOP 1 ddl_command FROM cdc.ddl_history ORDER BY ddl_lsn DESC => ALTER TABLE t ADD b decimal(2,1) DEFAULT .5 WITH VALUES, CONSTRAINT k CHECK (b > 0)`)
}

func TestAnUnconvertibleChangeRowStopsCapture(t *testing.T) {
	start(t, "CREATE TABLE t (id int PRIMARY KEY, a varchar(5))"+enableT+"; INSERT t VALUES (1, 'x'); DELETE t; EXEC sys.sp_cdc_scan").expect(`
		ALTER TABLE t ALTER COLUMN a int; INSERT t VALUES (2, 2); EXEC sys.sp_cdc_scan => error 245
		SELECT e.error_number, s.error_count FROM sys.dm_cdc_errors e JOIN sys.dm_cdc_log_scan_sessions s ON s.session_id = e.session_id => 245|1
		SELECT COUNT(*) FROM cdc.dbo_t_CT => 2
		EXEC sys.sp_cdc_disable_table 'dbo', 't', 'all'; EXEC sys.sp_cdc_scan =>`)
}

func TestAnInstanceEnabledAgainIsANewOne(t *testing.T) {
	start(t, "CREATE TABLE t (id int PRIMARY KEY)"+enableT+"; INSERT t VALUES (1); EXEC sys.sp_cdc_scan").expect(`
		DECLARE @id int, @at datetime, @start binary(10); SELECT @id = object_id, @at = create_date, @start = start_lsn FROM cdc.change_tables; EXEC sys.sp_cdc_disable_table 'dbo', 't', 'dbo_t'` + enableT + `; SELECT COUNT(*) FROM cdc.change_tables WHERE object_id > @id AND create_date > @at AND start_lsn > @start => 1
		SELECT COUNT(*) FROM cdc.dbo_t_CT => 0`)
}

func TestSwitchingMovesRowsWithoutChanges(t *testing.T) {
	start(t, `CREATE PARTITION FUNCTION pf (int) AS RANGE RIGHT FOR VALUES (10, 20); CREATE PARTITION SCHEME ps AS PARTITION pf ALL TO ([PRIMARY]);
		CREATE TABLE t (id int PRIMARY KEY) ON ps (id); CREATE TABLE old (id int PRIMARY KEY); INSERT t VALUES (9), (10), (19), (20)`+enableT).expect(`
		SELECT rows FROM sys.partitions WHERE object_id = OBJECT_ID('t') ORDER BY partition_number => 1; 2; 1
		ALTER TABLE t SWITCH PARTITION 2 TO old; SELECT id FROM t ORDER BY id => 9; 20
		ALTER TABLE t SWITCH PARTITION 1 TO old => error 4905
		ALTER TABLE old SWITCH TO t PARTITION 2; EXEC sys.sp_cdc_scan; SELECT COUNT(*), (SELECT COUNT(*) FROM cdc.dbo_t_CT) FROM t => 4|0
		SELECT ddl_command FROM cdc.ddl_history ORDER BY ddl_lsn => ALTER TABLE t SWITCH PARTITION 2 TO old; ALTER TABLE old SWITCH TO t PARTITION 2
		EXEC sys.sp_cdc_enable_table 'dbo', 't', 'two', @role_name = NULL, @allow_partition_switch = 0; ALTER TABLE t SWITCH PARTITION 2 TO old => error 22843`)
}

func TestTemporalTables(t *testing.T) {
	start(t, `CREATE TABLE t (id int PRIMARY KEY, a int, since datetime2 GENERATED ALWAYS AS ROW START HIDDEN,
		until datetime2 GENERATED ALWAYS AS ROW END HIDDEN, PERIOD FOR SYSTEM_TIME (since, until))
		WITH (SYSTEM_VERSIONING = ON (HISTORY_TABLE = dbo.past))`+enableT).expect(`
		INSERT t VALUES (1, 1); UPDATE t SET a = 2; SELECT * FROM t => 1|2
		SELECT past.a FROM past JOIN t ON past.until = t.since => 1
		EXEC sys.sp_cdc_scan; SELECT a, until FROM cdc.dbo_t_CT WHERE __$operation = 4 => 2|9999-12-31T23:59:59.9999999Z
		SELECT name, temporal_type FROM sys.tables WHERE temporal_type > 0 ORDER BY name => past|1; t|2
		SELECT name, generated_always_type FROM sys.columns WHERE is_hidden = 1 ORDER BY name => since|1; until|2
		ALTER TABLE t ADD b int NOT NULL DEFAULT 5; DELETE t; SELECT a, b FROM past ORDER BY a => 1|5; 2|5
		UPDATE t SET since = '2020-01-01' => error 13536
		DELETE past => error 13559
		DROP TABLE t => error 13552
		ALTER TABLE t SET (SYSTEM_VERSIONING = OFF); DROP TABLE t, past =>`)
}

func TestTheWidestTable(t *testing.T) {
	var columns []string
	for i := range 1024 {
		columns = append(columns, fmt.Sprintf("c%d int", i+1))
	}
	c := start(t, "CREATE TABLE t ("+strings.Join(columns, ", ")+")"+enableT+"; INSERT t (c1) VALUES (1); UPDATE t SET c1024 = 7; EXEC sys.sp_cdc_scan")
	assert.Equal(t, "0x80"+strings.Repeat("00", 127)+"|7", c.show("SELECT __$update_mask, c1024 FROM cdc.dbo_t_CT WHERE __$operation = 4"))
	assert.Equal(t, "1|"+strings.Repeat("NULL|", 1022)+"7", c.show("SELECT * FROM t"))
}

func TestLargeValuesNeedMaxTextReplSize(t *testing.T) {
	const insert = "INSERT t VALUES (1, REPLICATE(CAST('x' AS varchar(max)), 65537))"
	start(t, "CREATE TABLE t (id int, big varchar(max))"+enableT).expect(insert + ` => error 7139
		EXEC sp_configure 'max text repl size', -1; SELECT value, value_in_use FROM sys.configurations WHERE name = 'max text repl size (B)' => -1|65536
		RECONFIGURE; ` + insert + ` =>
		EXEC sp_configure 'max text repl size (B)', 10; RECONFIGURE; UPDATE t SET id = 2; EXEC sys.sp_cdc_scan; SELECT LEN(big) FROM cdc.dbo_t_CT WHERE id = 2 => 65537
		EXEC sp_configure 'max text' => max text repl size (B)|-1|2147483647|10|10
		EXEC sp_configure 'no such option', 1 => error 15123`)
}

func TestRaisingErrors(t *testing.T) {
	start(t, "CREATE TABLE t (id int)").expect(`
		IF NOT EXISTS (SELECT * FROM t) THROW 50001, N'gone', 1; INSERT t VALUES (1) => error 50001
		EXEC sp_executesql N'SELECT 1; THROW 50002, N''late'', 1' => 1; error 50002
		SELECT 1 FROM t THROW 50001, N'gone', 1 => error 102
		THROW 49999, N'low', 1 => error 35100
		BEGIN TRY RAISERROR(N'%s has %d%%', 16, 1, 'it', 5) END TRY BEGIN CATCH SELECT ERROR_NUMBER(), ERROR_MESSAGE() END CATCH => 50000|it has 5%
		RAISERROR('only a notice', 10, 1); SELECT COUNT(*) FROM t => 0`)
}
