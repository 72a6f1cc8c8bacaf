package main

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/fixtures"
	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

const password = fixtures.ReaderPassword

type result struct {
	code           int
	stdout, stderr string
}

func sqlberg(t *testing.T, args ...string) result {
	var stdout, stderr bytes.Buffer
	code := execute(t.Context(), args, &stdout, &stderr)
	require.NotContains(t, stdout.String()+stderr.String(), password)
	return result{code, stdout.String(), stderr.String()}
}

func newShop(t *testing.T, config sqlsim.Config) *fixtures.Database {
	db := fixtures.NewSimulated(t, config)
	db.Exec(t, `CREATE TABLE dbo.Orders (Id int PRIMARY KEY, Total decimal(9,2), Note nvarchar(20), Placed datetime2(3), Hash varbinary(2));
		CREATE TABLE dbo.Plain (Id int PRIMARY KEY);
		INSERT INTO dbo.Orders VALUES (1, 10.50, N'a' + NCHAR(27) + N'"b', '2026-01-02 03:04:05.678', 0x00FF), (20, NULL, NULL, NULL, NULL)`)
	db.EnableCDC(t, "dbo.Orders")
	return db
}

func TestRunAndShowFromFlags(t *testing.T) {
	db, lake := newShop(t, sqlsim.Config{}), t.TempDir()
	run := []string{"run", "--source", db.DSN, "--warehouse", lake, "--tables", "!dbo.Pl*,dbo.*"}
	target := strings.ToLower(db.Name) + ".dbo_orders"

	first := sqlberg(t, run...)
	require.Zero(t, first.code, first.stderr)
	require.Regexp(t, `^SOURCE +TARGET +STATUS +COPIED +INSERTS +UPDATES +DELETES +TIME\ndbo.Orders +`+target+` +updated +2 +0 +0 +0 +\S+\n$`, first.stdout)
	require.Contains(t, first.stderr, "level=INFO msg=copied table=dbo.Orders rows=2\n")
	require.NotContains(t, first.stderr, "\x1b")

	var summary struct{ Tables []map[string]any }
	require.NoError(t, json.Unmarshal([]byte(sqlberg(t, append(run, "--json")...).stdout), &summary))
	require.Subset(t, summary.Tables[0], map[string]any{"source": "dbo.Orders", "target": target, "status": "unchanged", "commits": 0.0})

	for _, name := range []string{"dbo.Orders", "orders", "dbo_orders", target} {
		require.Regexp(t, `^id  total  note     placed                   hash    _cdc_op .*
 1  10.50  a\\x1b"b  2026-01-02T03:04:05.678  0x00FF  S .*
20   NULL  NULL     NULL                     NULL    S .*
$`, sqlberg(t, "show", "--warehouse", lake, name).stdout, name)
	}
	var rows []map[string]any
	require.NoError(t, json.Unmarshal([]byte(sqlberg(t, "show", "--warehouse", lake, "orders", "--json", "--limit", "1").stdout), &rows))
	require.Len(t, rows, 1)
	require.Subset(t, rows[0], map[string]any{"id": 1.0, "total": "10.50", "note": "a\x1b\"b", "hash": "0x00FF", "_cdc_committed_at": nil})

	require.Equal(t, result{2, "", "sqlberg: the lake has no table dbo.Nope; name one of: " + target + "\n"},
		sqlberg(t, "show", "--warehouse", lake, "dbo.Nope"))
}

func TestRunAndShowFromAManifest(t *testing.T) {
	db, folder := newShop(t, sqlsim.Config{}), t.TempDir()
	manifest := filepath.Join(folder, "shop.yaml")
	require.NoError(t, os.WriteFile(manifest, []byte(`name: shop
spec:
  source: {address: "`+strings.Replace(db.DSN, password, "${env:SHOP_PASSWORD}", 1)+`"}
  sink: {warehouse: lake}
  tables: [{name: dbo.Orders, target: orders}, dbo.Plain, dbo.Missing]
`), 0o600))
	t.Setenv("SHOP_PASSWORD", password)
	run := sqlberg(t, "run", manifest)
	require.Equal(t, 3, run.code, "the worst of the tables' codes")
	require.Regexp(t, `dbo.Orders +shop.orders +updated +2 .*\ndbo.Plain +shop.dbo_plain +stopped .*\ndbo.Missing +- +failed`, run.stdout)
	require.DirExists(t, filepath.Join(folder, "lake", "shop", "orders", "data"))

	require.NoError(t, os.Unsetenv("SHOP_PASSWORD"))
	require.Contains(t, sqlberg(t, "show", manifest, "dbo.Orders").stdout, "10.50")
}

