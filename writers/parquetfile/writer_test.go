package parquetfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

var everyType = []arrow.DataType{
	arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64,
	&arrow.Decimal128Type{Precision: 9}, &arrow.Decimal128Type{Precision: 18}, &arrow.Decimal128Type{Precision: 19}, &arrow.Decimal128Type{Precision: 38},
	arrow.FixedWidthTypes.Date32, arrow.FixedWidthTypes.Timestamp_us, arrow.BinaryTypes.String, arrow.BinaryTypes.Binary,
}

// cell is a value of any type. A float is kept as its bits, so that NaN equals itself and the zeros differ.
type cell struct {
	null    bool
	integer decimal128.Num
	float   uint64
	text    string
}

func integerCell(v int64) cell { return cell{integer: decimal128.FromI64(v)} }
func floatCell(v float64) cell { return cell{float: math.Float64bits(v)} }
func (c cell) isNaN() bool     { return math.IsNaN(math.Float64frombits(c.float)) }

// compare puts -0 below +0, as a reader may.
func (c cell) compare(other cell) int {
	return cmp.Or(c.integer.Cmp(other.integer), strings.Compare(c.text, other.text),
		cmp.Compare(math.Float64frombits(c.float), math.Float64frombits(other.float)), cmp.Compare(other.float>>63, c.float>>63))
}

func cellAt(column arrow.Array, row int) cell {
	if column.IsNull(row) {
		return cell{null: true}
	}
	switch a := column.(type) {
	case *array.Boolean:
		if a.Value(row) {
			return integerCell(1)
		}
		return integerCell(0)
	case *array.Int32, *array.Date32:
		return integerCell(int64(arrow.GetValues[int32](a.Data(), 1)[row]))
	case *array.Int64, *array.Timestamp:
		return integerCell(arrow.GetValues[int64](a.Data(), 1)[row])
	case *array.Float32:
		return floatCell(float64(a.Value(row)))
	case *array.Float64:
		return floatCell(a.Value(row))
	case *array.Decimal128:
		return cell{integer: a.Value(row)}
	case *array.String:
		return cell{text: a.Value(row)}
	}
	return cell{text: column.(*array.Binary).ValueString(row)}
}

func boundCell(physical parquet.Type, bound []byte) cell {
	switch physical {
	case parquet.Types.Boolean:
		return integerCell(int64(bound[0]))
	case parquet.Types.Int32:
		return integerCell(int64(int32(binary.LittleEndian.Uint32(bound))))
	case parquet.Types.Int64:
		return integerCell(int64(binary.LittleEndian.Uint64(bound)))
	case parquet.Types.Float:
		return floatCell(float64(math.Float32frombits(binary.LittleEndian.Uint32(bound))))
	case parquet.Types.Double:
		return cell{float: binary.LittleEndian.Uint64(bound)}
	case parquet.Types.FixedLenByteArray:
		wide := append(bytes.Repeat([]byte{byte(int8(bound[0]) >> 7)}, 16-len(bound)), bound...)
		return cell{integer: decimal128.New(int64(binary.BigEndian.Uint64(wide)), binary.BigEndian.Uint64(wide[8:]))}
	}
	return cell{text: string(bound)}
}

// appendValue appends the value that n stands for.
func appendValue(builder array.Builder, n uint64, withNaN bool) {
	mixed := n * 0x9E3779B97F4A7C15
	integer, float := int64(mixed)>>(n%4*20), float64(int32(mixed))/8
	if special := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN()}; n%1024 < 4 || n%1024 == 4 && withNaN {
		float = special[n%1024]
	}
	// These are empty, of either side of eight bytes, longer than a bound, and hard to round up.
	text := strings.Repeat([]string{"\x00", "é", "\U0010FFFF", "\uD7FF", "a"}[mixed>>32%5], int(n%9)) + fmt.Sprint(n / 9)[:min(n/9, 1)]
	if n%256 == 10 {
		text = strings.Repeat(text, 300)
	} else if n > 40 {
		text += fmt.Sprint(n)
	}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(n%2 == 1)
	case *array.Int32Builder:
		b.Append(int32(integer))
	case *array.Date32Builder:
		b.Append(arrow.Date32(integer))
	case *array.Int64Builder:
		b.Append(integer)
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(integer))
	case *array.Float32Builder:
		b.Append(float32(float))
	case *array.Float64Builder:
		b.Append(float)
	case *array.Decimal128Builder:
		b.Append(map[int32]decimal128.Num{
			9: decimal128.FromI64(integer % 1e9), 18: decimal128.FromI64(integer % 1e18), 19: decimal128.FromI64(integer), 38: decimal128.New(integer>>2, mixed),
		}[b.Type().(*arrow.Decimal128Type).Precision])
	case *array.StringBuilder:
		b.Append(text)
	case *array.BinaryBuilder:
		b.AppendString(strings.ReplaceAll(text, "é", "\xff"))
	}
}

