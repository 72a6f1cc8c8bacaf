//go:build e2e

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/fixtures"
	"github.com/sqlberg/sqlberg/testing/services"
)

func TestPyIcebergOpensLocalWarehouse(t *testing.T) {
	db := fixtures.NewDatabase(t)
	db.Exec(t, notesScript)
	db.EnableCDC(t, notes)
	dir := t.TempDir()

	for _, script := range []string{"", notesChanges} {
		db.Exec(t, script)
		db.WaitForCapture(t)
		// The reader starts in another folder, so a relative path kept in the metadata would show.
		sqlberg(t, dir, "run", "--source", db.DSN, "--warehouse", "lake", "--tables", "dbo.*")

		reader := services.LocalPyIceberg(filepath.Join(dir, "lake"))
		scans, err := reader.Read(t.Context(), fixtures.LakeName(db.Name)+".dbo_notes")
		require.NoError(t, err)
		got := fixtures.FromArrow(scans[0].Schema, scans[0].Batches...)
		fixtures.RequireEqual(t, db.Read(t, notes), got.WithoutMetadata(), notes)
	}
}
