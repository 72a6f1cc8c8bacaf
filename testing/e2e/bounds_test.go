//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Parquet writers leave out statistics for values over 4096 bytes, and Iceberg cuts bounds short. A file
// whose bounds then miss a value is skipped by queries for it, although a full scan is right.
func TestPredicatesFindLongValues(t *testing.T) {
	type document struct{ text, hex string }
	documents := []document{
		{strings.Repeat("a", 5000), strings.Repeat("00", 5000)},
		{"m", "6D"},
		{strings.Repeat("z", 5000), strings.Repeat("7A", 5000)},
		{strings.Repeat("z", 5000) + "!", strings.Repeat("7A", 5000) + "21"},
		{"z" + strings.Repeat("ÿ", 5000), strings.Repeat("FF", 5000)}, // cut inside a character; cannot be rounded up
	}
	const loaded, changed = 1000000, 2000000
	insert := func(firstID int) (script string) {
		for i, d := range documents {
			script += fmt.Sprintf("INSERT INTO dbo.Documents VALUES (%d, N'%s', 0x%s);\n", firstID+i, d.text, d.hex)
		}
		return script
	}

	// The short rows give the load's file parts that do have statistics, and narrow ones.
	m := newMirror(t, `
CREATE TABLE dbo.Documents (id int PRIMARY KEY, body varchar(max) COLLATE Latin1_General_CI_AS, data varbinary(max));
GO
INSERT INTO dbo.Documents SELECT value, 'c', 0x63 FROM GENERATE_SERIES(1, 300000);
`+insert(loaded), 0, "dbo.Documents")
	m.sync(t)
	m.Exec(t, insert(changed))
	m.sync(t)

	find := func(predicate string) (ids []string) {
		for _, row := range trino(t, "SELECT id FROM "+m.lakeTable("dbo.Documents")+" WHERE "+predicate).Rows {
			ids = append(ids, row[0])
		}
		return ids
	}
	ids := func(positions ...int) (ids []string) {
		for _, i := range positions {
			ids = append(ids, fmt.Sprint(loaded+i), fmt.Sprint(changed+i))
		}
		return ids
	}
	for i, d := range documents {
		require.ElementsMatch(t, ids(i), find("body = '"+d.text+"'"), "body of document %d", i)
		require.ElementsMatch(t, ids(i), find("data = X'"+d.hex+"'"), "data of document %d", i)
	}
	require.ElementsMatch(t, ids(0), find("body < 'b'"))
	require.ElementsMatch(t, ids(0), find("data < X'01'"))
	require.ElementsMatch(t, ids(2, 3, 4), find("body > 'n'"))
	require.ElementsMatch(t, ids(2, 3, 4), find("data > X'6E'"))
}
