//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/sqlberg/sqlberg/testing/fixtures"
)

// keyedTable is a table of key columns, a row number n and a value v.
type keyedTable struct {
	name    string
	columns string             // the key columns' definitions; a single one is called k
	index   string             // the constraint that makes them unique
	key     func(n int) string // literals for row n's key
	rekey   []string           // the SET and WHERE clauses of updates that change keys
}

var keyedTables = []keyedTable{
	{
		"dbo.Single", "k int NOT NULL", "PRIMARY KEY (k)",
		func(n int) string { return fmt.Sprint(n - 100) },
		// Each row takes its neighbour's key.
		[]string{"k = k + 1 WHERE n >= 50", "k = -2147483648 WHERE n = 2", "k = 2147483647 WHERE n = 3"},
	},
	{
		"dbo.Composite", "a char(3) NOT NULL, b bigint NOT NULL, c tinyint NOT NULL", "PRIMARY KEY (a, b, c)",
		func(n int) string { return fmt.Sprintf("'%c', %d, %d", "aBcD"[n%4], (n/4%5-2)<<40, n/20) },
		[]string{"c = c + 100 WHERE n % 4 = 0", "a = 'z' WHERE a = 'B'"},
	},
	{
		"dbo.Descending", "k bigint NOT NULL", "PRIMARY KEY (k DESC)",
		func(n int) string { return fmt.Sprint(n * n) },
		[]string{"k = -k WHERE n % 2 = 0"},
	},
	{
		"dbo.MixedOrder", "a date NOT NULL, b decimal(20,2) NOT NULL, c int NOT NULL", "PRIMARY KEY (a DESC, b ASC, c DESC)",
		func(n int) string { return fmt.Sprintf("'1969-12-%02d', %d.25, %d", 29+n%3, n/3%7-3, n/21) },
		[]string{"b = b + 1 WHERE c = 2", "a = '2024-02-29' WHERE a = '1969-12-30'"},
	},
	{
		// The server ignores case and trailing spaces, and sorts unlike Parquet.
		"dbo.Unicode", "k nvarchar(40) COLLATE Latin1_General_CI_AS NOT NULL", "PRIMARY KEY (k)",
		func(n int) string {
			return fmt.Sprintf("N'%s%d'", []string{"a", "B", "é", "Z", "_", "o''x", "Ж", "語", " "}[n%9], n)
		},
		[]string{"k = UPPER(k) WHERE n % 9 = 0", "k = k + N' ' WHERE n % 9 = 1", "k = N'😀' + k WHERE n % 9 = 2", "k = N'' WHERE n = 3"},
	},
	{
		// Under a SQL collation, varchar and nvarchar sort hyphens differently, so chunk limits that are sent
		// as nvarchar select other rows.
		"dbo.CodePage", "k varchar(40) COLLATE SQL_Latin1_General_CP1_CI_AS NOT NULL", "PRIMARY KEY (k)",
		func(n int) string {
			return fmt.Sprintf("N'%s%d'", []string{"a-c", "ab", "Ad", "€", "é", "ÿ", "Z"}[n%7], n)
		},
		[]string{"k = LOWER(k) WHERE n % 7 = 2", "k = k + 'x' WHERE n % 7 = 3"},
	},
	{
		"dbo.Guids", "k uniqueidentifier NOT NULL", "PRIMARY KEY (k)",
		func(n int) string {
			h := sha256.Sum256(fmt.Append(nil, n))
			return fmt.Sprintf("'%x-%x-%x-%x-%x'", h[:4], h[4:6], h[6:8], h[8:10], h[10:16])
		},
		[]string{"k = NEWID() WHERE n % 4 = 0"},
	},
	{
		// Ticks of 1/300 s, which no decimal fraction equals.
		"dbo.Ticks", "k datetime NOT NULL", "PRIMARY KEY (k)",
		func(n int) string { return fmt.Sprintf("'2024-02-29T12:00:%02d.%03d'", n/100, (n%100*10+1)/3) },
		[]string{"k = DATEADD(day, 1, k) WHERE n % 4 = 0"},
	},
	{
		// Ten keys share each microsecond.
		"dbo.SeventhDigit", "k datetime2(7) NOT NULL", "PRIMARY KEY (k)",
		func(n int) string { return fmt.Sprintf("'2024-02-29 12:00:00.%07d'", n) },
		[]string{"k = DATEADD(day, 1, k) WHERE n % 4 = 0", "k = '9999-12-31 23:59:59.9999999' WHERE n = 2"},
	},
	{
		"dbo.Instants", "k datetimeoffset(7) NOT NULL", "PRIMARY KEY (k)",
		func(n int) string {
			return fmt.Sprintf("'2024-02-29 12:00:00.%07d %s'", n, []string{"+08:00", "+00:00", "-03:30"}[n%3])
		},
		// The second moves row 3 to another offset at the same instant.
		[]string{"k = DATEADD(day, 1, k) WHERE n % 4 = 0", "k = '2024-02-29 04:00:00.0000003 +00:00' WHERE n = 3"},
	},
	{
		"dbo.Heap", "k varbinary(4) NOT NULL", "UNIQUE NONCLUSTERED (k)",
		func(n int) string { return fmt.Sprintf("0x%02X%02X", n*37%256, n/256+1) },
		[]string{"k = 0xFFFFFFFF WHERE n = 2", "k = 0x00 WHERE n = 3"},
	},
}

func (k keyedTable) insert(from, to int) string {
	var rows []string
	for n := from; n < to; n++ {
		rows = append(rows, fmt.Sprintf("(%s, %d, 0)", k.key(n), n))
	}
	return fmt.Sprintf("INSERT INTO %s VALUES %s;\nGO\n", k.name, strings.Join(rows, ", "))
}

func TestKeys(t *testing.T) {
	var tables []string
	var create, firstChanges, secondChanges strings.Builder
	for _, k := range keyedTables {
		tables = append(tables, k.name)
		fmt.Fprintf(&create, "CREATE TABLE %s (%s, n int NOT NULL, v int NOT NULL, %s);\nGO\n", k.name, k.columns, k.index)
		create.WriteString(k.insert(0, 200))

		firstChanges.WriteString(k.insert(200, 240))
		fmt.Fprintf(&firstChanges, "UPDATE %[1]s SET v = v + 1 WHERE n %% 3 = 0; DELETE FROM %[1]s WHERE n %% 10 = 1;\nGO\n", k.name)

		// These reach rows in files written from changes, and in files that already have deletes.
		for _, clauses := range k.rekey {
			fmt.Fprintf(&secondChanges, "UPDATE %s SET %s;\nGO\n", k.name, clauses)
		}
		fmt.Fprintf(&secondChanges, "UPDATE %[1]s SET v = v + 10 WHERE n %% 5 = 0; DELETE FROM %[1]s WHERE n %% 10 = 6;\nGO\n", k.name)
		secondChanges.WriteString(k.insert(1, 2)) // a deleted key returns
	}

	m := newMirror(t, create.String(), 17, tables...)
	for _, step := range []struct{ name, script string }{
		{"the load", ""}, {"changes", firstChanges.String()}, {"key changes", secondChanges.String()},
	} {
		t.Log("checking after", step.name)
		m.Exec(t, step.script)
		m.sync(t)
		want := make(map[string]fixtures.Table)
		for _, table := range tables {
			want[table] = m.Read(t, table, "k")
		}
		m.requireLake(t, want)
	}
}
