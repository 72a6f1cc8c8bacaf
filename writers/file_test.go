package writers

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
)

func TestFootersHoldOnlyWhatSparkReads(t *testing.T) {
	table := newTestTable(t, key1(intType),
		arrow.FixedWidthTypes.Boolean, longType, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64,
		decimalType(9), decimalType(18), decimalType(19), decimalType(38),
		arrow.FixedWidthTypes.Date32, arrow.FixedWidthTypes.Timestamp_us, stringType, stringType, arrow.BinaryTypes.Binary)
	var rows [][]string
	for i := range 3000 {
		n, few := fmt.Sprint(i), fmt.Sprint(i%3)
		rows = append(rows, []string{n, fmt.Sprint(i%2 == 0), n, few, n, few, n, few, n, "2026-01-02", "2026-01-02 03:04:05Z", n, few, "(null)"})
	}
	table.load(table.batch(rows...))
	table.commit(func(d *Delta) { table.apply(d, "UD", rows[5], rows[6]) })
	require.Len(t, table.files, 3)

	used := map[parquet.Encoding]bool{}
	for _, f := range table.files {
		r := table.parquet(f)
		for column := range r.MetaData().NumColumns() {
			require.Positive(t, r.MetaData().Schema.Column(column).SchemaNode().FieldID())
			chunk, err := r.MetaData().RowGroup(0).ColumnChunk(column)
			require.NoError(t, err)
			// RLE is listed for the levels; the pages below show that no value uses it.
			require.Subset(t, []parquet.Encoding{parquet.Encodings.Plain, parquet.Encodings.RLEDict, parquet.Encodings.RLE}, chunk.Encodings())

			pages, err := r.RowGroup(0).GetColumnPageReader(column)
			require.NoError(t, err)
			for pages.Next() {
				if _, isDictionary := pages.Page().(*file.DictionaryPage); !isDictionary {
					require.IsType(t, &file.DataPageV1{}, pages.Page())
					used[parquet.Encoding(pages.Page().Encoding())] = true
				}
			}
			require.NoError(t, pages.Err())
		}
	}
	require.Equal(t, map[parquet.Encoding]bool{parquet.Encodings.Plain: true, parquet.Encodings.RLEDict: true}, used)

	schema := table.parquet(table.files[0]).MetaData().Schema
	var decimals []string
	for column := 5; column <= 8; column++ {
		decimals = append(decimals, fmt.Sprint(schema.Column(column).PhysicalType(), " ", max(schema.Column(column).TypeLength(), 0)))
	}
	require.Equal(t, []string{"INT32 0", "INT64 0", "FIXED_LEN_BYTE_ARRAY 9", "FIXED_LEN_BYTE_ARRAY 16"}, decimals)
}

