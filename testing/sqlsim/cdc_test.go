package sqlsim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

const enableT = "; EXEC sys.sp_cdc_enable_db; EXEC sys.sp_cdc_enable_table @source_schema = 'dbo', @source_name = 't', @role_name = NULL"

// changesOf runs statements, and shows those columns of the change rows that they made.
func (c client) changesOf(statements, columns string) string {
	c.exec("EXEC sys.sp_cdc_scan")
	from := c.show("SELECT sys.fn_cdc_get_max_lsn()")
	c.exec(statements)
	c.exec("EXEC sys.sp_cdc_scan")
	return c.show(fmt.Sprintf(`SELECT %s FROM cdc.dbo_t_CT c WHERE __$start_lsn > %s
		ORDER BY __$start_lsn, __$command_id, __$seqval, __$operation`, columns, from))
}

func TestChangeRowShapes(t *testing.T) {
	c := start(t, "CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE, v int)"+enableT)
	const columns = "__$operation, __$command_id, __$update_mask, id, " + seqvalRank
	for _, tc := range [][2]string{
		{"INSERT t VALUES (1, 1, 1), (2, 2, 2)", "2|1|0x07|1|1; 2|2|0x07|2|2"},
		{"UPDATE t SET v = 5 WHERE id = 1", "3|1|0x04|1|1; 4|1|0x04|1|1"},
		{"BEGIN TRAN; DELETE t; ROLLBACK", ""},
		{"UPDATE t SET id = 3 WHERE id = 2", "1|1|0x07|2|1; 2|2|0x07|3|1"},
		{"BEGIN TRAN; DELETE t WHERE id = 3; INSERT t (id) VALUES (3); COMMIT", "1|1|0x07|3|1; 2|2|0x07|3|2"},
	} {
		assert.Equal(t, tc[1], c.changesOf(tc[0], columns), tc[0])
	}
}

func TestSpecialColumnsInChangeRows(t *testing.T) {
	c := start(t, "CREATE TABLE t (id int, big varchar(max), old text, twice AS id * 2, e int, f int, g int, h int, n int)"+enableT)
	const columns = "__$operation, __$update_mask, big, old, twice"
	assert.Equal(t, "2|0x01FF|a|b|NULL", c.changesOf("INSERT t (id, big, old) VALUES (1, 'a', 'b')", columns))
	assert.Equal(t, "3|0x0100|NULL|NULL|NULL; 4|0x0100|a|b|NULL", c.changesOf("UPDATE t SET n = 1", columns))
	assert.Equal(t, "3|0x0002|a|NULL|NULL; 4|0x0002|c|b|NULL", c.changesOf("UPDATE t SET big = 'c'", columns))
	assert.Equal(t, "1|0x01FF|c|NULL|NULL", c.changesOf("DELETE t", columns))
}

func TestInstanceLifecycle(t *testing.T) {
	start(t, "CREATE TABLE t (id int PRIMARY KEY, a int, v rowversion)").expect(`
		SELECT sys.fn_cdc_get_max_lsn() => error 208
		SELECT * FROM cdc.change_tables => error 208
		EXEC sys.sp_cdc_enable_table 'dbo', 't', @role_name = NULL => error 22901
		EXEC sys.sp_cdc_enable_db; EXEC sys.sp_cdc_enable_table 'dbo', 't', @role_name = NULL =>
		SELECT sys.fn_cdc_get_max_lsn(), sys.fn_cdc_get_min_lsn('other') => NULL|0x00000000000000000000
		EXEC sys.sp_cdc_scan; SELECT COUNT(*) FROM cdc.change_tables WHERE start_lsn = sys.fn_cdc_get_min_lsn('dbo_t') AND start_lsn <= sys.fn_cdc_get_max_lsn() => 1
		SELECT name, TYPE_NAME(system_type_id) FROM sys.columns WHERE object_id = OBJECT_ID('cdc.dbo_t_CT') AND column_id > 4 ORDER BY column_id => __$update_mask|varbinary; id|int; a|int; v|binary; __$command_id|int
		SELECT name, is_ms_shipped, is_tracked_by_cdc FROM sys.tables WHERE name IN ('t', 'dbo_t_CT', 'change_tables') ORDER BY name => change_tables|true|false; dbo_t_CT|true|false; t|false|true
		EXEC sys.sp_cdc_enable_table 'dbo', 't', @role_name = NULL => error 22926
		EXEC sys.sp_cdc_enable_table 'dbo', 't', 'two', @role_name = NULL, @captured_column_list = '[a], id' =>
		SELECT capture_instance FROM cdc.change_tables WHERE start_lsn > sys.fn_cdc_get_max_lsn() => two
		SELECT column_name, column_ordinal FROM cdc.captured_columns WHERE object_id = OBJECT_ID('cdc.two_CT') ORDER BY 2 => id|1; a|2
		SELECT DISTINCT column_name, index_ordinal FROM cdc.index_columns => id|1
		EXEC sys.sp_cdc_enable_table 'dbo', 't', 'three', @role_name = NULL => error 22962
		INSERT t (id) VALUES (1); SELECT COUNT(*) FROM cdc.two_CT => 0
		EXEC sys.sp_cdc_scan; SELECT COUNT(*) FROM cdc.two_CT a JOIN cdc.dbo_t_CT b ON a.__$seqval = b.__$seqval JOIN cdc.lsn_time_mapping m ON m.start_lsn = a.__$start_lsn => 1
		SELECT sys.fn_cdc_increment_lsn(0x000000000000000001FF) => 0x00000000000000000200
		EXEC sys.sp_cdc_disable_table 'dbo', 't', 'dbo_t'; SELECT * FROM cdc.dbo_t_CT => error 208
		DROP TABLE t; SELECT COUNT(*) FROM cdc.change_tables => 0
		EXEC sys.sp_cdc_disable_db; SELECT is_cdc_enabled FROM sys.databases WHERE name = 'shop' => false`)
}

