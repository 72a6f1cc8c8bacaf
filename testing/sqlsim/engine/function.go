package engine

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"hash/crc32"
	"math"
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/tsql"
)

// builtin is a function that takes from least to most arguments.
type builtin struct {
	least, most int
	compile     func(c *compiler, args []*expr) *expr
}

// builtins maps upper-case names to functions that SQL Server 2016 has.
type builtins map[string]builtin

const manyArguments = 254

func (c *compiler) function(name string, args []*expr) *expr {
	upper := strings.ToUpper(name)
	for _, family := range []builtins{generalFunctions, stringFunctions, dateFunctions, sessionFunctions, metadataFunctions, cdcFunctions} {
		if f, ok := family[upper]; ok {
			if len(args) < f.least || len(args) > f.most {
				panic(failAt(15, 174, "The %s function requires %d to %d argument(s).", name, f.least, f.most))
			}
			return f.compile(c, args)
		}
	}
	panic(failAt(15, 195, "'%s' is not a recognized built-in function name.", name))
}

func (c *compiler) call(n *ast.FunctionCall) *expr {
	name := strings.ToUpper(n.FunctionName.Value)
	switch {
	case n.OverClause != nil:
		panic(unsupported("window functions"))
	case n.CallTarget != nil:
		return c.member(n.CallTarget, n.FunctionName.Value, c.scalars(n.Parameters))
	case isAggregate(name):
		return c.aggregate(name, n)
	}
	return c.function(n.FunctionName.Value, c.scalars(n.Parameters))
}

// member compiles x.name, where x is a value, a type or the sys schema.
func (c *compiler) member(target ast.CallTarget, name string, args []*expr) *expr {
	switch t := target.(type) {
	case *ast.ExpressionCallTarget:
		return c.method(c.scalar(t.Expression), name, args)
	case *ast.UserDefinedTypeCallTarget:
		k, _ := sqltype.KindNamed(nameOf(t.SchemaObjectName).name)
		return c.staticMethod(k, name, args)
	case *ast.MultiPartIdentifierCallTarget:
		parts := identifiers(t.MultiPartIdentifier.Identifiers)
		if len(parts) == 1 && same(parts[0], "sys") {
			return c.function("sys."+name, args)
		}
		return c.method(c.columnOrProperty(parts), name, args)
	}
	panic(unsupportedNode(target))
}

var maxText = sqltype.Sized(sqltype.NVarChar, sqltype.Max, sqltype.DefaultCollation)

// method compiles a method or property. Their names, unlike others, are case-sensitive.
func (c *compiler) method(e *expr, name string, args []*expr) *expr {
	k := e.typ.Kind
	spatial := k == sqltype.Geometry || k == sqltype.Geography
	text := func(t *sqltype.Type, format func(value) (string, error)) *expr {
		return strict(t.Collated(c.state().collation), func(v []value) value { return sqltype.UTF16(must(format(v[0]))) }, e)
	}
	path := func(v value) (string, error) { return sqltype.Format(v, e.typ, 0) }
	switch {
	case name == tsql.CollateMethod && len(args) == 1:
		if !k.IsString() {
			panic(fail(447, "Expression type %s is invalid for COLLATE clause.", k))
		}
		t := e.typ.Collated(c.collationNamed(sqltype.DecodeString(args[0].eval(), args[0].typ)))
		collated := *c.coerce(e, t)
		collated.rank, collated.name = rankExplicit, ""
		return &collated
	case len(args) > 0:
	case k == sqltype.HierarchyID && name == "ToString":
		return text(sqltype.Of(sqltype.NVarChar), path)
	case k == sqltype.HierarchyID && name == "GetLevel":
		return strict(smallintType, func(v []value) value {
			return sqltype.Integer(int64(strings.Count(must(path(v[0])), "/")-1), sqltype.SmallInt)
		}, e)
	case spatial && (name == "STAsText" || name == "AsTextZM" || name == "ToString"):
		return text(maxText, func(v value) (string, error) { return sqltype.SpatialText(v, k, name != "STAsText") })
	case spatial && name == "STAsBinary":
		return strict(bytesType, func(v []value) value { return must(sqltype.SpatialBinary(v[0], k)) }, e)
	case spatial && name == "STSrid":
		return strict(intType, func(v []value) value { return v[0][:4] }, e)
	}
	panic(noSuchMethod(k, name))
}

