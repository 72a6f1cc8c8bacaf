package rowtap

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/arrowconv"
)

// wireCase is a column as [MS-TDS] spells it, and what each of its values means.
type wireCase struct {
	typ      arrowconv.Type
	typeInfo string
	values   []wireValue
}

type wireValue struct {
	bytes string
	means any
}

func named(name string) arrowconv.Type { return arrowconv.Type{Name: name} }
func scaled(name string, precision, scale int) arrowconv.Type {
	return arrowconv.Type{Name: name, Precision: precision, Scale: scale}
}

const (
	latin1      = "0904D00034"
	tableName   = "02 0300 640062006F00 0100 7400" // dbo.t
	textPointed = "10 000102030405060708090A0B0C0D0E0F 0000000000000000"
	nullChunked = "FFFFFFFFFFFFFFFF"
	unknownSize = "FEFFFFFFFFFFFFFF"
)

var wireCases = []wireCase{
	{named("bit"), "32", []wireValue{{"01", true}, {"00", false}}},
	{named("bit"), "68 01", []wireValue{{"01 01", true}, {"00", nil}, {"01 00", false}}},
	{named("tinyint"), "30", []wireValue{{"FF", int64(255)}}},
	{named("tinyint"), "26 01", []wireValue{{"01 80", int64(128)}, {"00", nil}}},
	{named("smallint"), "34", []wireValue{{"0080", int64(-32768)}}},
	{named("smallint"), "26 02", []wireValue{{"02 FF7F", int64(32767)}, {"00", nil}}},
	{named("int"), "38", []wireValue{{"00000080", int64(math.MinInt32)}}},
	{named("int"), "26 04", []wireValue{{"04 FFFFFF7F", int64(math.MaxInt32)}, {"00", nil}}},
	{named("bigint"), "7F", []wireValue{{"0000000000000080", int64(math.MinInt64)}}},
	{named("bigint"), "26 08", []wireValue{{"08 FFFFFFFFFFFFFF7F", int64(math.MaxInt64)}, {"00", nil}}},
	{named("real"), "3B", []wireValue{{"FFFF7F7F", float64(math.MaxFloat32)}}},
	{named("real"), "6D 04", []wireValue{{"04 0000C0BF", -1.5}, {"00", nil}}},
	{named("float"), "3E", []wireValue{{"FFFFFFFFFFFFEFFF", -math.MaxFloat64}}},
	{named("float"), "6D 08", []wireValue{{"08 9A9999999999B93F", 0.1}, {"00", nil}}},
	{scaled("decimal", 9, 2), "6A 05 09 02", []wireValue{{"05 00 FFC99A3B", "-9999999.99"}, {"05 01 05000000", "0.05"}, {"00", nil}}},
	{scaled("numeric", 19, 0), "6C 09 13 00", []wireValue{{"09 01 FFFFE7890423C78A", "9999999999999999999"}}},
	{scaled("decimal", 28, 28), "6A 0D 1C 1C", []wireValue{{"0D 00 FFFFFF0F6102253E5ECE4F20", "-0." + strings.Repeat("9", 28)}}},
	{scaled("decimal", 38, 0), "6A 11 26 00", []wireValue{
		{"11 00 FFFFFFFF3F228A097AC4865AA84C3B4B", "-" + strings.Repeat("9", 38)}, {"05 01 07000000", "7"}, {"00", nil},
	}},
	{scaled("money", 19, 4), "3C", []wireValue{{"00000080 00000000", "-922337203685477.5808"}}},
	{scaled("money", 19, 4), "6E 08", []wireValue{{"08 FFFFFF7F FFFFFFFF", "922337203685477.5807"}, {"08 FFFFFFFF FFFFFFFF", "-0.0001"}, {"00", nil}}},
	{scaled("smallmoney", 10, 4), "7A", []wireValue{{"00000080", "-214748.3648"}}},
	{scaled("smallmoney", 10, 4), "6E 04", []wireValue{{"04 10270000", "1.0000"}, {"00", nil}}},
	{named("date"), "28", []wireValue{{"03 000000", "0001-01-01"}, {"03 DAB937", "9999-12-31"}, {"00", nil}}},
	{scaled("time", 0, 0), "29 00", []wireValue{{"03 7F5101", "23:59:59"}, {"00", nil}}},
	{scaled("time", 0, 3), "29 03", []wireValue{{"04 01000000", "00:00:00.001"}}},
	{scaled("time", 0, 7), "29 07", []wireValue{{"05 FFBF692AC9", "23:59:59.9999999"}}},
	{scaled("datetime2", 0, 2), "2A 02", []wireValue{{"06 010000 000000", "0001-01-01 00:00:00.01"}, {"00", nil}}},
	{scaled("datetime2", 0, 7), "2A 07", []wireValue{
		{"08 FFBF692AC9 DAB937", "9999-12-31 23:59:59.999999"}, {"08 FFBF692AC9 39F90A", "1969-12-31 23:59:59.999999"},
	}},
	{scaled("datetimeoffset", 0, 0), "2B 00", []wireValue{{"08 100E00 3AF90A 4803", "1970-01-01 01:00:00"}, {"00", nil}}},
	{scaled("datetimeoffset", 0, 7), "2B 07", []wireValue{{"0A 1300000000 3AF90A B8FC", "1970-01-01 00:00:00.000001"}}},
	{named("datetime"), "3D", []wireValue{{"462EFFFF 01000000", "1753-01-01 00:00:00.003"}, {"00000000 02000000", "1900-01-01 00:00:00.007"}}},
	{named("datetime"), "6F 08", []wireValue{{"08 7F242D00 FF818B01", "9999-12-31 23:59:59.997"}, {"00", nil}}},
	{named("smalldatetime"), "3A", []wireValue{{"FFFF 9F05", "2079-06-06 23:59:00"}}},
	{named("smalldatetime"), "6F 04", []wireValue{{"04 0000 0000", "1900-01-01 00:00:00"}, {"00", nil}}},
	{named("uniqueidentifier"), "24 10", []wireValue{{"10 33221100 5544 7766 8899 AABBCCDDEEFF", "00112233-4455-6677-8899-aabbccddeeff"}, {"00", nil}}},
	{named("char"), "AF 0400" + latin1, []wireValue{{"0400 80E92020", "€é  "}, {"FFFF", nil}}},
	{named("varchar"), "A7 1000" + latin1, []wireValue{{"0000", ""}, {"FFFF", nil}, {"0A00 616263646566676869E9", "abcdefghié"}}},
	{named("varchar"), "A7 1000 1904D00000", []wireValue{{"0300 CCE8F0", "Мир"}}},
	{named("varchar"), "A7 1000 1104D00000", []wireValue{{"0500 93FA967BB1", "日本ｱ"}}},
	{named("varchar"), "A7 1000 0904D0002A", []wireValue{{"0200 829C", "é£"}}},
	{named("varchar"), "A7 FFFF" + latin1, []wireValue{
		{"0300000000000000 01000000 61 02000000 62E9 00000000", "abé"}, {nullChunked, nil},
		{"0000000000000000 00000000", ""}, {unknownSize + "01000000 7A 00000000", "z"},
	}},
	{named("nchar"), "EF 0400" + latin1, []wireValue{{"0400 AC202000", "€ "}, {"FFFF", nil}}},
	{named("nvarchar"), "E7 2000" + latin1, []wireValue{
		{"0000", ""}, {"0E00 61006200630064006500 3DD800DE", "abcde😀"}, {"0600 3DD8 6100 00DE", "\uFFFDa\uFFFD"}, {"0200 3DD8", "\uFFFD"},
	}},
	// The chunks part in the middle of a character.
	{named("nvarchar"), "E7 FFFF" + latin1, []wireValue{{unknownSize + "01000000 3D 02000000 D800 01000000 DE 00000000", "😀"}, {nullChunked, nil}}},
	{named("xml"), "F1 00", []wireValue{{unknownSize + "08000000 3C0061002F003E00 00000000", "<a/>"}, {nullChunked, nil}}},
	{named("xml"), "F1 01 01 6400 01 6F00 0100 6300", []wireValue{{unknownSize + "02000000 7800 00000000", "x"}}},
	{named("text"), "23 FFFFFF7F" + latin1 + tableName, []wireValue{{textPointed + "02000000 E961", "éa"}, {"00", nil}, {textPointed + "00000000", ""}}},
	{named("ntext"), "63 FEFFFF7F" + latin1 + tableName, []wireValue{{textPointed + "02000000 AC20", "€"}, {"00", nil}}},
	{named("image"), "22 FFFFFF7F" + tableName, []wireValue{{textPointed + "02000000 00FF", "00ff"}, {"00", nil}}},
	{named("binary"), "AD 0200", []wireValue{{"0200 FF00", "ff00"}, {"FFFF", nil}}},
	{named("timestamp"), "AD 0800", []wireValue{{"0800 00000000000007D1", "00000000000007d1"}}},
	{named("varbinary"), "A5 0800", []wireValue{{"0000", ""}, {"0100 D1", "d1"}}},
	{named("geometry"), "A5 FFFF", []wireValue{{"0200000000000000 02000000 0101 00000000", "0101"}, {nullChunked, nil}}},
	{named("sql_variant"), "62 491F0000", []wireValue{
		{"00000000", nil},
		{"03000000 32 00 01", "1"},
		{"03000000 30 00 FF", "255"},
		{"04000000 34 00 FEFF", "-2"},
		{"06000000 38 00 2A000000", "42"},
		{"0A000000 7F 00 FFFFFFFFFFFFFFFF", "-1"},
		{"06000000 3B 00 0000C0BF", "-1.5"},
		{"0A000000 3E 00 9A9999999999B93F", "0.1"},
		{"09000000 6A 02 0502 00 39300000", "-123.45"},
		{"0A000000 3C 00 00000000 10270000", "1.0000"},
		{"06000000 7A 00 FFFFFFFF", "-0.0001"},
		{"0B000000 A7 07" + latin1 + "0A00 61E9", "aé"},
		{"0B000000 E7 07" + latin1 + "0A00 AC20", "€"},
	}},
}

