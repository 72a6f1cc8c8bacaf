package writers

import (
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sqlberg/sqlberg/writers/parquetfile"
)

// boundLength is the length in characters, or bytes, to which a long bound is cut.
const boundLength = 48

// addMetrics takes a file's counts and bounds from its footer, in which a column has both bounds or neither.
func addMetrics(b *iceberg.DataFileBuilder, fields []leaf, footer *format.FileMetaData) {
	sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lowers, uppers := map[int][]byte{}, map[int][]byte{}
	for i, field := range fields {
		var mins, maxes [][]byte
		for _, group := range footer.RowGroups {
			chunk := &group.Columns[i].MetaData
			sizes[field.ID] += chunk.TotalCompressedSize
			values[field.ID] += chunk.NumValues
			nulls[field.ID] += chunk.Statistics.NullCount
			if chunk.Statistics.NullCount < chunk.NumValues {
				lower, upper := chunkBounds(field.Type, parquet.Type(chunk.Type), chunk.Statistics.MinValue, chunk.Statistics.MaxValue)
				mins, maxes = append(mins, lower), append(maxes, upper)
			}
		}
		// The other row groups' bounds would not hold for one that has none, as with a NaN.
		if slices.ContainsFunc(mins, func(v []byte) bool { return v == nil }) {
			continue
		}
		if isFloating(field.Type) {
			nans[field.ID] = 0
		}
		if len(mins) == 0 {
			continue
		}
		compare := func(a, b []byte) int { return compareBounds(field.Type, a, b) }
		lowers[field.ID], uppers[field.ID] = shorten(field.NestedField, slices.MinFunc(mins, compare), slices.MaxFunc(maxes, compare))
	}

	splits := make([]int64, len(footer.RowGroups))
	for i, group := range footer.RowGroups {
		splits[i] = group.FileOffset
	}
	b.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).NaNValueCounts(nans).
		LowerBoundValues(lowers).UpperBoundValues(uppers).SplitOffsets(splits)
}

// shorten cuts long text and binary bounds.
func shorten(field iceberg.NestedField, lower, upper []byte) (_, _ []byte) {
	isText := field.Type.Equals(iceberg.PrimitiveTypes.String)
	// Whole paths are what ties a delete file to its data file.
	if field.ID == filePathField.ID || !isText && !field.Type.Equals(iceberg.PrimitiveTypes.Binary) {
		return lower, upper
	}
	return parquetfile.Shorten(lower, upper, boundLength, isText)
}
