package writers

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/sqlberg/sqlberg/budget"
)

// At most so many rows of a file, and about so many bytes, are decoded at a time.
const readRows, readBytes = 16 << 10, 8 << 20

// readParts fetches several parts at a time, and decodes them in order.
func (r *columnReader) readParts(parts []groupPart, use useRows) error {
	starts := []int64{0}
	for group, meta := range r.MetaData().RowGroups {
		starts = append(starts, starts[group]+meta.NumRows)
	}
	size := func(p groupPart) int64 { return lengthOf(p.spans()) }
	for _, some := range pack(parts, int64(budget.Scale(readBytes)), size) {
		var spans []span
		for _, part := range some {
			if size(part) <= 2*readBytes { // A larger one would be held twice.
				spans = append(spans, part.spans()...)
			}
		}
		if err := r.in.fetch(spans); err != nil {
			return err
		}
		for _, part := range some {
			if err := r.readPart(part, func(row int64, columns []arrow.Array) error { return use(starts[part.group]+row, columns) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// memoryFor estimates the most that readParts holds at a time.
func (r *columnReader) memoryFor(parts []groupPart) int64 {
	decoded, fetched := int64(0), int64(budget.Scale(readBytes))
	for _, part := range parts {
		fetched = max(fetched, lengthOf(part.spans()))
		for leaf, column := range part.columns {
			chunk := r.MetaData().RowGroups[part.group].Columns[leaf].MetaData
			decoded += lengthOf(column.spans) * (1 + chunk.TotalUncompressedSize/max(chunk.TotalCompressedSize, 1))
		}
	}
	return 2 * min(decoded, fetched)
}

// readPart shows the library each column as if it had only the part's pages, which costs far less than its seeking.
func (r *columnReader) readPart(part groupPart, use useRows) error {
	var (
		meta, size = r.MetaData().RowGroups[part.group], int64(1)
		readers    = make([]*pqarrow.ColumnReader, len(r.leaves))
	)
	for i, leaf := range r.leaves {
		if leaf < 0 {
			continue
		}
		chunk, spans := meta.Columns[leaf].MetaData, part.columns[leaf].spans
		r.in.spliced, chunk.TotalCompressedSize, size = map[int64][]span{spans[0].offset: spans}, lengthOf(spans), size+chunk.TotalUncompressedSize
		field := r.MetaData().Schema.Root().FieldIndexByField(r.MetaData().Schema.ColumnRoot(leaf))
		reader, err := r.arrow.GetFieldReader(context.Background(), field, map[int]bool{leaf: true}, []int{part.group})
		if r.in.spliced = nil; err != nil {
			return err
		}
		defer reader.Release()
		readers[i] = reader
	}
	step, columns, taken := min(readRows, 1+int64(budget.Scale(readBytes))*meta.NumRows/size), make([]arrow.Array, len(readers)), make([]int64, len(readers))
	for _, rows := range part.ranges {
		for at := rows.start; at < rows.end; at += step {
			for i, reader := range readers {
				// One column's page may start before another's.
				var skipped int64
				if reader != nil && at == rows.start {
					skipped = part.columns[r.leaves[i]].before(at) - taken[i]
				}
				n := skipped + min(step, rows.end-at)
				column, err := nextValues(reader, r.fields[i], n)
				if err != nil {
					return err
				}
				if columns[i], taken[i] = column, taken[i]+n; skipped > 0 {
					columns[i] = array.NewSlice(column, skipped, n)
				}
			}
			if err := use(at, columns); err != nil {
				return err
			}
		}
	}
	return nil
}

// nextValues reads so many values, in the type that the field has now. Without a reader they are NULL.
func nextValues(reader *pqarrow.ColumnReader, field leaf, n int64) (arrow.Array, error) {
	if reader == nil {
		return array.MakeArrayOfNull(memory.DefaultAllocator, field.arrow, int(n)), nil
	}
	chunks, err := reader.NextBatch(n)
	if err != nil {
		return nil, err
	}
	if len(chunks.Chunks()) != 1 || int64(chunks.Len()) != n {
		return nil, fmt.Errorf("a column gave %d rows instead of %d", chunks.Len(), n)
	}
	column := chunks.Chunk(0)
	if parent, ok := column.(*array.Struct); ok {
		column = parent.Field(0)
	}
	switch have, want := column.DataType(), field.arrow.ID(); {
	case have.ID() == arrow.INT32 && want == arrow.INT64, have.ID() == arrow.FLOAT32 && want == arrow.FLOAT64:
		return compute.CastToType(context.Background(), column, field.arrow)
	case have.ID() != want, want == arrow.TIMESTAMP && have.(*arrow.TimestampType).Unit != arrow.Microsecond:
		return nil, fmt.Errorf("its column %s is of type %s", field.path, have)
	}
	return column, nil
}
