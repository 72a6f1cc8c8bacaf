package writers

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/iceberg-go"
)

// bounds limits the encoded values of the first key column. An empty one is no limit.
type bounds struct {
	lower, upper []byte
	// ofBytes marks text and binary bounds, from which arrow-go's writer can leave the empty value out.
	ofBytes bool
}

// newBounds takes Iceberg's serialized bounds, in which an empty one is unknown.
func newBounds(t iceberg.Type, lower, upper []byte) bounds {
	return bounds{encodeBound(t, lower), encodeBound(t, upper), t.Equals(iceberg.PrimitiveTypes.String) || t.Equals(iceberg.PrimitiveTypes.Binary)}
}

func encodeBound(t iceberg.Type, v []byte) []byte {
	if len(v) == 0 {
		return nil
	}
	switch t.(type) {
	case iceberg.StringType, iceberg.BinaryType:
		return encodeBytes(nil, v)
	case iceberg.DecimalType:
		if n, err := decimalFromBigEndian(v); err == nil {
			return encodeDecimal(nil, n)
		}
	case iceberg.Int32Type, iceberg.Int64Type, iceberg.DateType, iceberg.TimestampType, iceberg.TimestampTzType:
		if n, ok := plainInt(v); ok {
			return encodeInt(nil, n)
		}
	}
	// Writers disagree on the bounds of floats around zero, and those of booleans gain nothing.
	return nil
}

func plainInt(v []byte) (int64, bool) {
	switch len(v) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(v))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(v)), true
	}
	return 0, false
}

func decimalFromBigEndian(v []byte) (decimal128.Num, error) {
	var wide [16]byte
	if len(v) > len(wide) {
		return decimal128.Num{}, fmt.Errorf("a decimal of %d bytes", len(v))
	}
	if v[0] >= 0x80 {
		copy(wide[:], bytes.Repeat([]byte{0xFF}, len(wide)))
	}
	copy(wide[len(wide)-len(v):], v)
	return decimal128.New(int64(binary.BigEndian.Uint64(wide[:])), binary.BigEndian.Uint64(wide[8:])), nil
}

// chunkBounds turns a column's Parquet statistics into Iceberg's serialized form,
// which differs only for decimals: those are big-endian, in the fewest bytes.
func chunkBounds(t iceberg.Type, physical parquet.Type, lower, upper []byte) (_, _ []byte) {
	if _, ok := t.(iceberg.DecimalType); !ok {
		return lower, upper
	}
	convert := func(v []byte) []byte {
		if physical == parquet.Types.Int32 || physical == parquet.Types.Int64 {
			v = slices.Clone(v)
			slices.Reverse(v)
		}
		for len(v) > 1 && (v[0] == 0 && v[1] < 0x80 || v[0] == 0xFF && v[1] >= 0x80) {
			v = v[1:]
		}
		return v
	}
	return convert(lower), convert(upper)
}

func compareBounds(t iceberg.Type, a, b []byte) int {
	encode := func(v []byte) []byte {
		switch t.(type) {
		case iceberg.Float32Type:
			return encodeFloat(nil, float64(math.Float32frombits(binary.LittleEndian.Uint32(v))))
		case iceberg.Float64Type:
			return encodeFloat(nil, math.Float64frombits(binary.LittleEndian.Uint64(v)))
		case iceberg.BooleanType:
			return v
		}
		return encodeBound(t, v)
	}
	return bytes.Compare(encode(a), encode(b))
}
