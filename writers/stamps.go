package writers

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// stamped returns the columns of a data file: the batch's, then those of stampFields.
// Row i of the batch gets the i-th of the sequence numbers that it draws.
func (d *Delta) stamped(batch arrow.RecordBatch, seqBuffer *[]int64, op, lsn, committedAt arrow.Array) []arrow.Array {
	next := d.nextSeq.Add(batch.NumRows()) - batch.NumRows()
	seqs := resize(seqBuffer, int(batch.NumRows()))
	for i := range seqs {
		seqs[i] = next + int64(i)
	}
	return append(batch.Columns()[:batch.NumCols():batch.NumCols()], op, lsn, committedAt, oneInstant(d.syncedAt), intArray(seqs))
}

func intArray[T int32 | int64](values []T) arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(arrow.GetDataType[T](), len(values), buffers, nil, 0, 0))
}

// oneString and oneInstant return arrays of one value, which the file writer repeats for every row.
func oneString(s string) arrow.Array {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	b.Append(s)
	return b.NewArray()
}

func oneInstant(t time.Time) arrow.Array {
	b := newInstantBuilder()
	b.add(t)
	return b.NewArray()
}

type instantBuilder struct{ *array.TimestampBuilder }

func newInstantBuilder() instantBuilder {
	return instantBuilder{array.NewTimestampBuilder(memory.DefaultAllocator, arrow.FixedWidthTypes.Timestamp_us.(*arrow.TimestampType))}
}

// add takes the zero time for NULL.
func (b instantBuilder) add(t time.Time) {
	if t.IsZero() {
		b.AppendNull()
	} else {
		b.Append(arrow.Timestamp(t.UnixMicro()))
	}
}

// resize gives *buffer the length n, keeping its memory but not its contents.
func resize[T any](buffer *[]T, n int) []T {
	if cap(*buffer) < n {
		*buffer = make([]T, n, n+n/8)
	}
	*buffer = (*buffer)[:n]
	return *buffer
}
