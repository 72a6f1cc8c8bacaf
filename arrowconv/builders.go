package arrowconv

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sqlberg/sqlberg/reuse"
)

// maxColumnBytes is what the 32-bit offsets of an Arrow array can address.
const maxColumnBytes = math.MaxInt32

// A builder fills the buffers of one Arrow array. Unlike Arrow's own builders it
// takes many values at a call and keeps its memory from batch to batch.
type builder interface {
	// bind prepares for values of a wire type that carries the column's type.
	bind(w Wire) error
	// add appends the values that cells locate in buf, as rows at and up.
	add(at int, buf []byte, cells []Cell, nulls *validity) error
	// buffers returns the array's buffers after the validity bitmap.
	buffers(rows int) []*memory.Buffer
	size(rows int) int
	// grow makes room for so many times the rows that it has.
	grow(rows, times int)
}

func newBuilder(c Column) builder {
	switch to := c.ArrowType(); {
	case c.Mask == maskNull:
		c.Mask = ""
		return &nullBuilder{builder: newBuilder(c)}
	case arrow.IsBaseBinary(to.ID()):
		return &bytesBuilder{appenderFor: c.appender, offsets: []int32{0}}
	case !arrow.TypeEqual(to, c.ownType()):
		return c.overrideBuilder(to)
	}
	switch families[c.Type.Name] {
	case bit:
		return &bitBuilder{fixedBuilder: fixedBuilder[byte]{decode: func(b []byte) byte { return b[0] }}}
	case integer:
		return &fixedBuilder[int32]{decode: decodeInt}
	case bigint:
		return &fixedBuilder[int64]{decode: decodeBigint}
	case float32bit:
		return &fixedBuilder[float32]{decode: decodeReal}
	case float64bit:
		return &fixedBuilder[float64]{decode: decodeFloat}
	case numeric:
		return &fixedBuilder[decimal128.Num]{decode: decodeDecimal}
	case money:
		return &fixedBuilder[decimal128.Num]{decode: decodeMoney}
	case date:
		return &fixedBuilder[int32]{decode: decodeDate}
	}
	return &fixedBuilder[int64]{decode: c.instantDecoder()}
}

// appender returns the conversion of a column whose lake form is a string or binary.
func (c Column) appender(w Wire) (appendFunc, error) {
	if c.Mask == maskRedact {
		return appendRedacted, nil
	}
	if w.family() == bytestring && (c.As != "string" || c.Mask != "") {
		return c.hashed(appendBytes), nil
	}
	appendText, err := formatter(w, c.Distinct)
	return c.hashed(appendText), err
}

// validity is an Arrow validity bitmap.
type validity struct {
	bits  []byte
	nulls int
}

// extend marks the rows up to the given count as present.
func (v *validity) extend(rows int) {
	for len(v.bits)*8 < rows {
		v.bits = append(v.bits, 0xFF)
	}
}

func (v *validity) setNull(row int) {
	bitutil.ClearBit(v.bits, row)
	v.nulls++
}

// lengthCheck knows the lengths that a column's values may have.
type lengthCheck struct{ least, greatest int32 }

func (l *lengthCheck) bind(w Wire) error {
	least, greatest := w.lengths()
	l.least, l.greatest = int32(least), int32(greatest)
	return nil
}

func (l lengthCheck) allows(c Cell) bool { return l.least <= c.Len && c.Len <= l.greatest }

func errBadLength(c Cell) error {
	return fmt.Errorf("a value of %d bytes does not fit the column's type", c.Len)
}

type fixedBuilder[T arrow.FixedWidthType] struct {
	lengthCheck
	decode func([]byte) T
	values []T
}

func (b *fixedBuilder[T]) add(at int, buf []byte, cells []Cell, nulls *validity) error {
	b.values = reuse.Reserve(b.values[:at], len(cells))[:at+len(cells)]
	out := b.values[at:]
	for i, c := range cells {
		switch {
		case b.allows(c):
			out[i] = b.decode(buf[c.Start : c.Start+c.Len])
		case c.Len < 0:
			out[i] = *new(T)
			nulls.setNull(at + i)
		default:
			return errBadLength(c)
		}
	}
	return nil
}

func (b *fixedBuilder[T]) buffers(rows int) []*memory.Buffer {
	return []*memory.Buffer{memory.NewBufferBytes(arrow.GetBytes(b.values[:rows]))}
}

func (b *fixedBuilder[T]) size(rows int) int { return len(arrow.GetBytes(b.values[:rows])) }

func (b *fixedBuilder[T]) grow(rows, times int) { b.values = slices.Grow(b.values, rows*(times-1)) }

// bitBuilder gathers a byte a row and packs them when the batch is taken.
type bitBuilder struct{ fixedBuilder[byte] }

func (b *bitBuilder) buffers(rows int) []*memory.Buffer {
	packed := make([]byte, bitutil.BytesForBits(int64(rows)))
	for i, v := range b.values[:rows] {
		bitutil.SetBitTo(packed, i, v != 0)
	}
	return []*memory.Buffer{memory.NewBufferBytes(packed)}
}

type bytesBuilder struct {
	lengthCheck
	appenderFor func(Wire) (appendFunc, error)
	appendValue appendFunc
	offsets     []int32
	data        []byte
}

func (b *bytesBuilder) bind(w Wire) (err error) {
	if b.appendValue, err = b.appenderFor(w); err != nil {
		return err
	}
	return b.lengthCheck.bind(w)
}

func (b *bytesBuilder) add(at int, buf []byte, cells []Cell, nulls *validity) (err error) {
	b.offsets = reuse.Reserve(b.offsets[:at+1], len(cells))[:at+1+len(cells)]
	ends, data := b.offsets[at+1:], b.data[:b.offsets[at]]
	for i, c := range cells {
		switch {
		case b.allows(c):
			if data, err = b.appendValue(reuse.Reserve(data, int(c.Len)), buf[c.Start:c.Start+c.Len]); err != nil {
				return err
			}
		case c.Len < 0:
			nulls.setNull(at + i)
		default:
			return errBadLength(c)
		}
		ends[i] = int32(len(data))
	}
	if len(data) > maxColumnBytes {
		return fmt.Errorf("a value is over %d bytes once converted", maxColumnBytes)
	}
	b.data = data
	return nil
}

func (b *bytesBuilder) buffers(rows int) []*memory.Buffer {
	return []*memory.Buffer{
		memory.NewBufferBytes(arrow.GetBytes(b.offsets[:rows+1])),
		memory.NewBufferBytes(b.data[:b.offsets[rows]]),
	}
}

func (b *bytesBuilder) size(rows int) int { return 4*rows + int(b.offsets[rows]) }

func (b *bytesBuilder) grow(rows, times int) {
	b.offsets, b.data = slices.Grow(b.offsets, rows*(times-1)), slices.Grow(b.data, len(b.data)*(times-1))
}
