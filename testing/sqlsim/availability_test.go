package sqlsim_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

// loginError returns the number of the error that refuses a new login, or 0.
func (c client) loginError() int32 {
	err := c.open(c.server.DSN("shop")).PingContext(c.t.Context())
	refusal, ok := errors.AsType[mssql.Error](err)
	if !ok {
		require.NoError(c.t, err)
	}
	return refusal.Number
}

func (c client) requireDropped() {
	c.t.Helper()
	_, err := c.lines("SELECT 1")
	require.Error(c.t, err)
}

func TestFailoverWithoutJobs(t *testing.T) {
	c := startWith(t, sqlsim.Config{CaptureInterval: time.Millisecond}, "CREATE TABLE t (id int)"+enableT)
	c.expect("SELECT job_type, maxtrans, retention FROM msdb.dbo.cdc_jobs WHERE database_id = DB_ID() ORDER BY 1 => capture|500|0; cleanup|0|4320")
	c.server.Failover("shop", 9, true)
	c.server.Failover("shop", 2, false)
	c.requireDropped()
	assert.Contains(t, []int32{983, 40613}, c.loginError())
	assert.Contains(t, []int32{983, 40613}, c.loginError())
	c = c.connect(c.server.DSN("shop"))
	c.expect(`
		INSERT t VALUES (1); WAITFOR DELAY '00:00:00.02'; SELECT COUNT(*) FROM cdc.dbo_t_CT => 0
		SELECT COUNT(*) FROM sys.dm_cdc_log_scan_sessions => 0
		EXEC sys.sp_cdc_help_jobs =>
		EXEC sys.sp_cdc_start_job => error 22993
		EXEC sys.sp_cdc_add_job 'capture' =>`)
	require.Eventually(t, func() bool { return c.show("SELECT id FROM cdc.dbo_t_CT") == "1" }, time.Minute, time.Millisecond)
}

func TestASecondaryLags(t *testing.T) {
	c := start(t, "CREATE TABLE t (id int)"+enableT+"; INSERT t VALUES (1); EXEC sys.sp_cdc_scan")
	var routed atomic.Bool
	stop := c.server.ServeSecondary("shop", routed.Load)
	c.exec("INSERT t VALUES (2); EXEC sys.sp_cdc_scan")
	const facts = "SELECT COUNT(*), DATABASEPROPERTYEX(DB_NAME(), 'Updateability') FROM shop.cdc.dbo_t_CT"
	c.connect(c.server.DSN("shop")).expect(facts + " => 2|READ_WRITE")
	routed.Store(true)
	secondary := c.connect(c.server.DSN("shop"))
	secondary.expect("USE shop; " + facts + ` => 1|READ_ONLY
		SELECT COUNT(*) FROM sys.dm_cdc_log_scan_sessions => 0
		INSERT t VALUES (3) => error 3906
		EXEC sys.sp_cdc_scan => error 3906`)
	const guids = "SELECT family_guid, recovery_fork_guid FROM sys.database_recovery_status WHERE database_id = DB_ID()"
	assert.Equal(t, c.show(guids), secondary.show(guids))
	stop()
	secondary.requireDropped()
	c.expect(facts + " => 2|READ_WRITE")
	c.connect(c.server.DSN("shop")).expect(facts + " => 2|READ_WRITE")
}

const backedUp = "CREATE TABLE t (n int IDENTITY, id int)" + enableT + "; INSERT t VALUES (1); BACKUP DATABASE shop TO DISK = N'b' WITH INIT"

func TestARestoreUsesLSNsAgain(t *testing.T) {
	const guids = "SELECT IIF(family_guid = recovery_fork_guid, 'same fork', 'new fork') FROM sys.database_recovery_status WHERE database_id = DB_ID()"
	assert.ElementsMatch(t, []string{"same fork", "new fork"}, outcomes(t, backedUp, func(c client) string {
		c.exec("INSERT t VALUES (2); EXEC sys.sp_cdc_scan")
		cursor := c.show("SELECT sys.fn_cdc_get_max_lsn()")
		committed := c.show("SELECT sys.fn_cdc_map_lsn_to_time(" + cursor + ")")
		require.NoError(t, c.server.Exec("", `ALTER DATABASE shop SET SINGLE_USER WITH ROLLBACK IMMEDIATE;
			RESTORE DATABASE shop FROM DISK = N'b' WITH REPLACE`))
		c.requireDropped()
		c = c.connect(c.server.DSN("shop"))
		c.expect("INSERT t VALUES (3); EXEC sys.sp_cdc_scan; SELECT n, id FROM cdc.dbo_t_CT WHERE __$start_lsn <= " + cursor + " ORDER BY n => 1|1; 2|3")
		assert.NotEqual(t, committed, c.show("SELECT sys.fn_cdc_map_lsn_to_time("+cursor+")"))
		return c.show(guids)
	}))
}

func TestSingleUserModeAdmitsOneSession(t *testing.T) {
	c := start(t, "")
	other := c.connect(c.server.DSN("shop"))
	c.expect(`
		ALTER DATABASE shop SET SINGLE_USER => error 5070
		ALTER DATABASE shop SET SINGLE_USER WITH ROLLBACK IMMEDIATE; SELECT DATABASEPROPERTYEX('shop', 'UserAccess') => SINGLE_USER`)
	other.requireDropped()
	assert.NotZero(t, c.loginError())
	c.exec("ALTER DATABASE shop SET MULTI_USER")
	assert.Zero(t, c.loginError())
}

func TestARestoreElsewhereDropsCDCUnlessKept(t *testing.T) {
	start(t, backedUp).expect(`
		RESTORE DATABASE shop FROM DISK = 'b' WITH REPLACE => error 3102
		RESTORE DATABASE one FROM DISK = 'other' => error 3201
		RESTORE DATABASE one FROM DISK = 'b'; RESTORE DATABASE two FROM DISK = 'b' WITH KEEP_CDC =>
		SELECT name, is_cdc_enabled FROM sys.databases WHERE database_id > 5 ORDER BY name => one|false; two|true
		SELECT id FROM one.dbo.t => 1`)
}

func TestIdleTimeCarriesTheMinimumPastOldChanges(t *testing.T) {
	const script = "CREATE TABLE t (id int)" + enableT + "; INSERT t VALUES (1); EXEC sys.sp_cdc_scan"
	c := start(t, script)
	c.server.Advance(71 * time.Hour)
	c.expect("EXEC sys.sp_cdc_scan; EXEC sys.sp_cdc_start_job 'cleanup'; SELECT COUNT(*) FROM cdc.dbo_t_CT => 1")
	c.server.Advance(2 * time.Hour)
	c.expect(`
		EXEC sys.sp_cdc_scan; EXEC sys.sp_cdc_start_job 'cleanup'; SELECT COUNT(*) FROM cdc.dbo_t_CT => 0
		SELECT tran_id FROM cdc.lsn_time_mapping WHERE start_lsn <= sys.fn_cdc_get_min_lsn('dbo_t') => 0x00`)

	c = startWith(t, sqlsim.Config{CaptureInterval: time.Millisecond}, script)
	c.server.Advance(100 * time.Hour)
	require.Eventually(t, func() bool {
		c.server.Advance(time.Hour)
		return c.show("SELECT COUNT(*) FROM cdc.dbo_t_CT") == "0"
	}, time.Minute, time.Millisecond)
}