func TestBounds(t *testing.T) {
	const none = "(none)"
	repeat := strings.Repeat
	binary := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for name, c := range map[string]struct {
		typ          arrow.DataType
		groups       [][]string
		lower, upper string
	}{
		"int":          {intType, [][]string{{"3", "256"}, {"-2", "(null)"}}, "\xfe\xff\xff\xff", "\x00\x01\x00\x00"},
		"boolean":      {arrow.FixedWidthTypes.Boolean, [][]string{{"true", "true"}, {"false", "false"}}, "\x00", "\x01"},
		"float":        {arrow.PrimitiveTypes.Float32, [][]string{{"-1", "1"}, {"-2", "0.5"}}, "\x00\x00\x00\xc0", "\x00\x00\x80\x3f"},
		"zero":         {arrow.PrimitiveTypes.Float32, [][]string{{"0", "0"}}, "\x00\x00\x00\x80", "\x00\x00\x00\x00"},
		"decimal":      {decimalType(9), [][]string{{"1.28", "0"}, {"-1.29", "0"}}, "\xff\x7f", "\x00\x80"},
		"wide decimal": {decimalType(38), [][]string{{"-0.01", "1.27"}, {"-1.28", "0"}}, "\x80", "\x7f"},
		"all null":     {stringType, [][]string{{"(null)", "(null)"}}, none, none},
		"null group":   {stringType, [][]string{{"(null)", "(null)"}, {"a", "b"}}, "a", "b"},
		"empty text":   {stringType, [][]string{{"", "z"}, {"b", "c"}}, "", "z"},
		"only empty":   {stringType, [][]string{{"", ""}}, "", ""},
		"long text":    {stringType, [][]string{{repeat("a", 99), repeat("é", 99)}}, repeat("a", 48), repeat("é", 47) + "ê"},
		"highest text": {stringType, [][]string{{"a", "b" + repeat("\U0010FFFF", 99)}}, "a", "c"},
		"surrogates":   {stringType, [][]string{{"a", "b" + repeat("\uD7FF", 99)}}, "a", "c"},
		"highest byte": {arrow.BinaryTypes.Binary, [][]string{{binary("a"), binary(repeat("\xff", 99))}}, "a", repeat("\xff", 99)},
		"huge text":    {stringType, [][]string{{"a", "b"}, {"m", repeat("z", 5000)}}, "a", repeat("z", 47) + "{"},
	} {
		t.Run(name, func(t *testing.T) {
			table := newTestTable(t, key1(intType), c.typ)
			var batches []arrow.RecordBatch
			for g, group := range c.groups {
				batches = append(batches, table.batch([]string{fmt.Sprint(2 * g), group[0]}, []string{fmt.Sprint(2*g + 1), group[1]}))
			}
			files := table.load(batches...).Added
			require.Len(t, files, 1)
			require.Len(t, files[0].SplitOffsets(), len(c.groups))
			require.EqualValues(t, strings.Count(fmt.Sprint(c.groups), "(null)"), files[0].NullValueCounts()[2])

			bound := func(bounds map[int][]byte) string {
				if b, ok := bounds[2]; ok {
					return string(b)
				}
				return none
			}
			require.Equal(t, c.lower, bound(files[0].LowerBoundValues()))
			require.Equal(t, c.upper, bound(files[0].UpperBoundValues()))

			// A footer with one bound and not the other makes some readers skip its rows.
			for _, group := range table.parquet(files[0]).MetaData().RowGroups {
				s := group.Columns[1].MetaData.Statistics
				require.Equal(t, s.GetNullCount() < 2, s.MinValue != nil)
				require.Equal(t, s.GetNullCount() < 2, s.MaxValue != nil)
				require.LessOrEqual(t, len(s.MaxValue), 1024)
			}
		})
	}
}

func TestAValueWithNoShortUpperBoundStaysOutOfTheMetadata(t *testing.T) {
	const size = 1 << 20
	blank := func(n int) string { return strings.Repeat("\xff", n) + strings.Repeat("\x01", size-n) }
	for name, c := range map[string]struct {
		typ          arrow.DataType
		value, upper string
	}{
		"a few FF bytes": {arrow.BinaryTypes.Binary, blank(8), blank(8)[:47] + "\x02"},
		"many FF bytes":  {arrow.BinaryTypes.Binary, blank(100), blank(100)[:255] + "\x02"},
		"only FF bytes":  {arrow.BinaryTypes.Binary, blank(size), ""},
		"highest text":   {stringType, strings.Repeat("\U0010FFFF", size/4), ""},
	} {
		// The same value many times over gets a dictionary.
		for _, copies := range []int{1, 12} {
			table := newTestTable(t, key1(intType), c.typ)
			text := func(s string) string {
				if c.typ == stringType {
					return s
				}
				return base64.StdEncoding.EncodeToString([]byte(s))
			}
			var rows [][]string
			for i := range copies {
				rows = append(rows, []string{fmt.Sprint(1 + i), text(c.value)})
			}
			f := table.load(table.batch([]string{"0", text("a")}), table.batch(rows...)).Added[0]
			require.Less(t, f.FileSizeBytes(), int64(16<<10), name)
			require.True(t, table.fileRows(f)[copies][1] == text(c.value), name)

			_, hasLower := f.LowerBoundValues()[2]
			upper, hasUpper := f.UpperBoundValues()[2]
			require.Equal(t, []any{c.upper != "", c.upper != "", c.upper}, []any{hasLower, hasUpper, string(upper)}, name)
			s := table.parquet(f).MetaData().RowGroups[1].Columns[1].MetaData.Statistics
			require.Equal(t, []bool{hasUpper, hasUpper}, []bool{s.IsSetMinValue(), s.IsSetMaxValue()}, name)
		}
	}
}

