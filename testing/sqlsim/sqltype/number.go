package sqltype

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// Int64 returns the value of an integer or bit, whose width is its length.
func Int64(v Value) int64 {
	switch len(v) {
	case 1:
		return int64(v[0])
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(v)))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(v)))
	}
	return int64(binary.LittleEndian.Uint64(v))
}

// Integer encodes n, which must be in the range of the integer kind.
func Integer(n int64, k Kind) Value {
	return binary.LittleEndian.AppendUint64(make(Value, 0, 8), uint64(n))[:kindFacts[k].size]
}

// Bool encodes a bit.
func Bool(b bool) Value {
	if b {
		return Value{1}
	}
	return Value{0}
}

// Float64 returns the nearest float to a number of any kind.
func Float64(v Value, t *Type) float64 {
	switch {
	case t.Kind == Real:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(v)))
	case t.Kind == Float:
		return math.Float64frombits(binary.LittleEndian.Uint64(v))
	case t.Kind.IsInteger():
		return float64(Int64(v))
	}
	f, _ := strconv.ParseFloat(exactOf(v, t).String(), 64)
	return f
}

// FromFloat converts f to a number of any kind.
func FromFloat(f float64, to *Type) (Value, error) {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0) || to.Kind == Real && math.IsInf(float64(float32(f)), 0):
		return nil, overflow(to)
	case to.Kind == Real:
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(f))), nil
	case to.Kind == Float:
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(f)), nil
	case to.Kind == Bit:
		return Bool(f != 0), nil
	}
	n, _ := parseExact(strconv.FormatFloat(f, 'f', -1, 64))
	return n.encode(to)
}

func overflow(to *Type) *Error {
	return Errorf(8115, "Arithmetic overflow error converting expression to data type %s.", to.Kind)
}

// exact is unscaled / 10^scale. Most numbers fit small, which spares them the
// cost of math/big; large is nil then.
type exact struct {
	small int64
	large *big.Int
	scale int
}

