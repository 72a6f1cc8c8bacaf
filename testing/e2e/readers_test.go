//go:build e2e

package e2e

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/fixtures"
)

// Sqlberg takes no part here: when this fails, the fault is in the services or in how tests read them.
func TestReadersKeepEdgeValues(t *testing.T) {
	_, err := stack.PyIceberg().Read(t.Context()) // creates the catalog's tables, which Trino cannot
	require.NoError(t, err)
	namespace := fixtures.LakeName("readers_" + rand.Text())
	name := namespace + ".edges"

	trino(t, "CREATE SCHEMA "+namespace)
	trino(t, "CREATE TABLE "+name+` (id integer, b boolean, l bigint, f real, d double, n decimal(38,38), day date,
		ts timestamp(6), tz timestamp(6) with time zone, s varchar, bin varbinary)`)
	trino(t, "INSERT INTO "+name+` VALUES
		(1, false, -9223372036854775808, REAL '-3.4028235E38', 2.2250738585072014E-308,
			DECIMAL '.00000000000000000000000000000000000001', DATE '0001-01-01',
			TIMESTAMP '0001-01-01 00:00:00.000000', TIMESTAMP '0001-01-01 00:00:00.000000 UTC', '', X''),
		(2, true, 9007199254740993, REAL '0.1', 1.7976931348623157E308,
			DECIMAL '-.99999999999999999999999999999999999999', DATE '1582-10-10',
			TIMESTAMP '9999-12-31 23:59:59.999999', TIMESTAMP '1970-01-01 07:59:59.999999 +08:00', U&'😀\0000\0081 ', X'00FF'),
		(3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
		(4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'deleted', NULL)`)
	trino(t, "DELETE FROM "+name+" WHERE id = 4")

	const null = fixtures.Null
	want := fixtures.Table{
		Columns: []fixtures.Column{
			{Name: "id", Type: "int"}, {Name: "b", Type: "boolean"}, {Name: "l", Type: "long"},
			{Name: "f", Type: "float"}, {Name: "d", Type: "double"}, {Name: "n", Type: "decimal(38,38)"},
			{Name: "day", Type: "date"}, {Name: "ts", Type: "timestamp"}, {Name: "tz", Type: "timestamptz"},
			{Name: "s", Type: "string"}, {Name: "bin", Type: "binary"},
		},
		Rows: [][]string{
			{"1", "false", "-9223372036854775808", "-3.4028235e+38", "2.2250738585072014e-308",
				"0.00000000000000000000000000000000000001", "0001-01-01",
				"0001-01-01 00:00:00.000000", "0001-01-01 00:00:00.000000Z", "", "0x"},
			{"2", "true", "9007199254740993", "0.1", "1.7976931348623157e+308",
				"-0.99999999999999999999999999999999999999", "1582-10-10",
				"9999-12-31 23:59:59.999999", "1969-12-31 23:59:59.999999Z", "😀\x00\u0081 ", "0x00FF"},
			{"3", null, null, null, null, null, null, null, null, null, null},
		},
	}
	fixtures.RequireEqual(t, want, trino(t, "SELECT * FROM "+name), "Trino")

	scans, err := stack.PyIceberg().Read(t.Context(), name, name)
	require.NoError(t, err)
	for _, scan := range scans {
		fixtures.RequireEqual(t, want, fixtures.FromArrow(scan.Schema, scan.Batches...), "PyIceberg")
		require.Equal(t, 1, scan.DataFiles)
		require.Equal(t, 1, scan.PositionDeleteFiles)
		require.Equal(t, 3, scan.Snapshots)
	}
}
