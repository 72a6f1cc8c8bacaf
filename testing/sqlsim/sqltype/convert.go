package sqltype

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Conversion says how to convert.
type Conversion struct {
	Style      int  // CONVERT's third argument
	Assignment bool // into a column, where truncation is an error
}

type convertibility int

const (
	never convertibility = iota
	explicitly
	implicitly
)

func when(allowed bool, how convertibility) convertibility {
	if allowed {
		return how
	}
	return never
}

// convertible is the conversion chart of CAST and CONVERT.
func convertible(from, to *Type) convertibility {
	f, t := from.Kind, to.Kind
	isLegacyDate := func(k Kind) bool { return k == DateTime || k == SmallDateTime }
	plainString := func(k Kind) bool { return k.IsString() && !k.IsLegacyLOB() }
	switch {
	case f == t || f == Null:
		return implicitly
	case t == Variant:
		return when(f < XML && !f.IsLegacyLOB() && !from.IsMax() && f != RowVersion, implicitly)
	case f == Variant:
		return when(t < XML && !t.IsLegacyLOB(), explicitly)
	case f.IsString() && t.IsString(), f.IsBinary() && t.IsBinary():
		return implicitly
	case f.IsLegacyLOB() || t.IsLegacyLOB():
		return when(f.IsString() && t == XML || (f == Char || f == VarChar) && t == Image, implicitly)
	case f.IsString() && t.IsBinary():
		return explicitly
	case f.IsString():
		return implicitly
	case f == Vector:
		return when(plainString(t), implicitly)
	case f >= XML:
		return when(plainString(t) || t.IsBinary() && f != JSON, explicitly)
	case t.IsString():
		return implicitly
	case f.IsBinary():
		return when(t.IsInteger() || t == GUID || t.IsCLR(), implicitly)
	case t.IsBinary():
		return when(f.IsInteger() || f == GUID, implicitly)
	case f.IsNumber():
		return when(t.IsNumber() || isLegacyDate(t), implicitly)
	case f.IsTemporal() && t.IsTemporal():
		return when(min(f, t) != Time || max(f, t) != Date, implicitly)
	}
	return when(isLegacyDate(f) && t.IsNumber(), explicitly)
}

// CheckConversion returns the error for a conversion that no value allows.
func CheckConversion(from, to *Type, explicit bool) error {
	switch how := convertible(from, to); {
	case how == never && explicit:
		return Errorf(529, "Explicit conversion from data type %s to %s is not allowed.", from.Kind, to.Kind)
	case how == never:
		return Errorf(206, "Operand type clash: %s is incompatible with %s", from.Kind, to.Kind)
	case how == explicitly && !explicit:
		return Errorf(257, "Implicit conversion from data type %s to %s is not allowed. Use the CONVERT function to run this query.", from.Kind, to.Kind)
	}
	return nil
}

// Convert converts v between two types that CheckConversion accepts.
func Convert(v Value, from, to *Type, how Conversion) (Value, error) {
	f, t := from.Kind, to.Kind
	switch {
	case v == nil:
		return nil, nil
	case f.IsExact() && t.IsExact():
		n := exactOf(v, from)
		if f.IsMoney() && t.IsInteger() && t != Bit {
			n = n.rescale(0, true)
		}
		return n.encode(to)
	case f.IsNumber() && t.IsNumber():
		return FromFloat(Float64(v, from), to)
	case f.IsTemporal() && t.IsTemporal():
		return FromTime(TimeOf(v, from), to)
	case f == t && (f == GUID || f >= XML):
		return v, nil
	case f == Variant:
		v, base := Unwrap(v)
		if err := CheckConversion(base, to, true); err != nil {
			return nil, err
		}
		return Convert(v, base, to, how)
	case t == Variant:
		return Wrap(v, from), nil
	case t.IsBinary():
		return toBinary(v, from, to, how)
	case f.IsBinary():
		return fromBinary(v, to, how)
	case t.IsString():
		return toString(v, from, to, how)
	case f.IsString():
		return FromString(DecodeString(v, from), to, how)
	case f.IsNumber():
		days, fraction := math.Modf(Float64(v, from))
		return FromTime(Epoch.AddDate(0, 0, int(days)).Add(time.Duration(fraction*float64(24*time.Hour))), to)
	}
	days := float64(ticksOf(v, from)-day1900*ticksPerDay) / ticksPerDay
	if t.IsInteger() {
		days = math.Round(days)
	}
	return FromFloat(days, to)
}

// FromString converts text as T-SQL converts an nvarchar.
func FromString(s string, to *Type, how Conversion) (Value, error) {
	switch k := to.Kind; {
	case k.IsString():
		return fit(EncodeString(s, to), to, how)
	case k.IsNumber():
		return parseNumber(s, to)
	case k.IsTemporal():
		if _, known := temporalStyles[how.Style]; how.Style != 0 && (!known || how.Style == 103) {
			return nil, Unsupported("reading style %d of %s", how.Style, k)
		}
		return parseTemporal(s, to)
	case k == GUID:
		return parseGUID(s)
	case k == XML:
		return parseXML(s)
	case k == JSON:
		return parseJSON(s)
	case k == Vector:
		return parseVector(s, to.Length)
	case k == HierarchyID:
		return parseHierarchyID(s)
	case k == Geometry:
		return SpatialFromText(s, k, 0)
	case k == Geography:
		return SpatialFromText(s, k, 4326)
	case k == Variant:
		return Wrap(UTF16(s), Of(NVarChar)), nil
	}
	return nil, CheckConversion(Of(NVarChar), to, false)
}