var smallPowers = func() (powers [19]int64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

func power(n int) *big.Int {
	if n < len(smallPowers) {
		return big.NewInt(smallPowers[n])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func exactFrom(unscaled *big.Int, scale int) exact {
	if unscaled.IsInt64() {
		return exact{small: unscaled.Int64(), scale: scale}
	}
	return exact{large: unscaled, scale: scale}
}

func exactOf(v Value, t *Type) exact {
	switch {
	case t.Kind == Money:
		return exact{small: Int64(v[:4])<<32 | int64(binary.LittleEndian.Uint32(v[4:])), scale: 4}
	case !t.Kind.IsDecimal():
		return exact{small: Int64(v), scale: t.Scale}
	}
	var magnitude [16]byte
	copy(magnitude[:], v[1:])
	if low := int64(binary.LittleEndian.Uint64(magnitude[:])); low >= 0 && binary.LittleEndian.Uint64(magnitude[8:]) == 0 {
		if v[0] == 0 {
			low = -low
		}
		return exact{small: low, scale: t.Scale}
	}
	slices.Reverse(magnitude[:])
	unscaled := new(big.Int).SetBytes(magnitude[:])
	if v[0] == 0 {
		unscaled.Neg(unscaled)
	}
	return exactFrom(unscaled, t.Scale)
}

// parseExact reads an optionally signed run of digits with at most one point.
func parseExact(s string) (n exact, ok bool) {
	negative := strings.HasPrefix(s, "-")
	if negative || strings.HasPrefix(s, "+") {
		s = s[1:]
	}
	digits, point := 0, false
	for i := range len(s) {
		switch c := s[i]; {
		case c == '.' && !point:
			point = true
		case c < '0' || c > '9':
			return n, false
		default:
			n.small = 10*n.small + int64(c-'0')
			digits++
			if point {
				n.scale++
			}
		}
	}
	if digits > 18 {
		unscaled, _ := new(big.Int).SetString(strings.Replace(s, ".", "", 1), 10)
		if negative {
			unscaled.Neg(unscaled)
		}
		return exactFrom(unscaled, n.scale), true
	}
	if negative {
		n.small = -n.small
	}
	return n, digits > 0
}

func (n exact) unscaled() *big.Int {
	if n.large != nil {
		return new(big.Int).Set(n.large)
	}
	return big.NewInt(n.small)
}

// rescale changes the scale, rounding half away from zero or else truncating.
func (n exact) rescale(scale int, round bool) exact {
	shift := scale - n.scale
	switch {
	case shift == 0:
		return n
	case shift > 0 && shift <= 9 && n.large == nil && n.small == int64(int32(n.small)):
		return exact{small: n.small * smallPowers[shift], scale: scale}
	case shift > 0:
		unscaled := n.unscaled()
		return exactFrom(unscaled.Mul(unscaled, power(shift)), scale)
	}
	unscaled, divisor := n.unscaled(), power(-shift)
	if round {
		half := new(big.Int).Rsh(divisor, 1)
		unscaled.Add(unscaled, half.Mul(half, big.NewInt(int64(unscaled.Sign()))))
	}
	return exactFrom(unscaled.Quo(unscaled, divisor), scale)
}

func (n exact) encode(to *Type) (Value, error) {
	k := to.Kind
	if k == Bit {
		return Bool(n.large != nil || n.small != 0), nil
	}
	n = n.rescale(to.Scale, !k.IsInteger())
	if k.IsDecimal() {
		return n.encodeDecimal(to)
	}
	switch i := n.small; {
	case n.large != nil,
		k == TinyInt && i != int64(uint8(i)),
		k == SmallInt && i != int64(int16(i)),
		(k == Int || k == SmallMoney) && i != int64(int32(i)):
		return nil, overflow(to)
	case k == Money:
		return Integer(int64(uint64(i)<<32|uint64(i)>>32), Money), nil
	default:
		return Integer(i, k), nil
	}
}

// encodeDecimal writes a sign byte and as many 4-byte words as the value needs.
func (n exact) encodeDecimal(to *Type) (Value, error) {
	var v Value
	if n.large == nil {
		magnitude := uint64(max(n.small, -n.small))
		if to.Precision < len(smallPowers) && magnitude >= uint64(smallPowers[to.Precision]) {
			return nil, overflow(to)
		}
		v = binary.LittleEndian.AppendUint64(make(Value, 1, 9), magnitude)
	} else {
		if n.large.CmpAbs(power(to.Precision)) >= 0 {
			return nil, overflow(to)
		}
		v = make(Value, 17)
		slices.Reverse(n.large.FillBytes(v[1:]))
	}
	if n.sign() >= 0 {
		v[0] = 1
	}
	for len(v) > 5 && binary.LittleEndian.Uint32(v[len(v)-4:]) == 0 {
		v = v[:len(v)-4]
	}
	return v, nil
}

func (n exact) sign() int {
	if n.large != nil {
		return n.large.Sign()
	}
	return int(max(-1, min(1, n.small)))
}

// digits returns the unscaled magnitude in decimal.
func (n exact) digits() string {
	if n.large != nil {
		return strings.TrimPrefix(n.large.String(), "-")
	}
	return strings.TrimPrefix(strconv.FormatInt(n.small, 10), "-")
}

func (n exact) String() string {
	s := n.digits()
	if n.scale > 0 {
		s = strings.Repeat("0", max(0, n.scale+1-len(s))) + s
		s = s[:len(s)-n.scale] + "." + s[len(s)-n.scale:]
	}
	if n.sign() < 0 {
		return "-" + s
	}
	return s
}

// NumberLiteral types a literal without an exponent: int if it is one, and
// otherwise the narrowest numeric.
func NumberLiteral(text string) (Value, *Type, error) {
	n, ok := parseExact(text)
	precision := max(len(n.digits()), n.scale)
	if !ok || precision > 38 {
		return nil, nil, Errorf(1007, "The number '%s' is out of the range for numeric representation (maximum precision 38).", text)
	}
	t := Of(Int)
	if strings.Contains(text, ".") || n.large != nil || n.small > math.MaxInt32 {
		t = DecimalOf(precision, n.scale)
	}
	v, err := n.encode(t)
	return v, t, err
}

func parseNumber(s string, to *Type) (Value, error) {
	text, k := strings.Trim(s, " "), to.Kind
	switch {
	case text == "" && !k.IsDecimal():
		text = "0"
	case k == Bit && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return Bool(len(text) == len("true")), nil
	case k.IsMoney():
		text = strings.ReplaceAll(strings.Replace(text, "$", "", 1), ",", "")
	}
	if k.IsFloat() {
		if f, err := strconv.ParseFloat(text, 64); err == nil && !strings.ContainsAny(text, "xXnN_") {
			return FromFloat(f, to)
		}
	} else if n, ok := parseExact(text); ok && (!k.IsInteger() || !strings.Contains(text, ".")) {
		return n.encode(to)
	}
	if k.IsInteger() && k != BigInt {
		return nil, Errorf(245, "Conversion failed when converting the varchar value '%s' to data type %s.", s, k)
	}
	return nil, Errorf(8114, "Error converting data type varchar to %s.", k)
}

func formatNumber(v Value, t *Type, style int) (string, error) {
	switch {
	case t.Kind.IsMoney() && style == 0:
		return exactOf(v, t).rescale(2, true).String(), nil
	case t.Kind.IsMoney() && style != 2 && style != 126:
		return "", Unsupported("style %d of money", style)
	case t.Kind.IsExact():
		return exactOf(v, t).String(), nil
	case style == 0:
		return widenExponent(strconv.FormatFloat(Float64(v, t), 'g', 6, 64)), nil
	case style == 1 || style == 126 && t.Kind == Real:
		return scientific(Float64(v, t), 8), nil
	case style == 2 || style == 126:
		return scientific(Float64(v, t), 16), nil
	case style == 3:
		return scientific(Float64(v, t), 17), nil
	}
	return "", Unsupported("style %d of float", style)
}

func scientific(f float64, digits int) string {
	return widenExponent(strconv.FormatFloat(f, 'e', digits-1, 64))
}

// widenExponent gives an exponent the three digits that SQL Server prints.
func widenExponent(s string) string {
	if e := strings.IndexByte(s, 'e'); e >= 0 && len(s)-e == len("e+00") {
		return s[:e+2] + "0" + s[e+2:]
	}
	return s
}

// Round rounds, or truncates, a number to that many decimal places.
func Round(v Value, t *Type, places int, truncate bool) (Value, error) {
	if t.Kind.IsFloat() {
		scale, round := math.Pow10(places), math.Round
		if truncate {
			round = math.Trunc
		}
		return FromFloat(round(Float64(v, t)*scale)/scale, t)
	}
	return exactOf(v, t).rescale(max(-39, min(places, t.Scale)), !truncate).encode(t)
}
