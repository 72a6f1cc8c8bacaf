package sqltype

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
)

// Family groups the kinds whose values compare with each other unconverted.
type Family uint8

// The families, in the order that sql_variant sorts them.
const (
	GUIDs Family = iota
	Binaries
	Strings
	Integers
	Decimals
	Floats
	Temporals
	Variants
)

// Family returns the kind's family. It means nothing unless the kind IsComparable.
func (k Kind) Family() Family {
	switch {
	case k.IsInteger():
		return Integers
	case k.IsExact():
		return Decimals
	case k.IsFloat():
		return Floats
	case k.IsTemporal():
		return Temporals
	case k.IsString():
		return Strings
	case k == GUID:
		return GUIDs
	case k == Variant:
		return Variants
	}
	return Binaries
}

// Comparator orders values, never NULL, of two types of one family. Strings
// must agree in collation. The function is not safe for concurrent use.
func Comparator(ta, tb *Type) func(a, b Value) int {
	switch ta.Kind.Family() {
	case Integers:
		return func(a, b Value) int { return cmp.Compare(Int64(a), Int64(b)) }
	case Temporals:
		return func(a, b Value) int { return cmp.Compare(ticksOf(a, ta), ticksOf(b, tb)) }
	case Binaries:
		return func(a, b Value) int { return bytes.Compare(trimZeros(a), trimZeros(b)) }
	}
	var keyA, keyB []byte
	return func(a, b Value) int {
		keyA, keyB = AppendKey(keyA[:0], a, ta, false), AppendKey(keyB[:0], b, tb, false)
		return bytes.Compare(keyA, keyB)
	}
}

// AppendKey appends bytes that sort as v does within its family, NULL first.
// Equal values have equal keys, no key is a prefix of another, and none begins
// with 0xFF: so keys concatenate, and key+0xFF is above all that begin with key.
func AppendKey(key []byte, v Value, t *Type, descending bool) []byte {
	start := len(key)
	if v == nil {
		key = append(key, 1)
	} else {
		key = appendValueKey(key, v, t, t.Kind.Family())
	}
	if descending {
		invert(key[start:])
	}
	return key
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

func appendValueKey(key []byte, v Value, t *Type, family Family) []byte {
	if family == Integers {
		return appendIntegerKey(key, Int64(v))
	}
	key = append(key, 2)
	switch family {
	case Decimals:
		return appendExactKey(key, exactOf(v, t))
	case Floats:
		f := Float64(v, t)
		if f >= 0 {
			return binary.BigEndian.AppendUint64(key, math.Float64bits(f)|1<<63)
		}
		return binary.BigEndian.AppendUint64(key, ^math.Float64bits(f))
	case Temporals:
		return binary.BigEndian.AppendUint64(key, uint64(ticksOf(v, t)))
	case Strings:
		return appendStringKey(key, v, t)
	case GUIDs:
		for _, group := range [...][2]int{{10, 16}, {8, 10}, {6, 8}, {4, 6}, {0, 4}} {
			key = append(key, v[group[0]:group[1]]...)
		}
		return key
	case Variants:
		v, base := Unwrap(v)
		if family = base.Kind.Family(); family == Integers {
			family = Decimals
		}
		return appendValueKey(append(key, byte(family)), v, base, family)
	}
	return appendEscaped(key, trimZeros(v))
}

// appendIntegerKey writes a byte that holds the sign and length, then the significant bytes.
func appendIntegerKey(key []byte, n int64) []byte {
	size := (bits.Len64(uint64(n^n>>63)) + 7) / 8
	if n < 0 {
		key = append(key, byte(0x7F-size))
	} else {
		key = append(key, byte(0x80+size))
	}
	for i := size - 1; i >= 0; i-- {
		key = append(key, byte(n>>(8*i)))
	}
	return key
}

// appendExactKey writes sign, exponent and digits, so that the scale does not show.
func appendExactKey(key []byte, n exact) []byte {
	key = append(key, byte(1+n.sign()))
	if n.sign() == 0 {
		return key
	}
	start, digits := len(key), n.digits()
	key = append(key, byte(0x80+len(digits)-n.scale))
	key = append(append(key, strings.TrimRight(digits, "0")...), 0)
	if n.sign() < 0 {
		invert(key[start:])
	}
	return key
}

// trimZeros makes binary values compare as if the shorter were padded with zeros.
func trimZeros(v Value) Value {
	for len(v) > 0 && v[len(v)-1] == 0 {
		v = v[:len(v)-1]
	}
	return v
}

func appendEscaped(key, b []byte) []byte {
	for _, c := range b {
		if key = append(key, c); c == 0 {
			key = append(key, 1)
		}
	}
	return append(key, 0, 0)
}
