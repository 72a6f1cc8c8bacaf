package sqlsim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryTypeIsStoredAndSentAtItsEdges(t *testing.T) {
	c := start(t, "CREATE TYPE phone FROM varchar(12)")
	for i, tc := range []struct{ typ, literal, want string }{
		{"bit", "1", "true"},
		{"tinyint", "255", "255"},
		{"smallint", "-32768", "-32768"},
		{"int", "-2147483648", "-2147483648"},
		{"bigint", "-9223372036854775808", "-9223372036854775808"},
		{"real", "0.5", "0.5"},
		{"float", "-1.7976931348623157E308", "-1.7976931348623157e+308"},
		{"decimal(38,0)", "-99999999999999999999999999999999999999", "-99999999999999999999999999999999999999"},
		{"numeric(38,38)", ".00000000000000000000000000000000000001", "0.00000000000000000000000000000000000001"},
		{"decimal(5,2)", "'1.005'", "1.01"},
		{"money", "-922337203685477.5808", "-922337203685477.5808"},
		{"smallmoney", "$214748.3647", "214748.3647"},
		{"date", "'0001-01-01'", "0001-01-01T00:00:00Z"},
		{"time", "'23:59:59.9999999'", "0001-01-01T23:59:59.9999999Z"},
		{"time(2)", "'01:02:03.456'", "0001-01-01T01:02:03.46Z"},
		{"datetime2", "'9999-12-31T23:59:59.9999999'", "9999-12-31T23:59:59.9999999Z"},
		{"datetime2(0)", "'2020-12-31 23:59:59.5'", "2021-01-01T00:00:00Z"},
		{"datetimeoffset(4)", "'2020-01-01 00:00:00.1234 +14:00'", "2020-01-01T00:00:00.1234+14:00"},
		{"datetime", "'1753-01-01 00:00:00.005'", "1753-01-01T00:00:00.007Z"},
		{"datetime", "'9999-12-31 23:59:59.998'", "9999-12-31T23:59:59.997Z"},
		{"datetime", "'2021/1/2'", "2021-01-02T00:00:00Z"},
		{"smalldatetime", "'2079-06-06 23:58:30'", "2079-06-06T23:59:00Z"},
		{"char(3)", "'é'", "é  "},
		{"varchar(3)", "''", ""},
		{"nchar(3)", "N'😀'", "😀 "},
		{"nvarchar(3)", "NCHAR(0xD83D)", "\uFFFD"},
		{"binary(3)", "0x01", "0x010000"},
		{"varbinary(3)", "0x", "0x"},
		{"varchar(max)", "REPLICATE(CAST('ab' AS varchar(max)), 5000)", strings.Repeat("ab", 5000)},
		{"nvarchar(max)", "REPLICATE(CAST(N'ж' AS nvarchar(max)), 70000)", strings.Repeat("ж", 70000)},
		{"varbinary(max)", "0x", "0x"},
		{"text", "'é'", "é"},
		{"ntext", "N'ж'", "ж"},
		{"image", "0xFF00", "0xFF00"},
		{"uniqueidentifier", "'00112233-4455-6677-8899-aabbccddeeff'", "0x33221100554477668899AABBCCDDEEFF"},
		{"xml", "N'<a b=\"1\">ж</a>'", `<a b="1">ж</a>`},
		{"hierarchyid", "'/2/1/'", "0x6AC0"},
		{"hierarchyid", "'/'", "0x"},
		{"geometry", "geometry::Point(1, 2, 4326)", "0xE6100000010C000000000000F03F0000000000000040"},
		{"geography", "'POINT(1 2)'", "0xE6100000010C0000000000000040000000000000F03F"},
		{"sql_variant", "CAST(7 AS tinyint)", "7"},
		{"sql_variant", "CAST(1 AS bit)", "true"},
		{"sql_variant", "N'ж'", "ж"},
		{"sql_variant", "'é'", "é"},
		{"sql_variant", "CAST('2020-01-02 03:04:05.6 -01:30' AS datetimeoffset(1))", "2020-01-02T03:04:05.6-01:30"},
		{"json", `'{"a": [1, 2]}'`, `{"a":[1,2]}`},
		{"vector(2)", "'[1, -0.25]'", "[1.0000000e+000,-2.5000000e-001]"},
		{"sysname", "'x'", "x"},
		{"phone", "'555'", "555"},
	} {
		c.exec(fmt.Sprintf("CREATE TABLE t%d (a %s NOT NULL, b %[2]s NULL, c %[2]s NULL); INSERT t%[1]d VALUES (%[3]s, %[3]s, NULL)", i, tc.typ, tc.literal))
		assert.Equal(t, tc.want+"|"+tc.want+"|NULL", c.show(fmt.Sprintf("SELECT * FROM t%d", i)), tc.typ)
	}
}

