package sqlsim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func anyQuery(string) bool { return true }

// during runs a script in the middle of the next result.
func (c client) during(afterRows int, script string) {
	c.server.DuringNextResult(anyQuery, afterRows, func() { assert.NoError(c.t, c.server.Exec("shop", script)) })
}

const fourRows = "CREATE TABLE t (id int PRIMARY KEY, was int); INSERT t VALUES (1, 1), (2, 2), (3, 3), (4, 4)"

func TestAMovingKeyIsSeenTwiceOrNever(t *testing.T) {
	const move = "UPDATE t SET id = 9 WHERE id = 1; UPDATE t SET id = 0 WHERE id = 4"
	for _, tc := range [][3]string{
		{"", "", "1; 2; 3; 1"},
		{"ALTER DATABASE shop SET READ_COMMITTED_SNAPSHOT ON", "", "1; 2; 3; 4"},
		{"ALTER DATABASE shop SET READ_COMMITTED_SNAPSHOT ON", "WITH (READCOMMITTEDLOCK)", "1; 2; 3; 1"},
		{"ALTER DATABASE shop SET ALLOW_SNAPSHOT_ISOLATION ON; SET TRANSACTION ISOLATION LEVEL SNAPSHOT", "", "1; 2; 3; 4"},
	} {
		c := start(t, fourRows)
		c.exec("PRINT 1;" + tc[0])
		c.during(2, move)
		assert.Equal(t, tc[2], c.show("SELECT was FROM t "+tc[1]+" ORDER BY id"), tc)
	}
}

func TestLaterStatementsSeeWhatHappenedInAPause(t *testing.T) {
	c := start(t, "ALTER DATABASE shop SET READ_COMMITTED_SNAPSHOT ON;"+fourRows)
	c.during(100, "DELETE t")
	c.expect("SELECT id FROM t WHERE id = 1; IF NOT EXISTS (SELECT * FROM t) THROW 50001, N'gone', 1 => 1; error 50001")
}

func TestCleanupTakesRowsFromUnderARead(t *testing.T) {
	const cleanUp = "DECLARE @max binary(10) = sys.fn_cdc_get_max_lsn(); EXEC sys.sp_cdc_cleanup_change_table 'dbo_t', @max, 1"
	const script = "CREATE TABLE t (id int)" + enableT + "; INSERT t VALUES (1), (2), (3); INSERT t VALUES (4); EXEC sys.sp_cdc_scan"
	c := start(t, script)
	c.during(1, cleanUp)
	c.expect("SELECT id FROM cdc.dbo_t_CT ORDER BY __$start_lsn, __$command_id, __$seqval, __$operation => 1; 4")
	c = start(t, script)
	c.during(0, cleanUp)
	c.expect("SELECT id FROM cdc.fn_cdc_get_all_changes_dbo_t(sys.fn_cdc_get_min_lsn('dbo_t'), sys.fn_cdc_get_max_lsn(), N'all') => 4")
	c = start(t, fourRows)
	c.during(1, "DELETE t")
	c.expect("SELECT 'row' FROM t => row")
}

func TestFaultsArmedByAHookStrikeThatQuery(t *testing.T) {
	c := start(t, fourRows)
	c.server.OnQuery(func(string) {
		c.server.OnQuery(nil)
		c.during(2, "DELETE t WHERE id = 3")
		c.during(1, "UPDATE t SET was = 0")
		c.server.FailNextResult(anyQuery, 3, 1205)
	})
	c.expect("SELECT id, was FROM t ORDER BY id => 1|1; 2|0; 4|0; error 1205")
	c.during(0, "DELETE t")
	c.server.FailNextResult(anyQuery, 0, 1205)
	c.server.ClearFaults()
	c.expect("SELECT COUNT(*) FROM t => 3")
}

func TestNolockSeesDirtyRows(t *testing.T) {
	c := start(t, fourRows)
	writer := c.connect(c.server.DSN("shop"))
	writer.exec("BEGIN TRAN; DELETE t WHERE id > 1; INSERT t VALUES (7, 7)")
	c.expect(`
		SELECT id FROM t WITH (NOLOCK) ORDER BY id => 1; 7
		SELECT COUNT(*) FROM t => 4
		SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; SELECT COUNT(*) FROM t => 2`)
	writer.exec("ROLLBACK")
	require.NoError(t, c.server.Exec("shop", "BEGIN TRAN; DELETE t"))
	c.expect("SELECT COUNT(*) FROM t => 4")
}

func TestOverlappingTransactionsComeWholeInCommitOrder(t *testing.T) {
	const scanOne = "EXEC sys.sp_cdc_scan @maxtrans = 1, @maxscans = 1; "
	c := start(t, "CREATE TABLE t (id int PRIMARY KEY)"+enableT+"; EXEC sys.sp_cdc_scan")
	slow := c.connect(c.server.DSN("shop"))
	slow.exec("BEGIN TRAN; INSERT t VALUES (1)")
	c.exec("INSERT t VALUES (2); BEGIN TRAN; INSERT t VALUES (9); ROLLBACK")
	slow.exec("INSERT t VALUES (3); COMMIT")
	c.expect(`
		SELECT COUNT(*) FROM cdc.dbo_t_CT => 0
		` + scanOne + `SELECT id FROM cdc.dbo_t_CT => 2
		` + scanOne + `SELECT id FROM cdc.dbo_t_CT ORDER BY __$start_lsn, __$command_id => 2; 1; 3
		SELECT id FROM cdc.dbo_t_CT ORDER BY __$seqval => 1; 2; 3
		SELECT DISTINCT __$start_lsn FROM cdc.dbo_t_CT ORDER BY 1 => 0x000000FE0000FF800069; 0x000000FE0000FF8000F3`)
}
