//go:build e2e

package e2e

import (
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/fixtures"
)

var started = time.Now()

// requireMetadata checks what must hold for the metadata columns of every row of a merge table.
func requireMetadata(t *testing.T, table fixtures.Table, what string) {
	t.Helper()
	first := len(table.WithoutMetadata().Columns)
	require.Equal(t, fixtures.MetadataColumns, table.Columns[first:], "metadata columns of %s", what)

	// The slack allows for a real server's clock, and is less than any time zone's offset.
	const slack = 5 * time.Minute
	recent := func(text string) bool {
		instant, err := time.Parse("2006-01-02 15:04:05.000000Z", text)
		return err == nil && instant.After(started.Add(-slack)) && time.Until(instant) < slack
	}
	for _, row := range table.Rows {
		op, lsn, committedAt, syncedAt, seq := row[first], row[first+1], row[first+2], row[first+3], row[first+4]
		valid := op == "S" && committedAt == fixtures.Null || (op == "I" || op == "U") && recent(committedAt)
		if !valid || !lsnForm.MatchString(lsn) || !recent(syncedAt) || seq == fixtures.Null {
			t.Fatalf("%s, row %.40s: wrong metadata %q", what, row[0], row[first:])
		}
	}
}

var lsnForm = regexp.MustCompile(`^0x[0-9A-F]{20}$`)

func TestMetadataFollowsEachRow(t *testing.T) {
	m := newMirror(t, notesScript, 0, notes)
	m.sync(t)
	loaded := m.requireSource(t, notes)[notes]
	seq := func(row []string) int64 {
		n, err := strconv.ParseInt(row[loaded.Index("_cdc_seq")], 10, 64)
		require.NoError(t, err)
		return n
	}
	op, lsn := loaded.Index("_cdc_op"), loaded.Index("_cdc_lsn")
	before := rowsByFirstCell(loaded.Table)
	for _, row := range before {
		require.Equal(t, "S", row[op])
	}

	m.Exec(t, "UPDATE dbo.Notes SET body = N'edited' WHERE id = 2\nGO\nINSERT INTO dbo.Notes VALUES (1001, N'new')")
	m.sync(t)
	after := rowsByFirstCell(m.requireSource(t, notes)[notes].Table)
	untouched, updated, inserted := after["1"], after["2"], after["1001"]

	require.Equal(t, before["1"], untouched)
	require.Equal(t, "U", updated[op])
	require.Equal(t, "I", inserted[op])
	require.Greater(t, updated[lsn], before["2"][lsn])
	require.Greater(t, inserted[lsn], updated[lsn])
	for _, row := range before {
		require.Greater(t, min(seq(updated), seq(inserted)), seq(row))
	}
}

func rowsByFirstCell(table fixtures.Table) map[string][]string {
	rows := make(map[string][]string)
	for _, row := range table.Rows {
		rows[row[0]] = row
	}
	return rows
}
