//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	notes       = "dbo.Notes"
	notesScript = `
CREATE TABLE dbo.Notes (id int PRIMARY KEY, body nvarchar(100));
GO
INSERT INTO dbo.Notes SELECT value, N'note ' + CAST(value AS nvarchar(10)) FROM GENERATE_SERIES(1, 1000);
GO
`
	notesChanges = `
UPDATE dbo.Notes SET body = N'edited' WHERE id % 3 = 0;
DELETE FROM dbo.Notes WHERE id % 10 = 1;
INSERT INTO dbo.Notes VALUES (2000, N'new');
`
)

func TestIdleRunAddsNoSnapshot(t *testing.T) {
	const quiet = "dbo.Quiet"
	m := newMirror(t, notesScript+"CREATE TABLE dbo.Quiet (id int PRIMARY KEY)\nGO\nINSERT INTO dbo.Quiet VALUES (1)", 0, notes, quiet)
	syncAndCount := func() (notesSnapshots, quietSnapshots int) {
		m.sync(t)
		tables := m.requireSource(t, notes, quiet)
		return tables[notes].scan.Snapshots, tables[quiet].scan.Snapshots
	}

	loaded, quietLoaded := syncAndCount()
	idle, _ := syncAndCount()
	require.Equal(t, loaded, idle, "snapshots after an idle run that follows the load")

	m.Exec(t, notesChanges)
	changed, _ := syncAndCount()
	require.Greater(t, changed, loaded)
	idle, quietAtEnd := syncAndCount()
	require.Equal(t, changed, idle, "snapshots after an idle run that follows changes")
	require.Equal(t, quietLoaded, quietAtEnd, "snapshots of a table that never changed")
}

// Trino's files have its own order, encodings and bounds, and its snapshot has no checkpoint.
func TestRunAfterTrinoOptimize(t *testing.T) {
	m := newMirror(t, notesScript, 200, notes)
	m.sync(t)
	m.Exec(t, notesChanges)
	m.sync(t)
	before := m.requireSource(t, notes)[notes]

	trino(t, "ALTER TABLE "+m.lakeTable(notes)+" EXECUTE optimize")
	m.sync(t)
	optimized := m.requireSource(t, notes)[notes]
	require.Less(t, optimized.scan.DataFiles, before.scan.DataFiles, "data files after OPTIMIZE")
	require.Equal(t, before.scan.Snapshots+1, optimized.scan.Snapshots, "only Trino has committed")

	m.Exec(t, `
UPDATE dbo.Notes SET body = NULL WHERE id % 4 = 0;
DELETE FROM dbo.Notes WHERE id % 10 = 3;
UPDATE dbo.Notes SET id = 1 WHERE id = 2000;`)
	m.sync(t)
	m.requireSource(t, notes)
}
