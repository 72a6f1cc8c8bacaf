package writers

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
)

func TestTheSorterMergesMoreThanFitsInMemory(t *testing.T) {
	const rows, batchRows = 3 * mergeRows / 2, 100_000
	text := func(n int64) string { return strconv.FormatUint(uint64(n)*0x9E3779B97F4A7C15, 36) }
	s := newSorter([]arrow.DataType{longType, stringType, arrow.FixedWidthTypes.Boolean}, []int{0}, nil)
	defer s.close()
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(rows)
	for len(shuffled) > 0 {
		var numbers []int64
		texts, flags := array.NewStringBuilder(memory.DefaultAllocator), array.NewBooleanBuilder(memory.DefaultAllocator)
		for _, n := range shuffled[:min(batchRows, len(shuffled))] {
			if numbers = append(numbers, int64(n)); n%7 == 0 {
				texts.AppendNull()
			} else {
				texts.Append(text(int64(n)))
			}
			flags.Append(n%3 == 0)
		}
		shuffled = shuffled[len(numbers):]
		columns, keys := []arrow.Array{intArray(numbers), texts.NewArray(), flags.NewArray()}, new(keySet)
		require.NoError(t, keys.fill(columns[:1], len(numbers)))
		keys.sort()
		require.NoError(t, s.add(columns, keys))
	}
	require.NotNil(t, s.spill.file)

	var next, parts int64
	require.NoError(t, s.drain(t.Context(), func(_ map[int]any, rows sortedRows) error {
		return rows(func(columns []arrow.Array, keys *keySet) error {
			parts++
			for _, k := range keys.keys {
				row := int(k.tag)
				if columns[0].(*array.Int64).Value(row) != next || columns[1].IsNull(row) != (next%7 == 0) ||
					next%7 != 0 && columns[1].(*array.String).Value(row) != text(next) || columns[2].(*array.Boolean).Value(row) != (next%3 == 0) {
					return fmt.Errorf("row %d is %s, %s, %s", next, columns[0].ValueStr(row), columns[1].ValueStr(row), columns[2].ValueStr(row))
				}
				next++
			}
			return nil
		})
	}))
	require.EqualValues(t, rows, next)
	require.EqualValues(t, 2, parts)
}

func TestColumnsThatAreLargeInTurnDoNotAllKeepTheirMemory(t *testing.T) {
	var (
		types        = slices.Repeat([]arrow.DataType{stringType}, 10)
		small, large = oneString(""), oneString(strings.Repeat("x", mergeBytes))
		rows         rowBuffer
	)
	for i := range types {
		columns := slices.Repeat([]arrow.Array{small}, len(types))
		columns[i] = large
		rows.reset(types)
		rows.gather(columns, []int32{0})
		require.LessOrEqual(t, rows.capacity(), 4*mergeBytes)
	}
}

// The buckets are the hashes in the Iceberg specification's Appendix B, without their sign bit.
func TestPartitionValues(t *testing.T) {
	const all = 1<<31 - 1
	timestamp, bucket := &arrow.TimestampType{Unit: arrow.Microsecond}, iceberg.BucketTransform{NumBuckets: all}
	for _, c := range []struct {
		typ       arrow.DataType
		transform iceberg.Transform
		value     string
		want      any
	}{
		{intType, bucket, "34", int32(2017239379)},
		{longType, bucket, "34", int32(2017239379)},
		{decimalType(9), bucket, "14.20", int32(-500754589 & all)},
		{arrow.FixedWidthTypes.Date32, bucket, "2017-11-16", int32(-653330422 & all)},
		{timestamp, bucket, "2017-11-16 22:31:08", int32(-2047944441 & all)},
		{stringType, bucket, "iceberg", int32(1210000089)},
		{arrow.BinaryTypes.Binary, bucket, "AAECAw==", int32(-188683207 & all)},
		{intType, iceberg.TruncateTransform{Width: 10}, "-1", int32(-10)},
		{stringType, iceberg.TruncateTransform{Width: 2}, "é😀z", "é😀"},
		{stringType, iceberg.IdentityTransform{}, "", ""},
		{stringType, iceberg.IdentityTransform{}, "(null)", nil},
		{timestamp, iceberg.YearTransform{}, "0001-01-01 00:00:00", int32(-1969)},
		{timestamp, iceberg.MonthTransform{}, "1969-12-31 23:59:59.999999", int32(-1)},
		{timestamp, iceberg.DayTransform{}, "1969-12-31 23:59:59.999999", -1},
		{timestamp, iceberg.DayTransform{}, "9999-12-31 23:59:59.999999", 2932896},
		{timestamp, iceberg.HourTransform{}, "1969-12-31 23:00:00.000001", int32(-1)},
		{timestamp, iceberg.HourTransform{}, "9999-12-31 23:59:59.999999", int32(2932897*24 - 1)},
		{arrow.FixedWidthTypes.Date32, iceberg.MonthTransform{}, "9999-12-31", int32(8029*12 + 11)},
	} {
		table := newTestTable(t, key1(intType), c.typ)
		table.partitionBy("v0", c.transform)
		added := table.load(table.batch([]string{"1", c.value}, []string{"2", c.value})).Added
		require.Len(t, added, 1)
		require.EqualValues(t, c.want, added[0].Partition()[1000], "%s of %s", c.transform, c.value)
	}
}

func TestOnlyOnePartitionValueMayBeADecimal(t *testing.T) {
	price := &arrow.Decimal128Type{Precision: 9, Scale: 2}
	beside := func(second iceberg.Transform) error {
		_, err := NewLayout(nil, Design{
			Mode: Merge, Columns: []Column{{Name: "a", Type: price}, {Name: "b", Type: price}},
			PartitionBy: []Partition{{"a", iceberg.IdentityTransform{}}, {"b", second}},
		})
		return err
	}
	require.ErrorAs(t, beside(iceberg.IdentityTransform{}), new(PartitionError))
	require.ErrorAs(t, beside(iceberg.TruncateTransform{Width: 10}), new(PartitionError))
	require.NoError(t, beside(iceberg.BucketTransform{NumBuckets: 10}))
}

func TestBatchesShareAFileInEachPartition(t *testing.T) {
	table := newTestTable(t, key1(intType), stringType)
	table.partitionBy("v0", iceberg.IdentityTransform{})
	var batches []arrow.RecordBatch
	for i := range 5 {
		batches = append(batches, table.batch([]string{fmt.Sprint(i), "a"}, []string{fmt.Sprint(10 + i), "(null)"}))
	}
	require.Len(t, table.load(batches...).Added, 2)

	added := table.commit(func(d *Delta) {
		table.apply(d, "UU", []string{"0", "b"}, []string{"1", "c"})
		table.apply(d, "UU", []string{"1", "b"}, []string{"2", "b"})
	}).Added
	require.Len(t, added, 2)
	require.Equal(t, map[int]any{1000: "a"}, added[0].Partition(), "the deletes are in their data file's partition")
	require.Equal(t, map[int]any{1000: "b"}, added[1].Partition())
	require.EqualValues(t, 3, added[1].Count())
}