func TestCodePages(t *testing.T) {
	c := start(t, "")
	for i, tc := range []struct{ collation, text, stored string }{
		{"SQL_Latin1_General_CP437_CI_AS", "╬", "0xCE"},
		{"SQL_Latin1_General_CP850_CI_AS", "ø", "0x9B"},
		{"Latin1_General_BIN2", "€", "0x80"},
		{"Latin1_General_100_CI_AS_SC_UTF8", "😀", "0xF09F9880"},
		{"Polish_CI_AS", "ł", "0xB3"},
		{"Cyrillic_General_CI_AS", "ж", "0xE6"},
		{"Greek_CI_AS", "λ", "0xEB"},
		{"Turkish_CI_AS", "ğ", "0xF0"},
		{"Hebrew_CI_AS", "א", "0xE0"},
		{"Arabic_CI_AS", "ب", "0xC8"},
		{"Lithuanian_CI_AS", "ų", "0xF8"},
		{"Vietnamese_CI_AS", "đ", "0xF0"},
		{"Thai_CI_AS", "ก", "0xA1"},
		{"Japanese_CI_AS", "あ", "0x82A0"},
		{"Chinese_PRC_CI_AS", "中", "0xD6D0"},
		{"Korean_Wansung_CI_AS", "가", "0xB0A1"},
		{"Chinese_Taiwan_Stroke_CI_AS", "中", "0xA4A4"},
	} {
		c.exec(fmt.Sprintf("CREATE TABLE t%d (a varchar(8) COLLATE %s); INSERT t%[1]d VALUES (N'%[3]s')", i, tc.collation, tc.text))
		assert.Equal(t, tc.text+"|"+tc.stored, c.show(fmt.Sprintf("SELECT a, CAST(a AS varbinary) FROM t%d", i)), tc.collation)
	}
}

func TestConversions(t *testing.T) {
	start(t, "CREATE TABLE t (s varchar(2), n tinyint)").expect(`
		SELECT CAST(N'жā' AS varchar), CAST('abc' AS char(2)), CAST(123 AS varchar(2)), CAST(2.7 AS int) => ?a|ab|*|2
		SELECT CAST(CAST(0x3DD8 AS nvarchar) AS varbinary), CAST(258 AS binary(3)), CAST(0x0102 AS int) => 0x3DD8|0x000102|258
		SELECT CONVERT(varchar, 0x0A, 1), CONVERT(varbinary, '0a', 2), CAST(1e10 AS varchar), CAST($1.239 AS varchar) => 0x0A|0x0A|1e+010|1.24
		SELECT CONVERT(varchar, CAST('2020-01-02 03:04:05.007' AS datetime), 126), CAST(CAST('20200102' AS datetime) AS varchar) => 2020-01-02T03:04:05.007|Jan  2 2020 12:00AM
		SELECT CONVERT(varchar(40), CAST('2020-01-01 01:00 +02:00' AS datetimeoffset(0)), 127) => 2019-12-31T23:00:00Z
		SELECT CAST(CAST('2020-01-01 00:00:00.007' AS datetime) AS datetime2) => 2020-01-01T00:00:00.0066667Z
		SELECT 1.0 / 3, 7 / 2, -7 % 3, 1.5 * 2.25, $1 / 3, 2 + '3', 0x01 + 0x02 => 0.333333|3|-1|3.375|0.3333|5|0x0102
		SELECT CAST('/1/-2.5/5200/' AS hierarchyid).ToString(), hierarchyid::Parse('/1/'), CAST(hierarchyid::GetRoot() AS nvarchar) => /1/-2.5/5200/|0x58|/
		SELECT geometry::STGeomFromText('POINT(1 2 3)', 5).STAsBinary(), geography::Point(2, 1, 4326).STAsText(), geometry::Parse('POINT EMPTY').STSrid => 0x0101000000000000000000F03F0000000000000040|POINT (1 2)|0
		SELECT geometry::Parse('GEOMETRYCOLLECTION(MULTIPOINT(1 2,3 4),POINT EMPTY,POLYGON((0 0,0 9,9 9,0 0),(1 2,1 3,2 3,1 2)))').STAsText() => GEOMETRYCOLLECTION (MULTIPOINT ((1 2), (3 4)), POINT EMPTY, POLYGON ((0 0, 0 9, 9 9, 0 0), (1 2, 1 3, 2 3, 1 2)))
		SELECT SQL_VARIANT_PROPERTY(1.50, 'BaseType'), CAST(CAST(1.50 AS sql_variant) AS varchar), TRY_CAST('x' AS int) => numeric|1.50|NULL
		SELECT CAST('x' AS int) => error 245
		SELECT CAST(1000 AS decimal(3,0)) => error 8115
		SELECT 2147483647 + 1 => error 8115
		SELECT 1 / 0 => error 8134
		SELECT CAST('2020-01-01 00:00:00.0001' AS datetime) => error 241
		SELECT CAST('1752-12-31' AS datetime) => error 242
		SELECT CAST(GETDATE() AS uniqueidentifier) => error 529
		INSERT t (s) VALUES ('abc') => error 8152
		INSERT t (s) VALUES ('ab  ') =>
		INSERT t (n) VALUES (256) => error 8115`)
}

