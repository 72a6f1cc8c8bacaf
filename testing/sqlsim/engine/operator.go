package engine

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

func (c *compiler) unary(n *ast.UnaryExpression) *expr {
	e := c.scalar(n.Expression)
	if e.typ.Kind == sqltype.Null || n.UnaryExpressionType == "Positive" {
		return e
	}
	t := e.typ
	switch {
	case n.UnaryExpressionType == "BitwiseNot" && t.Kind.IsInteger():
		ones := int64(-1)
		if t.Kind == sqltype.Bit {
			ones = 1
		}
		return strict(t, func(v []value) value { return sqltype.Integer(sqltype.Int64(v[0])^ones, t.Kind) }, e)
	case n.UnaryExpressionType != "Negative" || !t.Kind.IsNumber() || t.Kind == sqltype.Bit:
		panic(fail(8117, "Operand data type %s is invalid for this operator.", t.Kind))
	case t.Kind == sqltype.TinyInt:
		t = smallintType
	}
	negated := strict(t, func(v []value) value { return must(sqltype.Negate(v[0], e.typ, t)) }, e)
	negated.nullable = e.nullable
	return negated
}

var operators = map[string]sqltype.Operator{
	"Add": '+', "Subtract": '-', "Multiply": '*', "Divide": '/', "Modulo": '%', "BitwiseAnd": '&', "BitwiseOr": '|', "BitwiseXor": '^',
}

// operation regroups what teesql gives the precedence of C: in T-SQL the
// bitwise operators rank with + and -, and all of them apply from the left.
func (c *compiler) operation(n *ast.BinaryExpression) *expr {
	isAdditive := func(n *ast.BinaryExpression) bool {
		return strings.ContainsRune("+-&|^", rune(operators[n.BinaryExpressionType]))
	}
	var apply func(left *expr, operation string, right ast.ScalarExpression) *expr
	apply = func(left *expr, operation string, right ast.ScalarExpression) *expr {
		if r, ok := right.(*ast.BinaryExpression); ok && isAdditive(r) {
			return apply(apply(left, operation, r.FirstExpression), r.BinaryExpressionType, r.SecondExpression)
		}
		return c.binary(operation, left, c.scalar(right))
	}
	return apply(c.scalar(n.FirstExpression), n.BinaryExpressionType, n.SecondExpression)
}

func (c *compiler) binary(operation string, a, b *expr) *expr {
	op, ok := operators[operation]
	if !ok {
		panic(unsupported("the operator %s", operation))
	}
	common := c.commonType(a, b)
	switch k := common.Kind; {
	case k == sqltype.Null:
		return a
	case k.HasLength() && op == '+':
		if a.typ.Kind != sqltype.Null && b.typ.Kind != sqltype.Null && a.typ.Kind.IsString() != b.typ.Kind.IsString() {
			panic(fail(402, "The data types %s and %s are incompatible in the add operator.", a.typ.Kind, b.typ.Kind))
		}
		return c.concatenate([]*expr{a, b}, false)
	case (k == sqltype.DateTime || k == sqltype.SmallDateTime) && (op == '+' || op == '-'):
		return strict(common, func(v []value) value {
			shift := sqltype.TimeOf(v[1], common).Sub(sqltype.Epoch)
			if op == '-' {
				shift = -shift
			}
			return must(sqltype.FromTime(sqltype.TimeOf(v[0], common).Add(shift), common))
		}, c.coerce(a, common), c.coerce(b, common))
	}
	a, b = c.numeric(a, common), c.numeric(b, common)
	t := must(sqltype.ArithmeticType(op, a.typ, b.typ))
	return strict(t, func(v []value) value { return must(sqltype.Arithmetic(op, v[0], a.typ, v[1], b.typ, t)) }, a, b)
}

// numeric readies an operand for arithmetic whose operands have that common type.
func (c *compiler) numeric(e *expr, common *sqltype.Type) *expr {
	if !e.typ.Kind.IsNumber() {
		return c.coerce(e, common)
	}
	if common.Kind.IsDecimal() && e.typ.Kind == sqltype.Int && len(e.reads) == 0 && !e.nullable {
		// Beside a decimal, an integer literal has only as many digits as it needs.
		digits := strings.TrimPrefix(must(sqltype.Format(e.eval(), e.typ, 0)), "-")
		return c.coerce(e, sqltype.DecimalOf(len(digits), 0))
	}
	return e
}

// concatenate joins strings, or binaries, cutting the result at the longest length short of (max).
func (c *compiler) concatenate(parts []*expr, skipNulls bool) *expr {
	common := c.commonType(parts...)
	k, length := common.Kind.Varying(), 0
	unbounded := sqltype.Sized(k, sqltype.Max, common.Collation)
	converted := make([]*expr, len(parts))
	for i, part := range parts {
		converted[i], length = c.coerce(part, unbounded), length+part.typ.Length
	}
	t := sqltype.Sized(k, max(1, min(length, sqltype.Of(k).Length)), common.Collation)
	if common.IsMax() || common.Kind.IsLegacyLOB() {
		t = unbounded
	}
	values := make([]value, len(parts))
	return derived(t, func() value {
		for i, part := range converted {
			if values[i] = part.eval(); values[i] == nil && !skipNulls {
				return nil
			}
		}
		return limited(slices.Concat(values...), t)
	}, converted...)
}

// limited cuts a string that is not NULL to its type's length.
func limited(v value, t *sqltype.Type) value {
	if v == nil {
		return value{}
	}
	if !t.IsMax() && len(v) > t.Size() {
		return v[:t.Size()]
	}
	return v
}
