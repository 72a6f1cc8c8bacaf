//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/fixtures"
)

func TestChinook(t *testing.T) {
	m := newMirror(t, fixtures.Chinook(t), 0, fixtures.ChinookTables...)
	m.appendToManifest(t, "    - {name: dbo.Track, maintenance: false}\n") // The readers are to meet its deletes.
	m.sync(t)
	rows := 0
	for _, table := range m.requireSource(t, fixtures.ChinookTables...) {
		rows += len(table.Rows)
	}
	require.Equal(t, 15607, rows, "rows in the Chinook sample")

	m.Exec(t, fixtures.ChinookChanges)
	m.sync(t)
	changed := m.requireSource(t, fixtures.ChinookTables...)
	require.Positive(t, changed["dbo.Track"].scan.PositionDeleteFiles)
}