// driverValue puts what go-mssqldb decoded into the form of wireValue.means.
func driverValue(t *testing.T, typ arrowconv.Type, v any) any {
	switch v := v.(type) {
	case time.Time:
		switch typ.Name {
		case "date":
			return v.Format(time.DateOnly)
		case "time":
			return v.Format(strings.TrimSuffix("15:04:05."+strings.Repeat("0", typ.Scale), "."))
		}
		return v.UTC().Format(instantLayout)
	case []byte:
		switch typ.Name {
		case "decimal", "numeric", "money", "smallmoney", "sql_variant":
			return string(v)
		case "uniqueidentifier":
			var guid mssql.UniqueIdentifier
			require.NoError(t, guid.Scan(v))
			return strings.ToLower(guid.String())
		}
		return hex.EncodeToString(v)
	case bool:
		if typ.Name == "sql_variant" {
			return map[bool]string{true: "1", false: "0"}[v]
		}
	case int64, float64:
		if typ.Name == "sql_variant" {
			return fmt.Sprint(v)
		}
	}
	return v
}

func (s *replayServer) driverRows(t *testing.T, types []arrowconv.Type, reply []byte) (all [][]any) {
	s.replies <- reply
	rows, err := s.QueryContext(t.Context(), "query")
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		row, fields := make([]any, len(types)), make([]any, len(types))
		for i := range row {
			fields[i] = &row[i]
		}
		require.NoError(t, rows.Scan(fields...))
		for i := range row {
			row[i] = driverValue(t, types[i], row[i])
		}
		all = append(all, row)
	}
	require.NoError(t, rows.Err())
	return all
}