func TestDDLUnderCapture(t *testing.T) {
	start(t, "CREATE TABLE t (id int CONSTRAINT pk PRIMARY KEY, a int, b int)"+enableT).expect(`
		INSERT t VALUES (1, 1, 1); ALTER TABLE t DROP COLUMN b; ALTER TABLE t ADD b int; ALTER TABLE t ALTER COLUMN a decimal(5,1) =>
		INSERT t VALUES (2, 2.5, 2); EXEC sys.sp_cdc_scan; SELECT id, a, b FROM cdc.dbo_t_CT ORDER BY id => 1|1.0|1; 2|2.5|NULL
		SELECT required_column_update FROM cdc.ddl_history ORDER BY ddl_lsn => false; false; true
		SELECT ddl_command FROM cdc.ddl_history WHERE required_column_update = 1 => ALTER TABLE t ALTER COLUMN a decimal(5,1)
		TRUNCATE TABLE t => error 4711
		ALTER TABLE t DROP CONSTRAINT pk => error 22979`)
}

func TestCleanup(t *testing.T) {
	start(t, "CREATE TABLE t (id int PRIMARY KEY)"+enableT+"; INSERT t VALUES (1); INSERT t VALUES (2); EXEC sys.sp_cdc_scan").expect(`
		EXEC sys.sp_cdc_cleanup_change_table 'dbo_t', 0x01 => error 22964
		DECLARE @max binary(10) = sys.fn_cdc_get_max_lsn(); EXEC sys.sp_cdc_cleanup_change_table 'dbo_t', @max, 5000 =>
		SELECT id FROM cdc.dbo_t_CT WHERE __$start_lsn <= sys.fn_cdc_get_min_lsn('dbo_t') => 2
		SELECT COUNT(*) FROM cdc.lsn_time_mapping => 1`)
}

func TestMappingTimesAreLocalAndIdleTimeIsMapped(t *testing.T) {
	config := sqlsim.Config{TimeZone: time.FixedZone("", 8*3600), CaptureInterval: -1}
	c := startWith(t, config, "CREATE TABLE t (id int)"+enableT+"; EXEC sys.sp_cdc_scan")
	c.server.Advance(6 * time.Minute)
	c.expect(`
		EXEC sys.sp_cdc_scan; EXEC sys.sp_cdc_scan; SELECT COUNT(*) FROM cdc.lsn_time_mapping WHERE tran_id = 0x00 => 1
		SELECT (DATEDIFF(minute, GETUTCDATE(), sys.fn_cdc_map_lsn_to_time(sys.fn_cdc_get_max_lsn())) + 30) / 60 => 8
		SELECT IIF(sys.fn_cdc_map_time_to_lsn('smallest greater than', DATEADD(minute, -5, GETDATE())) = sys.fn_cdc_get_max_lsn(), 1, 0) => 1`)
}

func TestCaptureJob(t *testing.T) {
	c := startWith(t, sqlsim.Config{CaptureInterval: time.Millisecond}, "CREATE TABLE t (id int)"+enableT)
	c.expect("EXEC sys.sp_cdc_stop_job; INSERT t VALUES (1); WAITFOR DELAY '00:00:00.02'; SELECT COUNT(*) FROM cdc.dbo_t_CT => 0")
	c.exec("EXEC sys.sp_cdc_start_job 'capture'")
	require.Eventually(t, func() bool { return c.show("SELECT id FROM cdc.dbo_t_CT") == "1" }, time.Minute, time.Millisecond)
}

