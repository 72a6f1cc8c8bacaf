package writers

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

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

// byteValues is the values of a string or binary array.
type byteValues struct {
	offsets []int32
	data    []byte
}

func bytesOf(a arrow.Array) byteValues {
	values := byteValues{offsets: arrow.GetOffsets[int32](a.Data(), 1)}
	if buffer := a.Data().Buffers()[2]; buffer != nil {
		values.data = buffer.Bytes()
	}
	return values
}

func (v byteValues) at(row int32) []byte { return v.data[v.offsets[row]:v.offsets[row+1]] }