func TestEachFailureIsOneLineWithItsWayOut(t *testing.T) {
	db, folder := newShop(t, sqlsim.Config{}), t.TempDir()
	file, lake := filepath.Join(folder, "typo.yaml"), filepath.Join(folder, "lake")
	require.NoError(t, os.WriteFile(file, []byte("name: shop\nspec:\n  source: {address: '"+db.DSN+"'}\n  sink: {warehouse: lake}\n  tables:\n    - {name: dbo.Orders, targt: x}\n"), 0o600))
	closed, err := url.Parse(db.DSN)
	require.NoError(t, err)
	closed.Host = "127.0.0.1:1"
	untrusted := strings.Replace(newShop(t, sqlsim.Config{TLS: true}).DSN, "TrustServerCertificate=true", "TrustServerCertificate=false", 1)
	run := func(source, warehouse, tables string) []string {
		return []string{"run", "--source", source, "--warehouse", warehouse, "--tables", tables}
	}

	for _, c := range []struct {
		args []string
		code int
		line string
	}{
		{run(closed.String(), lake, "dbo.Orders"), 1, `cannot connect to SQL Server at 127.0.0.1:1: .*refused; check the host and port`},
		{run(strings.Replace(db.DSN, password, password+"x", 1), lake, "dbo.Orders"), 2, `refused the login "reader_\w+"; check the source's user name`},
		{run(strings.Replace(db.DSN, db.Name, "Nope", 1), lake, "dbo.Orders"), 2, `will not open database "Nope" .*; check the database's name`},
		{run(untrusted, lake, "dbo.Orders"), 2, `certificate .* is not trusted.*; add certificate=CA.pem`},
		{run(db.DSN, lake, "dbo.Nope"), 2, `dbo.Nope: .* has no such table.*; check the name`},
		{run(db.DSN, lake, "dbo.Plain"), 3, `dbo.Plain: CDC is not enabled for the table; have a DBA run: .*sp_cdc_enable_table`},
		{run(db.DSN, filepath.Join(file, "lake"), "dbo.Orders"), 2, `writing to the warehouse .* failed: .*; choose a folder`},
		{[]string{"run", file}, 2, `typo.yaml:6: unknown key "targt" in a table; did you mean "target"\?`},
		{[]string{"run", lake + ".yaml"}, 2, `cannot read the manifest.*; check its path`},
		{[]string{"run", db.DSN}, 2, `is a connection string; give a database's address with --source`},
		{[]string{"show", "--warehouse", lake, "Server=db1;Password=" + password}, 2, `is a connection string`},
		{[]string{"Server=db1;Pwd=" + password}, 2, `unknown command`},
		{[]string{"show", file}, 2, `show takes a manifest and a table.*; see sqlberg show --help`},
		{[]string{"run", file, "--shard", "3/3"}, 2, `--shard.* I from 0 to N-1`},
		{[]string{"run", file, "--memory", "255MiB"}, 2, `--memory.* give a size of 256MiB or more`},
		{[]string{"run", file, "--memory", "plenty"}, 2, `--memory.* give a size of 256MiB or more`},
		{[]string{"run", file, "--memory", "9EiB"}, 2, `--memory.* give a size of 256MiB or more`},
		{[]string{"run", file, "--memory", "1,5GiB"}, 2, `--memory.* give a size of 256MiB or more`},
		{[]string{"run", file, "--listen", ":1"}, 2, `--listen needs --follow`},
		{[]string{"run"}, 2, `no manifest was given; name one, or add --source and --warehouse and --tables`},
		{[]string{"run", "--sorce=" + db.DSN}, 2, `unknown flag: --sorce; see sqlberg run --help`},
		{[]string{"run", "-source=" + db.DSN}, 2, `unknown shorthand flag.*; see sqlberg run --help`},
		{[]string{db.DSN}, 2, `unknown command.*; see sqlberg --help`},
		{[]string{"show", "--warehouse", lake, "orders"}, 2, `there is no catalog to read.*; check the sink`},
	} {
		got := sqlberg(t, c.args...)
		require.Regexp(t, `^sqlberg: .*`+c.line+`.*\n$`, got.stderr)
		require.Equal(t, c.code, got.code, got.stderr)
		require.NoDirExists(t, lake)
	}
}
