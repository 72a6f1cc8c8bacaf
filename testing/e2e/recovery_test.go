//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/fixtures"
)

func (m *mirror) snapshots(table string) string {
	return m.namespace() + `."` + fixtures.LakeName(table) + `$snapshots"`
}

func TestSchemaChangesAreReadByBothEngines(t *testing.T) {
	const parts = "dbo.Parts"
	m := newMirror(t, `CREATE TABLE dbo.Parts (id int PRIMARY KEY, code int NOT NULL UNIQUE, n int, price decimal(9,2), old varchar(10), kind int);
		INSERT INTO dbo.Parts SELECT value, -value, value, value / 4.0, 'x', value % 3 FROM GENERATE_SERIES(1, 100)`, 30, parts)
	m.sync(t)

	m.Exec(t, `ALTER TABLE dbo.Parts ALTER COLUMN n bigint; ALTER TABLE dbo.Parts ALTER COLUMN price decimal(24,2); ALTER TABLE dbo.Parts DROP COLUMN old
		GO
		UPDATE dbo.Parts SET n = 5000000000, price = 1234567890123456789012.34 WHERE id % 7 = 0`)
	m.sync(t)
	m.requireSource(t, parts)

	m.Exec(t, `ALTER TABLE dbo.Parts ADD old int NOT NULL DEFAULT 7
		GO
		EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Parts', @role_name = NULL, @capture_instance = N'second'`)
	m.sync(t)
	m.requireSource(t, parts)

	m.Exec(t, "ALTER TABLE dbo.Parts ALTER COLUMN kind varchar(10)")
	m.WaitForCapture(t)
	m.appendToManifest(t, "    - {name: dbo.Parts, key: [code]}\n")
	sqlberg(t, m.dir, "reload", "mirror.yaml", parts)
	m.Exec(t, "UPDATE dbo.Parts SET kind = 'text' WHERE id < 10")
	m.sync(t)
	m.requireSource(t, parts)

	events := trino(t, "SELECT element_at(summary, 'sqlberg.event') AS event, summary['sqlberg.lsn'] AS lsn FROM "+m.snapshots(parts)+
		" WHERE element_at(summary, 'sqlberg.event') IS NOT NULL ORDER BY committed_at").Rows
	require.Len(t, events, 3)
	for i, text := range []string{"column n went from int to bigint", "reload: column old was added", "column kind went from int to varchar(10)"} {
		require.Contains(t, events[i][0], text)
		require.Regexp(t, "^0x[0-9A-F]{20}$", events[i][1])
	}
}

func TestTrinoDeletesRollsBackAndExpires(t *testing.T) {
	m := newMirror(t, notesScript, 200, notes)
	m.sync(t)
	loaded := trino(t, "SELECT snapshot_id FROM "+m.snapshots(notes)).Rows[0][0]
	m.Exec(t, notesChanges)
	m.sync(t)
	trino(t, "CALL system.rollback_to_snapshot('"+m.namespace()+"', '"+fixtures.LakeName(notes)+"', "+loaded+")")
	m.sync(t)
	m.requireSource(t, notes)

	// Trino's deletes are kept when sqlberg deletes from the same files.
	trino(t, "DELETE FROM "+m.lakeTable(notes)+" WHERE id IN (2, 500)")
	m.Exec(t, "DELETE FROM dbo.Notes WHERE id IN (4, 502)")
	m.sync(t)
	require.Empty(t, trino(t, "SELECT id FROM "+m.lakeTable(notes)+" WHERE id IN (2, 4, 500, 502)").Rows)
	sqlberg(t, m.dir, "verify", "mirror.yaml", "--repair")
	m.requireSource(t, notes)

	trino(t, "ALTER TABLE "+m.lakeTable(notes)+" EXECUTE optimize")
	trino(t, "ALTER TABLE "+m.lakeTable(notes)+" EXECUTE expire_snapshots(retention_threshold => '0s')")
	require.Len(t, trino(t, "SELECT snapshot_id FROM "+m.snapshots(notes)).Rows, 1)
	m.Exec(t, "UPDATE dbo.Notes SET body = N'after' WHERE id < 100")
	m.sync(t)
	m.requireSource(t, notes)
	require.Empty(t, trino(t, "SELECT snapshot_id FROM "+m.snapshots(notes)+" WHERE element_at(summary, 'sqlberg.event') IS NOT NULL").Rows)
}

// Trino merges rows from before and after the reload began into one file.
func TestOptimizeInTheMiddleOfAReload(t *testing.T) {
	m := newMirror(t, notesScript, 300, notes)
	m.sync(t)
	m.Exec(t, notesChanges)
	m.WaitForCapture(t)
	m.appendToManifest(t, "    - {name: dbo.Notes, snapshot_run_duration: 1ns}\n")
	sqlberg(t, m.dir, "reload", "mirror.yaml", notes)
	for range 3 {
		trino(t, "ALTER TABLE "+m.lakeTable(notes)+" EXECUTE optimize")
		require.Empty(t, trino(t, "SELECT id FROM "+m.lakeTable(notes)+" GROUP BY id HAVING count(*) > 1").Rows)
		m.sync(t)
	}
	m.requireSource(t, notes)
}
