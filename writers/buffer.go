package writers

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sqlberg/sqlberg/budget"
	"github.com/sqlberg/sqlberg/reuse"
)

// noRow stands for NULL in a list of rows.
const noRow = -1

// columnBuffer collects values of one type from many arrays, and keeps its memory when it is reset.
type columnBuffer struct {
	typ arrow.DataType
	// width is a value's size, or 0 for text and binary, whose ends are in offsets.
	width int
	// absent has a byte for each row, which is 1 for NULL.
	absent  []byte
	nulls   int
	data    []byte
	offsets []int32
}

func (b *columnBuffer) reset(typ arrow.DataType) {
	*b = columnBuffer{typ: typ, absent: b.absent[:0], data: b.data[:0], offsets: append(b.offsets[:0], 0)}
	if fixed, ok := typ.(arrow.FixedWidthDataType); ok {
		b.width = fixed.Bytes()
	}
}

// gather appends some rows of a column. A column of one value is repeated.
func (b *columnBuffer) gather(column arrow.Array, rows []int32) {
	// A row is masked to 0 in a column of one value.
	mask, hasNulls := int32(-1), column.NullN() > 0
	if column.Len() == 1 {
		mask = 0
	}
	absent := reuse.Extend(&b.absent, len(rows))
	for i, row := range rows {
		if absent[i] = 0; row == noRow || hasNulls && column.IsNull(int(row&mask)) {
			absent[i] = 1
			b.nulls++
		}
	}
	switch out := reuse.Extend(&b.data, b.width*len(rows)); b.width {
	case 0:
		values, ends := bytesOf(column), reuse.Extend(&b.offsets, len(rows))
		for i, row := range rows {
			if absent[i] == 0 {
				value := values.at(row & mask)
				copy(reuse.Extend(&b.data, len(value)), value)
			}
			ends[i] = int32(len(b.data))
		}
	case 1:
		for i, row := range rows {
			if out[i] = 0; absent[i] == 0 && column.(*array.Boolean).Value(int(row&mask)) {
				out[i] = 1
			}
		}
	case 4:
		gatherFixed[int32](out, column, rows, mask)
	case 8:
		gatherFixed[int64](out, column, rows, mask)
	default:
		gatherFixed[decimal128.Num](out, column, rows, mask)
	}
}

func gatherFixed[T int32 | int64 | decimal128.Num](bytes []byte, column arrow.Array, rows []int32, mask int32) {
	out, values := arrow.GetData[T](bytes), arrow.GetValues[T](column.Data(), 1)
	for i, row := range rows {
		out[i] = values[max(row, 0)&mask]
	}
}

// array returns the values, which are valid until the buffer is changed.
func (b *columnBuffer) array() arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(b.data)}
	if b.nulls > 0 {
		buffers[0] = packBits(b.absent, 0)
	}
	switch b.width {
	case 0:
		buffers = slices.Insert(buffers, 1, memory.NewBufferBytes(arrow.GetBytes(b.offsets)))
	case 1:
		buffers[1] = packBits(b.data, 1)
	}
	return array.MakeFromData(array.NewData(b.typ, len(b.absent), buffers, nil, b.nulls, 0))
}

// packBits returns a bitmap of the bytes that have the given value.
func packBits(flags []byte, set byte) *memory.Buffer {
	bits := make([]byte, bitutil.BytesForBits(int64(len(flags))))
	for i, flag := range flags {
		bits[i>>3] |= (flag ^ set ^ 1) << (i & 7)
	}
	return memory.NewBufferBytes(bits)
}

// take returns some rows of a column as a new array.
func take(column arrow.Array, rows []int32) arrow.Array {
	var b columnBuffer
	b.reset(column.DataType())
	b.gather(column, rows)
	return b.array()
}

func takeAll(columns []arrow.Array, rows []int32) []arrow.Array {
	taken := make([]arrow.Array, len(columns))
	for i, column := range columns {
		taken[i] = take(column, rows)
	}
	return taken
}

// rowBuffer is a columnBuffer for each column of some rows.
type rowBuffer []columnBuffer

// reset gives up the memory once it is more than a merge needs, as when one column after another has had large values.
func (r *rowBuffer) reset(types []arrow.DataType) {
	if len(*r) != len(types) || r.capacity() > 3*budget.Scale(mergeBytes) {
		*r = make(rowBuffer, len(types))
	}
	for i, typ := range types {
		(*r)[i].reset(typ)
	}
}

func (r rowBuffer) capacity() (bytes int) {
	for i := range r {
		bytes += cap(r[i].data)
	}
	return bytes
}

func (r rowBuffer) gather(columns []arrow.Array, rows []int32) {
	for i := range r {
		r[i].gather(columns[i], rows)
	}
}

func (r rowBuffer) arrays() []arrow.Array {
	arrays := make([]arrow.Array, len(r))
	for i := range r {
		arrays[i] = r[i].array()
	}
	return arrays
}

// encode appends the rows in a form that only decode, in the same process, reads.
func (r rowBuffer) encode(dst []byte) []byte {
	for _, b := range r {
		if dst = binary.LittleEndian.AppendUint32(dst, uint32(b.nulls)); b.nulls > 0 {
			dst = append(dst, b.absent...)
		}
		dst = append(append(dst, arrow.GetBytes(b.offsets[1:])...), b.data...)
	}
	return dst
}

// decode appends so many encoded rows.
func (r rowBuffer) decode(src []byte, rows int) {
	for i := range r {
		b, nulls := &r[i], int(binary.LittleEndian.Uint32(src))
		src, b.nulls = src[4:], b.nulls+nulls
		if absent := reuse.Extend(&b.absent, rows); nulls > 0 {
			src = src[copy(absent, src):]
		} else {
			clear(absent)
		}
		size := b.width * rows
		if b.width == 0 {
			ends := reuse.Extend(&b.offsets, rows)
			src = src[copy(arrow.GetBytes(ends), src):]
			size = int(ends[rows-1])
			for n := range ends {
				ends[n] += int32(len(b.data))
			}
		}
		src = src[copy(reuse.Extend(&b.data, size), src):]
	}
}