func TestLeastPrivilegeLogin(t *testing.T) {
	sa := start(t, `CREATE TABLE t (id int PRIMARY KEY); CREATE LOGIN reader WITH PASSWORD = N'pw'; CREATE USER reader FOR LOGIN reader;
		EXEC sys.sp_cdc_enable_db; EXEC sys.sp_cdc_enable_table 'dbo', 't', @role_name = 'gate'; INSERT t VALUES (1); EXEC sys.sp_cdc_scan`)
	reader := sa.connect(strings.Replace(sa.server.DSN("shop"), "sa:"+sqlsim.DefaultPassword, "reader:pw", 1))
	reader.expect(`
		SELECT COUNT(*) FROM sys.tables => 0
		SELECT * FROM t => error 229`)
	sa.exec("ALTER ROLE db_datareader ADD MEMBER reader")
	reader.expect(`
		SELECT id, sys.fn_cdc_get_min_lsn('dbo_t') FROM cdc.dbo_t_CT => 1|0x00000000000000000000
		EXEC sys.sp_cdc_help_change_data_capture =>
		SELECT HAS_PERMS_BY_NAME('dbo.t', 'OBJECT', 'SELECT'), HAS_PERMS_BY_NAME(NULL, 'DATABASE', 'VIEW DATABASE STATE'), IS_MEMBER('gate') => 1|0|0
		DELETE t => error 229
		CREATE TABLE u (a int) => error 262
		EXEC sys.sp_cdc_enable_db => error 22902
		EXEC sys.sp_cdc_disable_table 'dbo', 't', 'all' => error 22904`)
	sa.exec("EXEC sp_addrolemember 'gate', 'reader'; GRANT DELETE ON SCHEMA::dbo TO gate")
	assert.Regexp(t, `^dbo\|t\|dbo_t\|.*\|gate\|.*\|\[id\]\|\[id\]$`, reader.show("sys.sp_cdc_help_change_data_capture"))
	reader.expect("DELETE t; SELECT @@ROWCOUNT => 1")
}

func TestOnlyTheFunctionChecksItsRange(t *testing.T) {
	const changes = "DECLARE @min binary(10) = sys.fn_cdc_get_min_lsn('dbo_t'), @max binary(10) = sys.fn_cdc_get_max_lsn(); SELECT __$operation, a FROM cdc.fn_cdc_get_all_changes_dbo_t"
	start(t, "CREATE TABLE t (a int)"+enableT+"; INSERT t VALUES (1); UPDATE t SET a = 2; EXEC sys.sp_cdc_scan").expect(`
		` + changes + `(@min, @max, N'all') ORDER BY 1 => 2|1; 4|2
		` + changes + `(@max, @max, N'all update old') ORDER BY 1 => 3|1; 4|2
		` + changes + `(sys.fn_cdc_decrement_lsn(@min), @max, N'all') => error 313
		` + changes + `(@min, sys.fn_cdc_increment_lsn(@max), N'all') => error 313
		` + changes + `(@max, @min, N'all') => error 313
		` + changes + `(NULL, @max, N'all') => error 313
		` + changes + `(@min, @max, N'some') => error 313
		` + changes + `(@min, @max, N'all') ORDER BY __$command_id => error 207
		` + changes + `_gone(@min, @max, N'all') => error 208
		SELECT COUNT(*) FROM cdc.dbo_t_CT WHERE __$start_lsn BETWEEN 0x00 AND 0xFF => 3`)
}

func TestTheMinimumMayBeNullUntilCaptureReachesIt(t *testing.T) {
	assert.ElementsMatch(t, []string{"NULL", "0x000000FE0000FF800042"}, outcomes(t, "CREATE TABLE t (a int)"+enableT, func(c client) string {
		return c.show("SELECT sys.fn_cdc_get_min_lsn('dbo_t')")
	}))
}

func TestScansKeepToTheirLimitsAndEmptyOnesShareARow(t *testing.T) {
	c := start(t, "CREATE TABLE t (a int)"+enableT+"; INSERT t VALUES (1); INSERT t SELECT value FROM GENERATE_SERIES(1, 20000)")
	c.expect(`
		EXEC sys.sp_cdc_scan 2, 9; EXEC sys.sp_cdc_scan; EXEC sys.sp_cdc_scan =>
		SELECT session_id, tran_count, command_count, empty_scan_count FROM sys.dm_cdc_log_scan_sessions ORDER BY 1 => 0|3|20001|2; 1|2|1|0; 2|1|20000|0; 3|0|0|2`)
	c.exec(strings.Repeat("INSERT t VALUES (1); EXEC sys.sp_cdc_scan;", 40))
	c.expect("SELECT COUNT(*), MAX(session_id) FROM sys.dm_cdc_log_scan_sessions => 33|43")
}

func TestCommitTimesRepeatAnHourWhenSummerEnds(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	c := startWith(t, sqlsim.Config{TimeZone: zone, CaptureInterval: -1}, "CREATE TABLE t (a int)"+enableT)
	c.server.Advance(time.Until(time.Date(2040, time.November, 4, 5, 50, 0, 0, time.UTC)))
	c.exec("INSERT t VALUES (1)")
	c.server.Advance(20 * time.Minute)
	c.expect(`INSERT t VALUES (2); EXEC sys.sp_cdc_scan; SELECT a, DATEPART(hour, tran_end_time) FROM cdc.dbo_t_CT JOIN cdc.lsn_time_mapping ON start_lsn = __$start_lsn ORDER BY tran_end_time => 2|1; 1|1`)
}