// result encodes cases side by side, repeating the shorter ones' values. Every row comes as ROW and as NBCROW.
func result(cases ...wireCase) (types []arrowconv.Type, payload []byte, rows [][]any) {
	text, count := fmt.Sprintf("81 %02X00", len(cases)), 0
	for _, c := range cases {
		text += "00000000 0900" + c.typeInfo + "01 6300"
		types, count = append(types, c.typ), max(count, len(c.values))
	}
	text += "A9 0200 0100" // ORDER
	for n := range count {
		row, nulls, plain, compressed := make([]any, len(cases)), make([]byte, (len(cases)+7)/8), "", ""
		for i, c := range cases {
			v := c.values[n%len(c.values)]
			if row[i], plain = v.means, plain+v.bytes; v.means == nil {
				nulls[i/8] |= 1 << (i % 8)
			} else {
				compressed += v.bytes
			}
		}
		text, rows = text+"D1"+plain+"D2"+hex.EncodeToString(nulls)+compressed, append(rows, row, row)
	}
	return types, unhex(text + done(tokenDoneInProc, doneMore|doneCount, uint64(len(rows))) + "79 00000000" + done(tokenDoneProc, 0, 0)), rows
}

// readNarrowly decodes as soon as each packet arrives, so that a packet's end is also the buffer's.
func readNarrowly(framed []byte, sink Sink) error {
	r := &reply{in: newMessage(bytes.NewReader(framed), 1), sink: sink}
	if err := r.read(); err != nil {
		return err
	}
	return r.complete()
}