// randomColumn returns a slice of an array, which has so many rows or a single one.
func randomColumn(random *rand.Rand, field arrow.Field, rows int, isAbsent func(row int) bool) arrow.Array {
	var (
		distinct, skipped = []uint64{1, 2, 40, 600, 1 << 40}[random.IntN(5)], random.IntN(20)
		first, withNaN    = random.Uint64N(3), random.IntN(3) == 0
		isNull            = []func(row int) bool{
			func(int) bool { return false }, func(int) bool { return false }, func(int) bool { return true },
			func(int) bool { return random.IntN(4) == 0 }, func(row int) bool { return row < 3*rows/4 },
		}[random.IntN(5)]
	)
	if isAbsent == nil && random.IntN(8) == 0 {
		rows = 1
	}
	b := array.NewBuilder(memory.DefaultAllocator, field.Type)
	for row := -skipped; row < rows+3; row++ {
		if field.Nullable && isNull(row) || isAbsent != nil && isAbsent(row) {
			b.AppendNull()
		} else {
			appendValue(b, first+random.Uint64N(distinct), withNaN)
		}
	}
	return array.NewSlice(b.NewArray(), int64(skipped), int64(skipped+rows))
}

func TestRandomColumnsAreReadBackWithinTheirBounds(t *testing.T) {
	// Each type is required, optional, and in a struct.
	var fields, members []arrow.Field
	for i, typ := range everyType {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("r", i), Type: typ}, arrow.Field{Name: fmt.Sprint("o", i), Type: typ, Nullable: true})
		members = append(members, arrow.Field{Name: fmt.Sprint("m", i), Type: typ, Nullable: true})
	}
	leaves := slices.Concat(fields, members)
	schema := arrow.NewSchema(append(fields, arrow.Field{Name: "s", Type: arrow.StructOf(members...), Nullable: true}), nil)
	isAbsent := func(row int) bool { return row%5 == 3 }

	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			format, err := NewFormat(schema)
			require.NoError(t, err)
			for i := range format.Columns {
				c := &format.Columns[i]
				c.Sought, c.Sorted, c.WholeBounds = random.IntN(3) > 0, random.IntN(4) == 0, random.IntN(8) == 0
			}
			var (
				out    bytes.Buffer
				w      = format.NewWriter(&out)
				groups []Group
			)
			for _, rows := range []int{1 + random.IntN(30), 100 + random.IntN(9000)} {
				g := Group{HasStruct: func(_ int, row int32) bool { return !isAbsent(int(row)) }}
				for i, field := range leaves {
					if i < len(fields) {
						g.Columns = append(g.Columns, randomColumn(random, field, rows, nil))
					} else {
						g.Columns = append(g.Columns, randomColumn(random, field, rows, isAbsent))
					}
				}
				for _, row := range random.Perm(rows)[rows/10:] {
					g.Rows = append(g.Rows, int32(row))
				}
				if seed%3 > 0 { // A run of NULLs then fills whole pages.
					slices.Sort(g.Rows)
				}
				require.NoError(t, w.Write(g))
				groups = append(groups, g)
			}
			r := reopen(t, w, &out)
			for n, g := range groups {
				columns := readGroup(t, r, n)
				parent := columns[len(fields)].(*array.Struct)
				for at, row := range g.Rows {
					if parent.IsNull(at) != isAbsent(int(row)) {
						t.Fatalf("row %d of group %d is wrong about its struct", at, n)
					}
				}
				columns = columns[:len(fields)]
				for i := range members {
					columns = append(columns, parent.Field(i))
				}
				for i, column := range columns {
					requireChunk(t, r, n, i, g, column)
				}
			}
		})
	}
}

