package engine

import (
	"encoding/hex"
	"strings"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

var (
	bitType      = sqltype.Of(sqltype.Bit)
	smallintType = sqltype.Of(sqltype.SmallInt)
	intType      = sqltype.Of(sqltype.Int)
	bigintType   = sqltype.Of(sqltype.BigInt)
	floatType    = sqltype.Of(sqltype.Float)
	datetimeType = sqltype.Of(sqltype.DateTime)
	variantType  = sqltype.Of(sqltype.Variant)
	lsnType      = sqltype.Sized(sqltype.Binary, len(lsn{}), nil)
	bytesType    = sqltype.Sized(sqltype.VarBinary, sqltype.Max, nil)
)

// expr is a compiled scalar expression.
type expr struct {
	typ      *sqltype.Type
	eval     func() value
	nullable bool
	name     string
	rank     collationRank
	reads    []*source
	mask     *mask // to apply if it leaves the query as it is

	// source and column are set if it is a bare column.
	source *source
	column int
}

// collationRank decides whose collation an operation on two strings takes.
type collationRank int

const (
	rankDefault collationRank = iota
	rankColumn
	rankExplicit
)

func literal(t *sqltype.Type, v value) *expr {
	return &expr{typ: t, nullable: v == nil, eval: func() value { return v }}
}

func goLiteral(t *sqltype.Type, x any) *expr { return literal(t, must(sqltype.FromGo(x, t))) }

// derived returns an expression computed from operands. If they are constant it
// is computed once, when first needed.
func derived(t *sqltype.Type, eval func() value, operands ...*expr) *expr {
	e := &expr{typ: t, eval: eval, nullable: true}
	for _, operand := range operands {
		e.reads = append(e.reads, operand.reads...)
		if operand.typ.Kind.IsString() {
			e.rank = max(e.rank, operand.rank)
		}
	}
	return e.folded()
}

func (e *expr) folded() *expr {
	if len(e.reads) == 0 {
		var v value
		eval, known := e.eval, false
		e.eval = func() value {
			if !known {
				v, known = eval(), true
			}
			return v
		}
	}
	return e
}

// strict is derived for a function that is NULL if any of its operands is.
func strict(t *sqltype.Type, compute func([]value) value, operands ...*expr) *expr {
	values := make([]value, len(operands))
	return derived(t, func() value {
		for i, operand := range operands {
			if values[i] = operand.eval(); values[i] == nil {
				return nil
			}
		}
		return compute(values)
	}, operands...)
}

// dependency stands, among operands, for something else that reads those sources.
func dependency(reads ...*source) *expr { return &expr{typ: intType, reads: reads} }

func (c *compiler) scalars(nodes []ast.ScalarExpression) []*expr {
	list := make([]*expr, len(nodes))
	for i, node := range nodes {
		list[i] = c.scalar(node)
	}
	return list
}

func (c *compiler) scalar(node ast.ScalarExpression) *expr {
	switch n := node.(type) {
	case *ast.ParenthesisExpression:
		return c.scalar(n.Expression)
	case *ast.ColumnReferenceExpression:
		if n.MultiPartIdentifier == nil {
			panic(failAt(15, 102, "Incorrect syntax near '*'."))
		}
		return c.columnOrProperty(identifiers(n.MultiPartIdentifier.Identifiers))
	case *ast.VariableReference:
		v := c.frame.variable(n.Name)
		e := &expr{typ: v.typ, nullable: true, eval: func() value { return v.value }}
		if c.variablesChange {
			e.reads = c.read(volatile)
		}
		return e
	case *ast.GlobalVariableExpression:
		return c.function(n.Name, nil)
	case *ast.UnaryExpression:
		return c.unary(n)
	case *ast.BinaryExpression:
		return c.operation(n)
	case *ast.CastCall:
		return c.cast(n.Parameter, n.DataType, nil, false)
	case *ast.ConvertCall:
		return c.cast(n.Parameter, n.DataType, n.Style, false)
	case *ast.TryCastCall:
		return c.cast(n.Parameter, n.DataType, nil, true)
	case *ast.TryConvertCall:
		return c.cast(n.Parameter, n.DataType, n.Style, true)
	case *ast.FunctionCall:
		return c.call(n)
	case *ast.LeftFunctionCall:
		return c.function("LEFT", c.scalars(n.Parameters))
	case *ast.RightFunctionCall:
		return c.function("RIGHT", c.scalars(n.Parameters))
	case *ast.ParameterlessCall:
		return c.function(n.ParameterlessCallType, nil)
	case *ast.UserDefinedTypePropertyAccess:
		return c.member(n.CallTarget, n.PropertyName.Value, nil)
	case *ast.ScalarSubquery:
		return c.scalarSubquery(n.QueryExpression)
	case *ast.SearchedCaseExpression, *ast.SimpleCaseExpression, *ast.IIfCall, *ast.CoalesceExpression, *ast.NullIfExpression:
		return c.conditional(node)
	}
	return c.literal(node)
}

func (c *compiler) literal(node ast.ScalarExpression) *expr {
	number := func(text string) *expr {
		if strings.ContainsAny(text, "eE") {
			return goLiteral(floatType, text)
		}
		v, t, err := sqltype.NumberLiteral(text)
		check(err)
		return literal(t, v)
	}
	switch n := node.(type) {
	case *ast.NullLiteral:
		return literal(sqltype.Of(sqltype.Null), nil)
	case *ast.IntegerLiteral:
		return number(n.Value)
	case *ast.NumericLiteral:
		return number(n.Value)
	case *ast.RealLiteral:
		return number(n.Value)
	case *ast.MoneyLiteral:
		return goLiteral(sqltype.Of(sqltype.Money), n.Value)
	case *ast.IdentifierLiteral:
		return c.stringLiteral(sqltype.NVarChar, n.Value)
	case *ast.StringLiteral:
		if n.IsNational {
			return c.stringLiteral(sqltype.NVarChar, n.Value)
		}
		return c.stringLiteral(sqltype.VarChar, n.Value)
	case *ast.BinaryLiteral:
		digits := strings.Repeat("0", len(n.Value)%2) + n.Value[len("0x"):]
		v := must(hex.AppendDecode(value{}, []byte(digits)))
		return literal(sqltype.Sized(sqltype.VarBinary, max(len(v), 1), nil), v)
	}
	panic(unsupportedNode(node))
}

func (c *compiler) stringLiteral(k sqltype.Kind, text string) *expr {
	collation := c.state().collation
	v := sqltype.EncodeString(text, sqltype.Of(k).Collated(collation))
	length := len(v)
	if k.IsUnicode() {
		length /= 2
	}
	return literal(sqltype.Sized(k, max(length, 1), collation), v)
}

// read records a dependency on the sources, and returns them.
func (c *compiler) read(sources ...*source) []*source {
	c.reads = append(c.reads, sources...)
	return sources
}

func (c *compiler) columnOrProperty(parts []string) *expr {
	last := len(parts) - 1
	if e := c.findColumn(parts); e != nil {
		return e
	}
	if last == 0 {
		panic(fail(207, "Invalid column name '%s'.", parts[0]))
	}
	if owner := c.findColumn(parts[:last]); owner != nil && owner.typ.Kind.IsCLR() {
		return c.method(owner, parts[last], nil)
	}
	panic(fail(4104, "The multi-part identifier \"%s\" could not be bound.", strings.Join(parts, ".")))
}

// findColumn returns nil if no source has the column, or the qualifier.
func (c *compiler) findColumn(parts []string) *expr {
	qualifier, name := parts[:len(parts)-1], parts[len(parts)-1]
	for sc := c.scope; sc != nil; sc = sc.parent {
		var found *expr
		for _, src := range sc.sources {
			if !src.answersTo(qualifier) {
				continue
			}
			switch i := columnPosition(src.columns, name); {
			case i < 0 && len(qualifier) > 0:
				panic(fail(207, "Invalid column name '%s'.", name))
			case i < 0:
			case found != nil:
				panic(fail(209, "Ambiguous column name '%s'.", name))
			default:
				found = c.columnOf(sc, src, i)
				found.name = name
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

func (c *compiler) columnOf(sc *scope, src *source, i int) *expr {
	col := src.columns[i]
	if t := src.table; src.rights != nil && !src.rights.allowsColumn(permissionSelect, t.tableDef, col.id) {
		panic(failAt(14, 230, "The SELECT permission was denied on the column '%s' of the object '%s', database '%s', schema '%s'.", col.name, t.name, src.db.name, t.schema.name))
	}
	src.width = max(src.width, i+1)
	e := &expr{
		typ: col.typ, nullable: col.nullable || src.optional, name: col.name, rank: rankColumn,
		reads: c.read(src), source: src, column: i, eval: func() value { return src.row[i] },
	}
	if e.mask = src.maskOf(col); e.mask != nil {
		c.maskedReads++
	}
	if sc.grouping != nil {
		sc.grouping.bare = append(sc.grouping.bare, e)
	}
	return e
}

func (c *compiler) convert(e *expr, to *sqltype.Type, how sqltype.Conversion, explicit bool) *expr {
	if e.typ.SameAs(to) {
		return e
	}
	check(sqltype.CheckConversion(e.typ, to, explicit))
	converted := derived(to, func() value { return must(sqltype.Convert(e.eval(), e.typ, to, how)) }, e)
	converted.nullable = e.nullable
	return converted
}

// coerce converts implicitly.
func (c *compiler) coerce(e *expr, to *sqltype.Type) *expr {
	return c.convert(e, to, sqltype.Conversion{}, false)
}

// assign converts for storing in a column.
func (c *compiler) assign(e *expr, to *sqltype.Type) *expr {
	return c.convert(e, to, sqltype.Conversion{Assignment: true}, false)
}

// toString makes a string of an argument, which keeps its type if it is one.
func (c *compiler) toString(e *expr) *expr {
	if e.typ.Kind.IsString() {
		return e
	}
	length := 48 // holds any number, date or GUID
	if e.typ.Kind.HasLength() {
		length = e.typ.Length
	}
	return c.coerce(e, sqltype.Sized(sqltype.VarChar, length, c.state().collation))
}

func (c *compiler) cast(operand ast.ScalarExpression, dataType ast.DataTypeReference, style ast.ScalarExpression, try bool) *expr {
	e, to := c.scalar(operand), c.dataType(dataType, 30)
	if e.typ.Kind.IsString() {
		to = to.Collated(e.typ.Collation)
	}
	var how sqltype.Conversion
	if style != nil {
		how.Style = int(c.constantInt(style))
	}
	converted := c.convert(e, to, how, true)
	if !try {
		return derived(to, converted.eval, converted)
	}
	return derived(to, func() value {
		v, _ := sqltype.Convert(e.eval(), e.typ, to, how) // NULL if it fails
		return v
	}, e)
}

// commonType applies data type precedence, and collation precedence.
func (c *compiler) commonType(operands ...*expr) *sqltype.Type {
	t := sqltype.Of(sqltype.Null)
	var collation, rival *sqltype.Collation
	rank := collationRank(-1)
	for _, e := range operands {
		switch t = sqltype.Common(t, e.typ); {
		case !e.typ.Kind.IsString():
		case e.rank > rank:
			collation, rival, rank = e.typ.Collation, nil, e.rank
		case e.rank == rank && e.typ.Collation != collation && rank > rankDefault:
			rival = e.typ.Collation
		}
	}
	if rival != nil && t.Kind.IsString() {
		panic(fail(468, "Cannot resolve the collation conflict between \"%s\" and \"%s\".", rival.Name, collation.Name))
	}
	return t.Collated(collation)
}

// unify converts the operands to their common type.
func (c *compiler) unify(operands []*expr) (*sqltype.Type, []*expr) {
	t, converted := c.commonType(operands...), make([]*expr, len(operands))
	for i, e := range operands {
		converted[i] = c.coerce(e, t)
	}
	return t, converted
}

func (c *compiler) scalarSubquery(node ast.QueryExpression) *expr {
	q := c.singleColumn(node)
	return derived(q.columns[0].typ, func() (v value) {
		found := false
		for row := range q.rows {
			if found {
				panic(fail(512, "Subquery returned more than 1 value."))
			}
			v, found = row[0], true
		}
		return v
	}, dependency(q.reads...))
}

func (c *compiler) singleColumn(node ast.QueryExpression) *query {
	q := c.subquery(node)
	if len(q.columns) != 1 {
		panic(fail(116, "Only one expression can be specified in the select list when the subquery is not introduced with EXISTS."))
	}
	return q
}