func TestComparison(t *testing.T) {
	start(t, "CREATE TABLE t (a varchar(9) COLLATE Latin1_General_CS_AS, b varchar(9), x xml)").expect(`
		SELECT IIF('abc' = 'ABC  ', 1, 0), IIF('e' = 'é', 1, 0), IIF('a' = 'A' COLLATE Latin1_General_CS_AS, 1, 0), IIF(0x01 = 0x0100, 1, 0) => 1|0|0|1
		SELECT s FROM (VALUES ('b'), ('É'), ('_'), ('A'), ('1'), ('f')) v(s) ORDER BY s => _; 1; A; b; É; f
		SELECT s FROM (VALUES ('b'), ('_'), ('A')) v(s) ORDER BY s COLLATE Latin1_General_BIN2 => A; _; b
		SELECT IIF('a-c' < 'ab', 1, 0), IIF(N'a-c' < N'ab', 1, 0) => 1|0
		SELECT IIF(CAST('FF000000-0000-0000-0000-000000000000' AS uniqueidentifier) < '00000000-0000-0000-0000-000000000001', 1, 0) => 1
		SELECT IIF(CAST('2020-01-01 00:00:00.007' AS datetime) = CAST('2020-01-01 00:00:00.007' AS datetime2), 1, 0) => 0
		SELECT n FROM (VALUES (10.5), (-2), (0), (-10.25), (NULL), (.3)) v(n) ORDER BY n => NULL; -10.25; -2.00; 0.00; 0.30; 10.50
		SELECT 1 FROM t WHERE a = b => error 468
		SELECT x FROM t ORDER BY x => error 306`)
}

func TestTypedParameters(t *testing.T) {
	c := start(t, "")
	at := time.Date(2020, 1, 2, 3, 4, 5, 7e6, time.FixedZone("", 3600))
	long := strings.Repeat("ж", 9000)
	assert.Equal(t, "-5|1.5|true|ж|0x0102|NULL|2020-01-02T03:04:05.007+01:00|2020-01-02T03:04:05.007Z|abc|9000",
		c.show("SELECT @p1, @p2, @p3, @p4, @p5, @p6, @p7, @p8, @p9, LEN(@p10)",
			-5, 1.5, true, "ж", []byte{1, 2}, nil, at, mssql.DateTime1(at), mssql.VarChar("abc"), long))
}

func TestLoad(t *testing.T) {
	c := start(t, "CREATE TABLE t (id int PRIMARY KEY, price decimal(9,2), day date, ok bit, twice AS id * 2)")
	load := func(rows ...[]any) error {
		return c.server.Load("shop", "dbo.t", func(yield func([]any) bool) {
			for i := 0; i < len(rows) && yield(rows[i]); i++ {
			}
		})
	}
	require.NoError(t, load([]any{int64(2), "12.34", time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), true}, []any{int64(1), 0.5, "2021-03-04", nil}))
	require.ErrorContains(t, load([]any{int64(3), nil, nil, nil}, []any{int64(1), nil, nil, nil}), "2627")
	c.expect("SELECT * FROM t => 1|0.50|2021-03-04T00:00:00Z|NULL|2; 2|12.34|2020-01-02T00:00:00Z|true|4")
}