func noSuchMethod(k sqltype.Kind, name string) failure {
	return fail(6506, "Could not find method '%s' for type '%s'.", name, k)
}

func (c *compiler) staticMethod(k sqltype.Kind, name string, args []*expr) *expr {
	t, spatial := sqltype.Of(k), k == sqltype.Geometry || k == sqltype.Geography
	switch {
	case k.IsCLR() && name == "Parse" && len(args) == 1:
		return c.coerce(c.toString(args[0]), t)
	case k == sqltype.HierarchyID && name == "GetRoot" && len(args) == 0:
		return literal(t, value{})
	case spatial && name == "STGeomFromText" && len(args) == 2:
		return strict(t, func(v []value) value {
			return must(sqltype.SpatialFromText(sqltype.DecodeUTF16(v[0]), k, int(sqltype.Int64(v[1]))))
		}, c.coerce(args[0], maxText), c.coerce(args[1], intType))
	case spatial && name == "Point" && len(args) == 3:
		x, y := args[0], args[1]
		if k == sqltype.Geography {
			x, y = y, x // it takes the latitude first
		}
		return strict(t, func(v []value) value {
			return must(sqltype.SpatialPoint(sqltype.Float64(v[0], floatType), sqltype.Float64(v[1], floatType), k, int(sqltype.Int64(v[2]))))
		}, c.coerce(x, floatType), c.coerce(y, floatType), c.coerce(args[2], intType))
	}
	panic(noSuchMethod(k, name))
}

var generalFunctions = builtins{
	"ISNULL":          {2, 2, (*compiler).isNull},
	"CHOOSE":          {2, manyArguments, (*compiler).choose},
	"NEWID":           {0, 0, newID},
	"NEWSEQUENTIALID": {0, 0, newID},
	"RAND":            {0, 0, func(c *compiler, _ []*expr) *expr { return goLiteral(floatType, c.random().Float64()) }},
	"ABS":             {1, 1, absolute},
	"ROUND":           {2, 3, round},
	"FLOOR":           {1, 1, toWhole(-1)},
	"CEILING":         {1, 1, toWhole(1)},
	"POWER":           {2, 2, raise},
	"HASHBYTES":       {2, 2, hashBytes},
	"CHECKSUM":        {1, manyArguments, checksum},
	"DATALENGTH":      {1, 1, dataLength},

	"SQL_VARIANT_PROPERTY": {2, 2, variantProperty},
}

func newID(c *compiler, _ []*expr) *expr {
	return &expr{typ: sqltype.Of(sqltype.GUID), nullable: true, reads: c.read(volatile), eval: func() value { return randomGUID(c.random()) }}
}

// toNumber widens the small integers, and makes a float of what is no number.
func (c *compiler) toNumber(e *expr) *expr {
	switch k := e.typ.Kind; {
	case k == sqltype.TinyInt || k == sqltype.SmallInt || k == sqltype.Null:
		return c.coerce(e, intType)
	case k > sqltype.Bit && k.IsExact():
		return e
	}
	return c.coerce(e, floatType)
}

func absolute(c *compiler, args []*expr) *expr {
	e := c.toNumber(args[0])
	return strict(e.typ, func(v []value) value {
		if sqltype.Float64(v[0], e.typ) < 0 {
			return must(sqltype.Negate(v[0], e.typ, e.typ))
		}
		return v[0]
	}, e)
}

func round(c *compiler, args []*expr) *expr {
	e, truncate := c.toNumber(args[0]), append(args, goLiteral(intType, 0))[2]
	return strict(e.typ, func(v []value) value {
		return must(sqltype.Round(v[0], e.typ, int(sqltype.Int64(v[1])), sqltype.Int64(v[2]) != 0))
	}, e, c.coerce(args[1], intType), c.coerce(truncate, intType))
}