func TestADictionaryOutgrowsItsTable(t *testing.T) {
	const rows, distinct = 70_000, 5_000
	random := rand.New(rand.NewPCG(1, 2))
	for _, typ := range []arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String} {
		b, g := array.NewBuilder(memory.DefaultAllocator, typ), Group{}
		for row := range int32(rows) {
			appendValue(b, random.Uint64N(distinct), false)
			g.Rows = append(g.Rows, row)
		}
		g.Columns = []arrow.Array{b.NewArray()}
		r := requireRoundTrip(t, g)
		pages, err := r.RowGroup(0).GetColumnPageReader(0)
		require.NoError(t, err)
		require.True(t, pages.Next())
		require.IsType(t, &file.DictionaryPage{}, pages.Page())
		values := map[cell]bool{}
		for row := range rows {
			values[cellAt(g.Columns[0], row)] = true
		}
		require.Len(t, values, int(pages.Page().NumValues()), "no value has two entries")
	}
}

func TestValuesThatShareAHashGetEntriesOfTheirOwn(t *testing.T) {
	text := byteValues{offsets: []int32{0, 8, 16, 24}, data: []byte("aaaaaaaabbbbbbbbaaaaaaaa")}
	d, indexes := dictionary{codes: [stepRows]uint64{hashedBit, hashedBit, hashedBit}}, make([]int32, 3)
	d.rehash(8)
	d.number([]int32{0, 1, 2}, indexes, text)
	require.Equal(t, []int32{0, 1, 0}, indexes)
}

func TestHugeValuesHaveShortBounds(t *testing.T) {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	b.AppendValues([]string{"b", strings.Repeat("é", 2<<20), strings.Repeat("a", 3<<20), "c"}, nil)
	r := requireRoundTrip(t, Group{Columns: []arrow.Array{b.NewArray()}, Rows: []int32{0, 1, 2, 3}})
	require.Less(t, r.MetaData().Size(), 2<<10)
	require.Less(t, r.MetaData().RowGroups[0].Columns[0].GetColumnIndexLength(), int32(4<<10))
}

func TestManyCoresDoNotEachKeepACompressor(t *testing.T) {
	const cores = 128
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, encoder, page := heap(), lazyEncoder(zstd.SpeedDefault)(), make([]byte, pageBytes)
	for range cores {
		encoder.EncodeAll(page, nil)
	}
	require.Less(t, heap()-before, int64(64<<20))
	runtime.KeepAlive(encoder)
}

func TestANullInARequiredColumnIsRefused(t *testing.T) {
	format, err := NewFormat(arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int32}}, nil))
	require.NoError(t, err)
	b := array.NewInt32Builder(memory.DefaultAllocator)
	b.AppendValues([]int32{1, 2}, []bool{true, false})
	columns, w := []arrow.Array{b.NewArray()}, format.NewWriter(io.Discard)
	require.NoError(t, w.Write(Group{Columns: columns, Rows: []int32{0}}), "the NULL is not among the rows")
	require.ErrorIs(t, w.Write(Group{Columns: columns, Rows: []int32{0, 1}}), ErrNull)
}

// requireRoundTrip takes a group of one required column.
func requireRoundTrip(t *testing.T, g Group) *file.Reader {
	format, err := NewFormat(arrow.NewSchema([]arrow.Field{{Name: "c", Type: g.Columns[0].DataType()}}, nil))
	require.NoError(t, err)
	var out bytes.Buffer
	w := format.NewWriter(&out)
	require.NoError(t, w.Write(g))
	r := reopen(t, w, &out)
	requireChunk(t, r, 0, 0, g, readGroup(t, r, 0)[0])
	return r
}

func reopen(t *testing.T, w *Writer, out *bytes.Buffer) *file.Reader {
	_, err := w.Close()
	require.NoError(t, err)
	require.EqualValues(t, out.Len(), w.Size())
	r, err := file.NewParquetReader(bytes.NewReader(out.Bytes()))
	require.NoError(t, err)
	return r
}

