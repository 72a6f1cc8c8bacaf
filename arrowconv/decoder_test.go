package arrowconv

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"
)

// The usual conversions are tested in source/rowtap, beside the driver's own.

func decode(t *testing.T, c Column, w Wire, value string) (text string) {
	d, err := NewDecoder([]Column{c})
	require.NoError(t, err)
	require.NoError(t, d.Bind([]Wire{w}))
	buf, err := hex.DecodeString(strings.ReplaceAll(value, " ", ""))
	require.NoError(t, err)
	require.NoError(t, d.Add(buf, [][]Cell{{{0, int32(len(buf))}}}))
	require.NoError(t, d.Flush(func(batch arrow.RecordBatch) error {
		text = batch.Column(0).ValueStr(0)
		return nil
	}))
	return text
}

func TestColumnsDoNotEachKeepTheirPeak(t *testing.T) {
	const columns, size = 10, 1 << 16
	d, err := NewDecoder(slices.Repeat([]Column{{Type: Type{Name: "varbinary", MaxBytes: -1}}}, columns))
	require.NoError(t, err)
	d.KeptBytes = 2 * size
	require.NoError(t, d.Bind(slices.Repeat([]Wire{{ID: WireVarBinary}}, columns)))
	value := bytes.Repeat([]byte{7}, size)
	for turn := range 2 * columns {
		cells := slices.Repeat([][]Cell{{{Len: -1}}}, columns)
		cells[turn%columns] = []Cell{{0, size}}
		require.NoError(t, d.Add(value, cells))
		require.NoError(t, d.Flush(func(batch arrow.RecordBatch) error {
			require.Equal(t, value, batch.Column(turn%columns).(*array.Binary).Value(0))
			return nil
		}))
		var kept int
		for _, b := range d.builders {
			kept += cap(b.(*bytesBuilder).data)
		}
		require.Equal(t, min(turn+1, 2)*size, kept)
	}
}

func TestDistinctColumnsKeepWhatOthersLose(t *testing.T) {
	greek, japanese, utf8 := Collation{0x08, 0x04, 0xD0}, Collation{0x11, 0x04, 0xD0}, Collation{0x09, 0x04, 0xD0, 0x24}
	for _, c := range []struct {
		typ                    Type
		wire                   Wire
		value, usual, distinct string
	}{
		{Type{Name: "datetime2", Scale: 7}, Wire{ID: WireDatetime2, Size: 8, Scale: 7}, "1300000000 3AF90A",
			"1970-01-01T00:00:00.000001", "1970-01-01 00:00:00.0000019"},
		{Type{Name: "datetime2", Scale: 6}, Wire{ID: WireDatetime2, Size: 8, Scale: 6}, "0100000000 3AF90A",
			"1970-01-01T00:00:00.000001", "1970-01-01T00:00:00.000001"},
		{Type{Name: "datetimeoffset", Scale: 7}, Wire{ID: WireDatetimeOffset, Size: 10, Scale: 7}, "0100000000 3AF90A 4A01",
			"1970-01-01T00:00:00Z", "1970-01-01 05:30:00.0000001 +05:30"},
		{Type{Name: "nvarchar"}, Wire{ID: WireNVarChar}, "3DD8 6100", "\uFFFDa", "\uFFFDD83Da"},
		{Type{Name: "nvarchar"}, Wire{ID: WireNVarChar}, "FDFF 4400380033004400 FDFF 6100", "\uFFFDD83D\uFFFDa", "\uFFFDFFFDD83D\uFFFDa"},
		{Type{Name: "varchar"}, Wire{ID: WireVarChar, Collation: utf8}, "EFBFBD 30304646", "\uFFFD00FF", "\uFFFDFFFD00FF"},
		// Code page 932 has two codes for each of these; Windows writes the first.
		{Type{Name: "varchar"}, Wire{ID: WireVarChar, Collation: japanese}, "81E0 8790 FBFC EEE0", "≒≒髙髙", "≒\uFFFD8790髙\uFFFDEEE0"},
		{Type{Name: "varchar"}, Wire{ID: WireVarChar, Collation: Collation{0x04, 0x04, 0xD0}}, "A451 A2CC", "十十", "十\uFFFDA2CC"},
		{Type{Name: "varchar"}, Wire{ID: WireVarChar, Collation: greek}, "D2 E1", "\uFFFDα", "\uFFFD00D2α"},
		{Type{Name: "varchar"}, Wire{ID: WireVarChar, Collation: japanese}, "F040 93", "\uE000\uFFFD", "\uE000\uFFFD0093"},
		{Type{Name: "varchar"}, Wire{ID: WireVarChar, Collation: utf8}, "C3A9 FF", "é\uFFFD", "é\uFFFD00FF"},
	} {
		require.Equal(t, c.usual, decode(t, Column{Type: c.typ}, c.wire, c.value))
		require.Equal(t, c.distinct, decode(t, Column{Type: c.typ, Distinct: true}, c.wire, c.value))
	}
}

func TestTheHolesOfCodePage1252AreControls(t *testing.T) {
	latin1 := Wire{ID: WireVarChar, Collation: Collation{0x09, 0x04, 0xD0, 0x00, 0x34}}
	require.Equal(t, "\u0081\u008d\u008f\u0090\u009d", decode(t, Column{Type: Type{Name: "varchar"}}, latin1, "818D8F909D"))
}

func TestAResultOfAnotherTypeIsRefused(t *testing.T) {
	for _, c := range []struct {
		typ  Type
		wire Wire
		want string
	}{
		{Type{Name: "int"}, Wire{ID: WireIntN, Size: 8}, "another type than int"},
		{Type{Name: "int"}, Wire{ID: WireVarBinary}, "another type than int"},
		{Type{Name: "decimal", Precision: 9, Scale: 2}, Wire{ID: WireDecimal, Precision: 9, Scale: 3}, "decimal(9,2)"},
		{Type{Name: "decimal", Precision: 9, Scale: 2}, Wire{ID: WireDecimal, Precision: 10, Scale: 2}, "decimal(9,2)"},
		{Type{Name: "smallmoney", Precision: 10, Scale: 4}, Wire{ID: WireMoneyN, Size: 8}, "smallmoney"},
		{Type{Name: "time", Scale: 3}, Wire{ID: WireTime, Size: 4, Scale: 4}, "time(3)"},
		{Type{Name: "varchar", MaxBytes: -1}, Wire{ID: WireVarChar, Collation: Collation{0x39, 0x04}}, "code page of collation 0x3904000000 is unknown"},
	} {
		d, err := NewDecoder([]Column{{Name: "c", Type: c.typ}})
		require.NoError(t, err)
		require.ErrorContains(t, d.Bind([]Wire{c.wire}), c.want)
	}
}

func TestUTF16AgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	edges := []uint16{0, 'a', 'a', 'a', 'z', 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xD800, 0xDBFF, 0xDC00, 0xDFFF, 0xE000, 0xFFFD, 0xFFFF}
	for range 20_000 {
		var (
			units []uint16
			wire  []byte
		)
		for choices := 1 + random.IntN(len(edges)); random.IntN(12) > 0; wire = le.AppendUint16(wire, units[len(units)-1]) {
			units = append(units, edges[random.IntN(choices)])
		}
		got, err := transcoder{}.appendUTF16([]byte("x"), wire)
		require.NoError(t, err)
		require.Equal(t, "x"+string(utf16.Decode(units)), string(got))
	}
}