// toWhole rounds down if direction is -1, and up if it is 1.
func toWhole(direction int) func(*compiler, []*expr) *expr {
	return func(c *compiler, args []*expr) *expr {
		e := c.toNumber(args[0])
		t, order := e.typ, sqltype.Comparator(e.typ, e.typ)
		if t.Kind.IsDecimal() {
			t = sqltype.DecimalOf(t.Precision, 0)
		}
		return strict(t, func(v []value) value {
			whole, adjustment := must(sqltype.Round(v[0], e.typ, 0, true)), 0
			if order(v[0], whole) == direction {
				adjustment = direction
			}
			return must(sqltype.Arithmetic('+', whole, e.typ, sqltype.Integer(int64(adjustment), sqltype.Int), intType, t))
		}, e)
	}
}

func raise(c *compiler, args []*expr) *expr {
	base := c.toNumber(args[0])
	t := base.typ
	if t.Kind.IsDecimal() {
		t = sqltype.DecimalOf(38, t.Scale)
	}
	return strict(t, func(v []value) value {
		return must(sqltype.FromFloat(math.Pow(sqltype.Float64(v[0], base.typ), sqltype.Float64(v[1], floatType)), t))
	}, base, c.coerce(args[1], floatType))
}

var hashes = map[string]func() hash.Hash{"MD5": md5.New, "SHA": sha1.New, "SHA1": sha1.New, "SHA2_256": sha256.New, "SHA2_512": sha512.New}

func hashBytes(c *compiler, args []*expr) *expr {
	if k := args[1].typ.Kind; !k.HasLength() {
		panic(fail(8116, "Argument data type %s is invalid for argument 2 of hashbytes function.", k))
	}
	algorithm := c.toString(args[0])
	return strict(sqltype.Of(sqltype.VarBinary), func(v []value) value {
		newHash := hashes[strings.ToUpper(sqltype.DecodeString(v[0], algorithm.typ))]
		if newHash == nil {
			return nil
		}
		h := newHash()
		h.Write(v[1])
		return h.Sum(nil)
	}, algorithm, args[1])
}

// checksum is equal for values that compare equal, but is not SQL Server's number.
func checksum(_ *compiler, args []*expr) *expr {
	row := make([]value, len(args))
	var key []byte
	return derived(intType, func() value {
		for i, arg := range args {
			row[i] = arg.eval()
		}
		key = appendRowKey(key[:0], row, args)
		return sqltype.Integer(int64(int32(crc32.ChecksumIEEE(key))), sqltype.Int)
	}, args...)
}

// lengthType is the type of a length or position within a value of type t.
func lengthType(t *sqltype.Type) *sqltype.Type {
	if t.IsMax() {
		return bigintType
	}
	return intType
}

func dataLength(_ *compiler, args []*expr) *expr {
	t := lengthType(args[0].typ)
	return strict(t, func(v []value) value {
		if args[0].typ.Kind == sqltype.Variant {
			v[0], _ = sqltype.Unwrap(v[0])
		}
		return sqltype.Integer(int64(len(v[0])), t.Kind)
	}, args...)
}

func variantProperty(c *compiler, args []*expr) *expr {
	return strict(variantType, func(v []value) value {
		_, t := sqltype.Unwrap(v[0])
		return property(sqltype.DecodeUTF16(v[1]), map[string]any{
			"basetype": t.Kind.String(), "precision": t.Precision, "scale": t.Scale, "maxlength": t.Size(), "collation": collationName(t),
		})
	}, c.coerce(args[0], variantType), c.coerce(args[1], maxText))
}

// property returns, as a sql_variant, the entry with that name in lower case.
func property(name string, properties map[string]any) value {
	x, known := properties[strings.ToLower(name)]
	if !known {
		panic(unsupported("the property %s", name))
	}
	t := sqltype.Sysname(sqltype.DefaultCollation)
	if _, ok := x.(int); ok {
		t = intType
	}
	return sqltype.Wrap(must(sqltype.FromGo(x, t)), t)
}

func collationName(t *sqltype.Type) any {
	if t.Collation == nil {
		return nil
	}
	return t.Collation.Name
}

// coerceAll converts each argument to the type at its position.
func (c *compiler) coerceAll(args []*expr, types ...*sqltype.Type) []*expr {
	args = slices.Clone(args)
	for i := range args {
		args[i] = c.coerce(args[i], types[min(i, len(types)-1)])
	}
	return args
}
