package manifests

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/sqlberg/sqlberg/problem"
)

const shop = `name: Shop-CDC
version: v1
type: sqlberg
spec:
  source:
    address: sqlserver://reader:${env:SQL_PASSWORD}@db1:1433?database=Shop
    capture: cdc
  sink:
    warehouse: ./lake
    properties: {s3.region: eu-west-1}
  defaults: &chunked {mode: merge, snapshot_chunk_size: "1000"}
  tables:
    - dbo.*
    - <<: *chunked
      name: "[dbo].[Order Details]"
      target: Lines of {database}
      key: [OrderID, product_id]
      snapshot_chunk_size: 50_000
      columns:
        Größe: {rename: size}
`

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "shop.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func pattern(t *testing.T, text string) Pattern {
	p, err := ParsePattern(text)
	require.NoError(t, err)
	return p
}

func TestAManifestAsPeopleSaveIt(t *testing.T) {
	t.Setenv("SQL_PASSWORD", "p@#%/; +?")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(shop, "\n", "\r\n"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean": shop, "BOM": "\uFEFF" + shop, "CRLF": strings.ReplaceAll(shop, "\n", "\r\n"), "UTF-16": utf16,
		"markers":     "---\n" + shop + "---\n",
		"letter case": strings.NewReplacer("spec:", "Spec:", "warehouse:", "WAREHOUSE:", "mode: merge", "Mode: Merge").Replace(shop),
	} {
		path := write(t, text)
		got, err := Load(Request{File: path})
		require.NoError(t, err, name)
		require.Equal(t, Pipeline{
			Name:     "Shop-CDC",
			Defaults: Options{ChunkRows: 1000},
			Source:   Source{Address: "sqlserver://reader:p%40%23%25%2F%3B%20%2B%3F@db1:1433?database=Shop"},
			Sink: Sink{
				Warehouse: filepath.Join(filepath.Dir(path), "lake"), Namespace: "shop_cdc",
				Properties: map[string]string{"s3.region": "eu-west-1"},
			},
			Tables: []Table{
				{pattern(t, "dbo.*"), Options{ChunkRows: 1000}},
				{pattern(t, "[dbo].[Order Details]"), Options{
					Target: "Lines of {database}", Key: []string{"OrderID", "product_id"},
					Columns: map[string]Column{"Größe": {Rename: "size"}}, ChunkRows: 50000,
				}},
			},
		}, got, name)
		require.Equal(t, "lines_of_shop", got.Tables[1].TargetName("Shop", "dbo", "Order Details"))
	}
}

func TestASecretsFileAsPeopleSaveIt(t *testing.T) {
	for name, content := range map[string]string{
		"clean": "pä ss", "a line": "pä ss\n", "BOM and CRLF": "\uFEFFpä ss\r\n", "UTF-16": "\xFF\xFEp\x00\xE4\x00 \x00s\x00s\x00\r\x00\n\x00",
	} {
		path := write(t, "name: shop\nspec: {source: {address: x, password: '${file:secret}'}, sink: {warehouse: y}, tables: [a]}")
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "secret"), []byte(content), 0o600))
		got, err := Load(Request{File: path})
		require.NoError(t, err, name)
		require.Equal(t, "pä ss", got.Source.Password, name)
	}
}

func TestYesIsAFlagThroughAnAliasOrAVariable(t *testing.T) {
	t.Setenv("SOFT", "Yes")
	got, err := Load(Request{File: write(t, `name: shop
spec: {source: {address: x, manage_cdc: &no yes}, sink: {warehouse: y}, tables: [{name: a, soft_delete: *no}, {name: b, soft_delete: "${env:SOFT}"}]}`)})
	require.NoError(t, err)
	require.Equal(t, []bool{true, true}, []bool{got.Tables[0].SoftDelete, got.Tables[1].SoftDelete})
}

func TestFlagsReplaceTheSourceAndTheWholeSink(t *testing.T) {
	got, err := Load(Request{File: write(t, shop), Source: "sqlserver://other", Warehouse: "here"})
	require.NoError(t, err, "the replaced source's variable need not be set")
	require.Equal(t, Source{Address: "sqlserver://other"}, got.Source)
	require.Equal(t, Sink{Warehouse: "here", Namespace: "shop_cdc"}, got.Sink)

	_, err = Load(Request{File: write(t, shop), SinkOnly: true})
	require.NoError(t, err)
}

func TestPathsStartAtTheManifestOrAtHome(t *testing.T) {
	t.Setenv("SQL_PASSWORD", "x")
	t.Setenv("HOME", "/home/someone")
	path := write(t, strings.NewReplacer("=Shop", "=Shop&Certificate=ca.pem", "./lake", "~/lake").Replace(shop))
	got, err := Load(Request{File: path})
	require.NoError(t, err)
	require.Equal(t, "/home/someone/lake", got.Sink.Warehouse)
	require.Contains(t, got.Source.Address, "&Certificate="+url.QueryEscape(filepath.Join(filepath.Dir(path), "ca.pem")))
}

