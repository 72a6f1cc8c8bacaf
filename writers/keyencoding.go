package writers

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// A ValueEncoder appends one row's value as bytes that sort as Iceberg sorts the
// values, and of which none is a prefix of another. A value is encoded alike
// before and after its type is widened.
type ValueEncoder func(dst []byte, row int) []byte

const signBit = 1 << 63

// EncoderFor returns the encoder of a column's values. NULL has no encoding.
func EncoderFor(column arrow.Array) (ValueEncoder, error) {
	switch a := column.(type) {
	case *array.Boolean:
		return func(dst []byte, row int) []byte {
			if a.Value(row) {
				return append(dst, 1)
			}
			return append(dst, 0)
		}, nil
	case *array.Int32, *array.Date32:
		values := arrow.GetValues[int32](a.Data(), 1)
		return func(dst []byte, row int) []byte { return encodeInt(dst, int64(values[row])) }, nil
	case *array.Int64, *array.Timestamp:
		if t, ok := a.DataType().(*arrow.TimestampType); ok && t.Unit != arrow.Microsecond {
			break
		}
		values := arrow.GetValues[int64](a.Data(), 1)
		return func(dst []byte, row int) []byte { return encodeInt(dst, values[row]) }, nil
	case *array.Float32:
		return func(dst []byte, row int) []byte { return encodeFloat(dst, float64(a.Value(row))) }, nil
	case *array.Float64:
		return func(dst []byte, row int) []byte { return encodeFloat(dst, a.Value(row)) }, nil
	case *array.Decimal128:
		return func(dst []byte, row int) []byte { return encodeDecimal(dst, a.Value(row)) }, nil
	case *array.String, *array.Binary:
		values := bytesOf(a)
		return func(dst []byte, row int) []byte { return encodeBytes(dst, values.at(int32(row))) }, nil
	}
	return nil, fmt.Errorf("values of type %s cannot be compared", column.DataType())
}

func encodeInt(dst []byte, v int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(v)^signBit)
}

func encodeFloat(dst []byte, v float64) []byte {
	bits := math.Float64bits(v)
	if bits&signBit != 0 {
		return binary.BigEndian.AppendUint64(dst, ^bits)
	}
	return binary.BigEndian.AppendUint64(dst, bits|signBit)
}

func encodeDecimal(dst []byte, v decimal128.Num) []byte {
	return binary.BigEndian.AppendUint64(encodeInt(dst, v.HighBits()), v.LowBits())
}

// encodeBytes ends a value with 00 00, and writes a zero within it as 00 FF.
func encodeBytes(dst, v []byte) []byte {
	for i := bytes.IndexByte(v, 0); i >= 0; i = bytes.IndexByte(v, 0) {
		dst, v = append(append(dst, v[:i+1]...), 0xFF), v[i+1:]
	}
	return append(append(dst, v...), 0, 0)
}