// A query for NaN skips a file that is said to have none.
func TestOnlyAFileWithoutNaNSaysSo(t *testing.T) {
	double := arrow.PrimitiveTypes.Float64
	table := newTestTable(t, key1(intType), double, double, double)
	loaded := table.load(table.batch([]string{"1", "1", "1", "(null)"}), table.batch([]string{"2", "2", "NaN", "(null)"})).Added[0]
	table.commit(func(d *Delta) { table.apply(d, "I", []string{"3", "3", "3", "(null)"}) })
	for _, f := range []iceberg.DataFile{loaded, table.rewrite().outputs[0]} {
		require.Equal(t, map[int]int64{2: 0, 4: 0}, f.NaNValueCounts())
		require.Contains(t, f.UpperBoundValues(), 2)
		require.NotContains(t, f.UpperBoundValues(), 3)
	}
}

// Engines skip row groups by the footer's statistics, which must count a first page whose least value is empty.
func TestAPageWithAnEmptyStringCountsInTheFooter(t *testing.T) {
	table := newTestTable(t, key1(intType), stringType)
	rows := [][]string{{"0", ""}, {"1", "zebra"}}
	for i := 2; i < 40_000; i++ {
		rows = append(rows, []string{fmt.Sprint(i), fmt.Sprint("m", i)})
	}
	f := table.load(table.batch(rows...)).Added[0]
	statistics := table.parquet(f).MetaData().RowGroups[0].Columns[1].MetaData.Statistics
	require.Equal(t, []byte{}, statistics.MinValue)
	require.Equal(t, "zebra", string(statistics.MaxValue))
}

func TestADictionaryOfOneEmptyString(t *testing.T) {
	table := newTestTable(t, key1(intType), stringType)
	var rows [][]string
	for i := range 24 {
		rows = append(rows, []string{fmt.Sprint(i), ""})
	}
	f := table.load(table.batch(rows...)).Added[0]
	require.Equal(t, []string{"23", ""}, table.fileRows(f)[23][:2])
	require.Subset(t, f.UpperBoundValues(), map[int][]byte{2: {}})
}

func TestDictionaryPagesKeepTheirValuesAndStatistics(t *testing.T) {
	table := newTestTable(t, key1(intType), intType, decimalType(12), stringType, stringType)
	const pageRows = 64 << 10
	var rows [][]string
	for i := range pageRows + 100 {
		n := i%700 - 5
		row := []string{fmt.Sprint(i), fmt.Sprint(n), fmt.Sprint(n), strings.Repeat("\x00", i%3) + strings.Repeat("é", i%5), fmt.Sprint("a long text ", n)}
		switch {
		case i >= pageRows: // The second page has one value, or none.
			row[1], row[2], row[3], row[4] = "(null)", "1000", "(null)", "z"
		case i%1000 == 999:
			row[1], row[4] = "(null)", "(null)"
		}
		rows = append(rows, row)
	}
	batch := table.batch(rows...)
	f := table.load(batch).Added[0]
	want := texts(batch)
	for i, row := range table.fileRows(f) {
		if !slices.Equal(want[i], row[:5]) {
			require.Equal(t, want[i], row[:5])
		}
	}
	require.Equal(t, []int64{165, 0, 100, 65}, []int64{f.NullValueCounts()[2], f.NullValueCounts()[3], f.NullValueCounts()[4], f.NullValueCounts()[5]})
	require.Subset(t, f.LowerBoundValues(), map[int][]byte{2: {0xFB, 0xFF, 0xFF, 0xFF}, 3: {0xFE, 0x0C}, 4: {}, 5: []byte("a long text -1")})
	require.Subset(t, f.UpperBoundValues(), map[int][]byte{2: {0xB6, 2, 0, 0}, 3: {0x01, 0x86, 0xA0}, 4: []byte("éééé"), 5: []byte("z")})

	r := table.parquet(f)
	for column := 1; column <= 4; column++ {
		require.True(t, r.MetaData().RowGroups[0].Columns[column].MetaData.IsSetDictionaryPageOffset())
	}
}
