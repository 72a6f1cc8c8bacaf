package sqltype

import "math"

// Operator is one of + - * / % & | ^.
type Operator byte

// ArithmeticType returns the type of an operation on two numbers.
func ArithmeticType(op Operator, a, b *Type) (*Type, error) {
	k := max(a.Kind, b.Kind)
	bitwise := op == '&' || op == '|' || op == '^'
	if !a.Kind.IsNumber() || !b.Kind.IsNumber() || bitwise && !k.IsInteger() || !bitwise && k == Bit || op == '%' && k.IsFloat() {
		return nil, Errorf(402, "The data types %s and %s are incompatible in the '%c' operator.", a.Kind, b.Kind, op)
	}
	if !k.IsDecimal() {
		return Of(k), nil
	}
	wholeA, wholeB := a.Precision-a.Scale, b.Precision-b.Scale
	scale := max(a.Scale, b.Scale)
	var whole int
	switch op {
	case '*':
		whole, scale = wholeA+wholeB+1, a.Scale+b.Scale
	case '/':
		whole, scale = wholeA+b.Scale, max(6, a.Scale+b.Precision+1)
	case '%':
		whole = min(wholeA, wholeB)
	default:
		whole = max(wholeA, wholeB) + 1
		scale = min(scale, 38-max(wholeA, wholeB))
	}
	if (op == '*' || op == '/') && whole+scale > 38 {
		scale = min(scale, max(38-whole, 6))
	}
	return &Type{Kind: k, Precision: min(whole+scale, 38), Scale: scale}, nil
}

func divideByZero() *Error { return Errorf(8134, "Divide by zero error encountered.") }

// Arithmetic applies op to two numbers that are not NULL.
func Arithmetic(op Operator, a Value, ta *Type, b Value, tb *Type, result *Type) (Value, error) {
	if result.Kind.IsFloat() {
		return floatArithmetic(op, Float64(a, ta), Float64(b, tb), result)
	}
	x, y := exactOf(a, ta), exactOf(b, tb)
	if (op == '/' || op == '%') && y.sign() == 0 {
		return nil, divideByZero()
	}
	if op != '*' && op != '/' {
		scale := max(x.scale, y.scale)
		x, y = x.rescale(scale, false), y.rescale(scale, false)
	}
	if op == '/' {
		// The quotient is truncated at the result's scale.
		x = x.rescale(max(x.scale, result.Scale+y.scale), false)
	}
	n, ok := smallArithmetic(op, x, y)
	if !ok {
		n = largeArithmetic(op, x, y)
	}
	switch n.scale = x.scale; op {
	case '*':
		n.scale += y.scale
	case '/':
		n.scale -= y.scale
	}
	return n.encode(result)
}

func smallArithmetic(op Operator, x, y exact) (n exact, ok bool) {
	a, b := x.small, y.small
	if x.large != nil || y.large != nil {
		return n, false
	}
	switch op {
	case '+':
		n.small = a + b
		return n, (n.small > a) == (b > 0)
	case '-':
		n.small = a - b
		return n, (n.small < a) == (b > 0)
	case '*':
		return exact{small: a * b}, math.Abs(float64(a)*float64(b)) < 1<<62
	case '/':
		return exact{small: a / b}, a != math.MinInt64
	case '%':
		n.small = a % b
	case '&':
		n.small = a & b
	case '|':
		n.small = a | b
	case '^':
		n.small = a ^ b
	}
	return n, true
}

func largeArithmetic(op Operator, x, y exact) exact {
	a, b := x.unscaled(), y.unscaled()
	switch op {
	case '+':
		a.Add(a, b)
	case '-':
		a.Sub(a, b)
	case '*':
		a.Mul(a, b)
	case '/':
		a.Quo(a, b)
	case '%':
		a.Rem(a, b)
	}
	return exactFrom(a, 0)
}

func floatArithmetic(op Operator, a, b float64, result *Type) (Value, error) {
	switch op {
	case '+':
		return FromFloat(a+b, result)
	case '-':
		return FromFloat(a-b, result)
	case '*':
		return FromFloat(a*b, result)
	}
	if b == 0 {
		return nil, divideByZero()
	}
	return FromFloat(a/b, result)
}

// Negate returns -v as the type result.
func Negate(v Value, t, result *Type) (Value, error) {
	if t.Kind.IsFloat() {
		return FromFloat(-Float64(v, t), result)
	}
	return Arithmetic('-', Value{0}, Of(TinyInt), v, t, result)
}

// Common returns the type that holds the values of both, by data type
// precedence, as CASE and UNION need. A string result has a's collation if a
// is a string.
func Common(a, b *Type) *Type {
	collation := a.Collation
	if collation == nil {
		collation = b.Collation
	}
	if a.Kind < b.Kind {
		a, b = b, a
	}
	switch k := a.Kind; {
	case b.Kind == Null:
		return a
	case k.HasLength():
		if b.Kind == b.Kind.Varying() {
			k = k.Varying()
		}
		if a.IsMax() || b.IsMax() {
			return Sized(k, Max, collation)
		}
		return Sized(k, min(max(a.Length, b.Length), k.longest()), collation)
	case k.IsDecimal() && b.Kind.IsExact():
		whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
		scale := min(max(a.Scale, b.Scale), 38-whole)
		return &Type{Kind: k, Precision: whole + scale, Scale: scale}
	case k.HasFraction() && b.Kind.IsTemporal():
		return Fractional(k, max(a.Scale, b.Scale))
	}
	return a
}