func TestFlagsAlone(t *testing.T) {
	got, err := Load(Request{Source: "s", Warehouse: "w", Tables: []string{"dbo.*, [a,b].c", "!dbo.x"}})
	require.NoError(t, err)
	require.Equal(t, []Table{{Pattern: pattern(t, "dbo.*")}, {Pattern: pattern(t, "[a,b].c")}, {Pattern: pattern(t, "!dbo.x")}}, got.Tables)

	_, err = Load(Request{Source: "s"})
	require.EqualError(t, err, "no manifest was given; name one, or add --warehouse and --tables")
}

func TestAllFaultsComeAtOnceWithTheirLines(t *testing.T) {
	path := write(t, strings.NewReplacer("warehouse:", "warehose:", "mode: merge", "mode: upsert", "50_000", "0",
		"- dbo.*", "- a.b.c.d", "key:", "colour:").Replace(shop))
	_, err := Load(Request{File: path})
	require.Equal(t, problem.Usage, problem.KindOf(err))
	require.Equal(t, []string{
		`:6: address needs the environment variable SQL_PASSWORD; set it`,
		`:9: unknown key "warehose" in sink; did you mean "warehouse"?`,
		`:11: mode: upsert is not supported; use mode: merge or append or changelog`,
		`:13: "a.b.c.d" is not a table name; ` + patternForm,
		`:17: unknown key "colour" in a table; remove it; the nearest valid key is "capture"`,
		`:18: snapshot_chunk_size is "0"; give a whole number above 0`,
	}, strings.Split(strings.ReplaceAll(err.Error(), path, ""), "\n"))
}

func TestBadFiles(t *testing.T) {
	t.Setenv("SQL_PASSWORD", "x")
	t.Setenv("EMPTY", "")
	bomb := "tags: [&a0 {mode: merge}"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf(", &a%d {<<: [%s]}", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	edit := func(old, replacement string) string { return strings.Replace(shop, old, replacement, 1) }
	for want, text := range map[string]string{
		"holds no pipeline":       "# nothing\n",
		"holds 2 pipelines":       shop + "---\n" + shop,
		"is not a mapping":        "- a list",
		"has no spec":             "name: shop",
		"has no tables":           shop[:strings.Index(shop, "    - dbo.*")],
		"sink has no warehouse":   edit("    warehouse: ./lake\n", ""),
		"warehouse is empty":      edit("./lake", "${env:EMPTY}"),
		"not valid YAML: line":    edit("  sink:", "\tsink:"),
		"appears twice":           shop + "Name: again",
		"starts with !":           edit("- dbo.*", "- !dbo.audit"),
		"unknown placeholder":     edit("{database}", "{db}"),
		"larger than 4 MiB":       shop + strings.Repeat("#", maxFileBytes),
		"over a million values":   bomb + "]\n" + edit("<<: *chunked", "<<: *a11"),
		"aliases expand":          edit("<<: *chunked", "<<: &self {<<: *self}"),
		"names no anchor":         edit("eu-west-1", "*hunter2"),
		`unknown key "address...`: edit("capture: cdc", "address:sqlserver://u:hunter2@h: x"),
	} {
		_, err := Load(Request{File: write(t, text)})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
		require.Equal(t, problem.Usage, problem.KindOf(err), want)
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, schema, table string
		matches                bool
	}{
		{"dbo.*", "DBO", "Orders", true},
		{"dbo.*", "dbo2", "Orders", false},
		{"*", "sales", "Orders", true},
		{"orders", "dbo", "Orders", true},
		{"orders", "sales", "Orders", false},
		{"dbo.Order?", "dbo", "Orders", true},
		{"dbo.Order", "dbo", "Orders", false},
		{"dbo.Order Details", "dbo", "Order Details", true},
		{"[a.b].[c]]d]", "a.b", "c]d", true},
		{`"dbo"."a""b"`, "dbo", `a"b`, true},
		{"dbo.[*]", "dbo", "Orders", false},
		{"dbo.a+(b)", "dbo", "a+(b)", true},
		{"dbo.ÜBUNG", "dbo", "übung", true},
	} {
		require.Equal(t, c.matches, pattern(t, c.pattern).Matches(c.schema, c.table), "%+v", c)
	}
	for _, bad := range []string{"", "!", "a.", ".a", "a.b.c.d", "*.b.c", "[a", "[]"} {
		_, err := ParsePattern(bad)
		require.Error(t, err, bad)
	}
}

func TestLakeNames(t *testing.T) {
	for name, want := range map[string]string{
		"OrderID": "orderid", "Order Details": "order_details", "a - b": "a_b", "a__b": "a__b", "../x": "_x", "Größe (cm)": "größe_cm_",
		"Gro\u0308ße": "größe", "ग्राहक": "ग्राहक",
	} {
		require.Equal(t, want, LakeName(name))
	}
}