func readGroup(t *testing.T, r *file.Reader, group int) (columns []arrow.Array) {
	reader, err := pqarrow.NewFileReader(r, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	var leaves []int
	for leaf := range r.MetaData().NumColumns() {
		leaves = append(leaves, leaf)
	}
	table, err := reader.ReadRowGroups(t.Context(), leaves, []int{group})
	require.NoError(t, err)
	for i := range int(table.NumCols()) {
		require.Len(t, table.Column(i).Data().Chunks(), 1)
		columns = append(columns, table.Column(i).Data().Chunk(0))
	}
	return columns
}

// requireChunk holds one column of a row group, with its statistics and page indexes, to what was written.
func requireChunk(t *testing.T, r *file.Reader, group, leaf int, written Group, read arrow.Array) {
	column, source := r.MetaData().Schema.Column(leaf), written.Columns[leaf]
	name := fmt.Sprint("group ", group, ", column ", column.Path(), " of ", source.DataType())
	require.Equal(t, len(written.Rows), read.Len(), name)
	cells := make([]cell, read.Len())
	for at, row := range written.Rows {
		if cells[at] = cellAt(source, min(int(row), source.Len()-1)); cells[at] != cellAt(read, at) {
			require.Equal(t, cells[at], cellAt(read, at), "%s, row %d", name, at)
		}
	}
	hasNaN := slices.ContainsFunc(cells, cell.isNaN)
	requireBounds := func(cells []cell, nulls int64, hasBounds bool, lower, upper []byte) {
		values := slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return c.null })
		require.EqualValues(t, len(cells)-len(values), nulls, name)
		if require.Equal(t, len(values) > 0 && !hasNaN, hasBounds, name); !hasBounds {
			return
		}
		least, greatest := slices.MinFunc(values, cell.compare), slices.MaxFunc(values, cell.compare)
		low, high := boundCell(column.PhysicalType(), lower), boundCell(column.PhysicalType(), upper)
		switch column.PhysicalType() {
		case parquet.Types.ByteArray:
			require.True(t, strings.HasPrefix(least.text, low.text) && greatest.text <= high.text, name)
			require.True(t, source.DataType().ID() != arrow.STRING || utf8.Valid(lower) && utf8.Valid(upper), name)
			return
		case parquet.Types.Float, parquet.Types.Double: // Where one zero is a bound, both are within.
			if negativeZero := floatCell(math.Copysign(0, -1)); least == floatCell(0) {
				least = negativeZero
			} else if greatest == negativeZero {
				greatest = floatCell(0)
			}
		}
		require.Equal(t, []cell{least, greatest}, []cell{low, high}, name)
	}

	statistics := r.MetaData().RowGroups[group].Columns[leaf].MetaData.Statistics
	require.True(t, statistics.IsSetNullCount(), name)
	require.Equal(t, statistics.IsSetMinValue(), statistics.IsSetMaxValue(), name)
	require.True(t, r.MetaData().ColumnOrders[leaf].IsSetTYPE_ORDER(), "readers ignore bounds that have no order")
	requireBounds(cells, statistics.GetNullCount(), statistics.IsSetMinValue(), statistics.MinValue, statistics.MaxValue)

	indexes, err := r.GetPageIndexReader().RowGroup(group)
	require.NoError(t, err)
	offsets, err := indexes.GetOffsetIndex(leaf)
	require.NoError(t, err)
	bounds, err := indexes.GetColumnIndex(leaf)
	require.NoError(t, err)
	chunk := r.MetaData().RowGroups[group].Columns[leaf].MetaData
	require.Equal(t, !hasNaN && !chunk.IsSetDictionaryPageOffset(), bounds != nil, name)
	pages, at := offsets.GetPageLocations(), chunk.DataPageOffset
	for i, page := range pages {
		require.Equal(t, at, page.Offset, name)
		at += int64(page.CompressedPageSize)
		rows := cells[page.FirstRowIndex:]
		if i+1 < len(pages) {
			rows = cells[page.FirstRowIndex:pages[i+1].FirstRowIndex]
		}
		if bounds != nil {
			requireBounds(rows, bounds.GetNullCounts()[i], !bounds.GetNullPages()[i], bounds.GetMinValues()[i], bounds.GetMaxValues()[i])
		}
	}
	require.Equal(t, cmp.Or(chunk.GetDictionaryPageOffset(), chunk.DataPageOffset)+chunk.TotalCompressedSize, at, name)
}
