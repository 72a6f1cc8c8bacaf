package sqltype

import "encoding/binary"

// Wrap makes a sql_variant: the base type's id, the count of its property
// bytes, the properties, and the value. Those ids equal the system type ids.
func Wrap(v Value, t *Type) Value {
	if v == nil {
		return nil
	}
	out := Value{byte(t.Kind.SystemID()), 0}
	switch k := t.Kind; {
	case k == Bit:
		out[0] = variantBit
	case k.IsDecimal():
		out = append(out, byte(t.Precision), byte(t.Scale))
	case k.HasFraction():
		out = append(out, byte(t.Scale))
	case k.HasLength():
		if k.IsString() {
			out = append(out, t.Collation.Wire[:]...)
		}
		out = binary.LittleEndian.AppendUint16(out, uint16(t.Size()))
	}
	out[1] = byte(len(out) - 2)
	return append(out, v...)
}

// variantBit is the id of a bit inside a variant, the one that is not its system type id.
const variantBit = 0x32

// Unwrap is the inverse of Wrap.
func Unwrap(variant Value) (Value, *Type) {
	k := Bit
	for candidate := Binary; candidate < XML; candidate++ {
		if candidate.SystemID() == int(variant[0]) {
			k = candidate
		}
	}
	properties, v := variant[2:2+variant[1]], variant[2+variant[1]:]
	switch {
	case k.IsDecimal():
		return v, &Type{Kind: k, Precision: int(properties[0]), Scale: int(properties[1])}
	case k.HasFraction():
		return v, Fractional(k, int(properties[0]))
	case k.IsString():
		length := int(binary.LittleEndian.Uint16(properties[5:]))
		if k.IsUnicode() {
			length /= 2
		}
		return v, Sized(k, length, CollationOnWire(properties[:5]))
	case k.HasLength():
		return v, Sized(k, int(binary.LittleEndian.Uint16(properties)), nil)
	}
	return v, Of(k)
}