func TestEachTypeEqualsTheDriverAtEveryPacketSplit(t *testing.T) {
	server := newReplayServer(t)
	for i, c := range wireCases {
		t.Run(c.typ.Name+"_"+strconv.Itoa(i), func(t *testing.T) {
			types, payload, want := result(c)
			sink := collect(t, types...)
			for split := 1; split < len(payload); split++ {
				framed := cut(payload, split)
				require.Equal(t, want, server.driverRows(t, types, framed), "driver, split at %d", split)

				server.replies <- framed
				require.NoError(t, Query(t.Context(), server.DB, sink, "query"))
				require.Equal(t, want, sink.rows, "tap, split at %d", split)

				require.NoError(t, readNarrowly(framed, sink))
				require.Equal(t, want, sink.rows, "narrow window, split at %d", split)
			}
		})
	}
	require.Equal(t, 1, server.dials, "the tap must leave the connection fit for the driver")
}

func TestAllTypesInOneRowAtEveryPacketSplit(t *testing.T) {
	types, payload, want := result(wireCases...)
	require.Equal(t, want, newReplayServer(t).driverRows(t, types, packets(payload)))

	sink := collect(t, types...)
	var everywhere []int
	for split := 1; split < len(payload); split++ {
		everywhere = append(everywhere, split)
		if split < len(payload)/8 || split%7 == 0 { // The metadata and the first rows whole, then a sample.
			require.NoError(t, readNarrowly(cut(payload, split), sink))
			require.True(t, equalRows(want, sink.rows), "split at %d", split)
		}
	}
	require.NoError(t, readNarrowly(cut(payload, everywhere...), sink))
	require.Equal(t, want, sink.rows, "one byte to a packet")
}

func equalRows(a, b [][]any) bool { return slices.EqualFunc(a, b, slices.Equal) }

// The driver loses a sql_variant's base type, so these have literal values only.
func TestVariantsOfTimesAndBytes(t *testing.T) {
	types, payload, want := result(wireCase{named("sql_variant"), "62 491F0000", []wireValue{
		{"05000000 28 00 DAB937", "9999-12-31"},
		{"07000000 29 01 03 01000000", "00:00:00.001"},
		{"0A000000 3D 00 00000000 02000000", "1900-01-01 00:00:00.007"},
		{"06000000 3A 00 FFFF 9F05", "2079-06-06 23:59:00"},
		{"0B000000 2A 01 07 FFBF692AC9 DAB937", "9999-12-31 23:59:59.9999999"},
		{"0B000000 2B 01 00 100E00 3AF90A 2EFF", "1969-12-31 21:30:00 -03:30"},
		{"12000000 24 00 33221100554477668899AABBCCDDEEFF", "00112233-4455-6677-8899-aabbccddeeff"},
		{"06000000 A5 02 0800 00FF", "0x00FF"},
		{"04000000 A5 02 0800", "0x"},
		{"09000000 A7 07" + latin1 + "0A00", ""},
	}})
	sink := collect(t, types...)
	require.NoError(t, readNarrowly(packets(payload), sink))
	require.Equal(t, want, sink.rows)
}

// The driver has Microsoft's own tables, so every character that it defines must agree.
func TestCodePagesEqualTheDriver(t *testing.T) {
	server := newReplayServer(t)
	for collation, doubleByte := range map[string]bool{
		"0904D00020": false, "0904D0002A": false, "1E04D00000": false, "1504D00000": false, "1904D00000": false,
		latin1: false, "0804D00000": false, "1F04D00000": false, "0D04D00000": false, "0104D00000": false,
		"2504D00000": false, "2A04D00000": false,
		"1104D00000": true, "0408D00000": true, "1204D00000": true, "0404D00000": true,
	} {
		var codes []string
		for code := 0; code < 0xFFFF; code++ {
			if code <= 0xFF {
				codes = append(codes, fmt.Sprintf("0100 %02X", code))
			} else if doubleByte && code > 0x8000 {
				codes = append(codes, fmt.Sprintf("0200 %04X", code))
			}
		}
		types := []arrowconv.Type{named("varchar")}
		framed := packets(unhex("81 0100 00000000 0900 A7 0200" + collation + "00 D1" + strings.Join(codes, "D1") +
			done(tokenDone, doneCount, uint64(len(codes)))))
		sink := collect(t, types...)
		require.NoError(t, readNarrowly(framed, sink))
		var differences []string
		for i, row := range server.driverRows(t, types, framed) {
			if text := row[0].(string); !strings.Contains(text, "\uFFFD") && text != sink.rows[i][0] {
				differences = append(differences, fmt.Sprintf("%s: driver %+q, tap %+q", codes[i][5:], text, sink.rows[i][0]))
			}
		}
		require.Empty(t, differences, "collation %s", collation)
	}
}