// FromGo converts nil, a bool, int, int64, float64, string, []byte or time.Time
// as if it were assigned to a column of that type.
func FromGo(x any, to *Type) (Value, error) {
	var v Value
	var from *Type
	var err error
	switch x := x.(type) {
	case nil:
		return nil, nil
	case string:
		return FromString(x, to, Conversion{Assignment: true})
	case int:
		return FromGo(int64(x), to)
	case int64:
		if to.Kind.IsExact() {
			return exact{small: x}.encode(to)
		}
		v, from = Integer(x, BigInt), Of(BigInt)
	case bool:
		v, from = Bool(x), Of(Bit)
	case []byte:
		v, from = x, Of(VarBinary)
	case Value:
		v, from = x, Of(VarBinary)
	case float64:
		from = Of(Float)
		v, err = FromFloat(x, from)
	case time.Time:
		if to.Kind.IsTemporal() {
			return FromTime(x, to)
		}
		from = Of(DateTimeOffset)
		v, err = FromTime(x, from)
	default:
		return nil, fmt.Errorf("cannot convert a %T to %s", x, to.Kind)
	}
	if err == nil {
		err = CheckConversion(from, to, false)
	}
	if err != nil {
		return nil, err
	}
	return Convert(v, from, to, Conversion{Assignment: true})
}

func toString(v Value, from, to *Type, how Conversion) (Value, error) {
	if from.Kind.IsString() || from.Kind.IsUnicode() {
		return fit(recode(v, from, to), to, how)
	}
	s, err := Format(v, from, how.Style)
	if err != nil {
		return nil, err
	}
	if tooLong := !to.IsMax() && len(s) > to.Length; tooLong && !from.Kind.IsTemporal() {
		if from.Kind > Int || !from.Kind.IsInteger() || to.Kind.IsUnicode() {
			return nil, overflow(to)
		}
		s = "*"
	}
	return fit(EncodeString(s, to), to, how)
}

// Format returns the text that CONVERT gives for v in that style.
func Format(v Value, t *Type, style int) (string, error) {
	switch k := t.Kind; {
	case k.IsString() || k.IsUnicode():
		return DecodeString(v, t), nil
	case k.IsNumber():
		return formatNumber(v, t, style)
	case k.IsTemporal():
		return formatTemporal(v, t, style)
	case k == GUID:
		return strings.ToUpper(uuid.UUID(swapGUID(v)).String()), nil
	case k == HierarchyID:
		return formatHierarchyID(v)
	case k.IsCLR():
		return SpatialText(v, k, true)
	case k == Variant:
		v, base := Unwrap(v)
		return Format(v, base, style)
	}
	return fmt.Sprintf("0x%X", []byte(v)), nil
}

func toBinary(v Value, from, to *Type, how Conversion) (Value, error) {
	switch {
	case from.Kind.IsInteger():
		// Numbers are big-endian, and padded or cut on the left.
		size := len(v)
		if to.Kind != VarBinary {
			size = to.Size()
		} else if !to.IsMax() {
			size = min(size, to.Length)
		}
		out := make(Value, size)
		copy(out, v)
		slices.Reverse(out)
		return out, nil
	case from.Kind.IsString() && how.Style != 0:
		digits, prefixed := strings.CutPrefix(strings.ToLower(DecodeString(v, from)), "0x")
		decoded, err := hex.AppendDecode(Value{}, []byte(digits))
		if err != nil || prefixed != (how.Style == 1) {
			return nil, Errorf(8114, "Error converting data type %s to %s.", from.Kind, to.Kind)
		}
		v = decoded
	case from.Kind == XML:
		v = slices.Concat(Value{0xFF, 0xFE}, v)
	}
	return fit(v, to, how)
}

func fromBinary(v Value, to *Type, how Conversion) (Value, error) {
	switch k := to.Kind; {
	case k.IsString() && how.Style == 1:
		return fit(EncodeString(fmt.Sprintf("0x%X", []byte(v)), to), to, how)
	case k.IsString() && how.Style == 2:
		return fit(EncodeString(fmt.Sprintf("%X", []byte(v)), to), to, how)
	case k.IsString():
		if k.IsUnicode() && len(v)%2 == 1 {
			v = slices.Concat(v, Value{0})
		}
		return fit(v, to, how)
	case k == GUID:
		return fit(v, Of(GUID), Conversion{})
	case k.IsInteger():
		reversed := slices.Clone(v)
		slices.Reverse(reversed)
		out := make(Value, to.Size())
		copy(out, reversed)
		if k == Bit {
			return Bool(out[0] != 0), nil
		}
		return out, nil
	}
	_, err := Format(v, to, 0)
	return v, err
}

// swapGUID turns the printed byte order into the stored one, and back.
func swapGUID(b []byte) Value {
	v := slices.Clone(b)
	slices.Reverse(v[:4])
	slices.Reverse(v[4:6])
	slices.Reverse(v[6:8])
	return v
}

// NewGUID returns a random uniqueidentifier.
func NewGUID() Value {
	id := uuid.New()
	return swapGUID(id[:])
}

func parseGUID(s string) (Value, error) {
	// Braces, and anything after the 36 characters, are ignored.
	if s = strings.TrimPrefix(s, "{"); len(s) >= 36 {
		if id, err := uuid.Parse(s[:36]); err == nil {
			return swapGUID(id[:]), nil
		}
	}
	return nil, Errorf(8169, "Conversion failed when converting from a character string to uniqueidentifier.")
}
