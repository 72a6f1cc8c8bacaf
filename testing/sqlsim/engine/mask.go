package engine

import (
	"iter"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// mask is a column's dynamic data mask. Conditions and ordering see through it;
// it is applied only to values that leave a query.
type mask struct {
	text string // as it was declared
	name string

	prefix, suffix int // the characters that partial() shows
	padding        string
	low, high      float64 // of random()
}

var defaultMask = &mask{text: "default()", name: "default"}

var (
	plainMask   = regexp.MustCompile(`(?i)^\s*(default|email)\s*\(\s*\)\s*$`)
	partialMask = regexp.MustCompile(`(?i)^\s*partial\s*\(\s*(\d+)\s*,\s*"([^"]*)"\s*,\s*(\d+)\s*\)\s*$`)
	randomMask  = regexp.MustCompile(`(?i)^\s*random\s*\(\s*(-?[\d.]+)\s*,\s*(-?[\d.]+)\s*\)\s*$`)
)

// maskFor parses the masking function of a column, or returns nil if none is given.
func (c *compiler) maskFor(col *column, function ast.ScalarExpression) *mask {
	if function == nil {
		return nil
	}
	m, fits := &mask{text: c.constantText(function)}, col.typ.Kind.IsString()
	if parts := plainMask.FindStringSubmatch(m.text); parts != nil {
		m.name = strings.ToLower(parts[1])
		fits = fits || m.name == "default"
	} else if parts := partialMask.FindStringSubmatch(m.text); parts != nil {
		m.name, m.prefix, m.padding, m.suffix = "partial", number(parts[1]), parts[2], number(parts[3])
	} else if parts := randomMask.FindStringSubmatch(m.text); parts != nil {
		m.name, m.low, m.high = "random", must(strconv.ParseFloat(parts[1], 64)), must(strconv.ParseFloat(parts[2], 64))
		fits = col.typ.Kind.IsNumber()
	} else {
		panic(fail(16002, "Invalid data masking function in column '%s'.", col.name))
	}
	if !fits || col.computed != nil {
		panic(fail(16003, "The data type of column '%s' does not support data masking function '%s'.", col.name, m.name))
	}
	if k := col.typ.Kind; k.IsCLR() || k == sqltype.Variant || k == sqltype.JSON || k == sqltype.Vector {
		panic(unsupported("masks on %s", k))
	}
	return m
}

func (m *mask) definition() any { return present(m, func(m *mask) any { return m.text }) }

func (m *mask) apply(v value, t *sqltype.Type, random *rand.Rand) value {
	text := func(s string) value { return must(sqltype.FromString(s, t, sqltype.Conversion{})) }
	switch k := t.Kind; {
	case v == nil:
		return nil
	case m.name == "random" && k.IsNumber():
		return must(sqltype.FromFloat(m.low+random.Float64()*(m.high-m.low), t))
	case m.name == "email" && k.IsString():
		shown := []rune(sqltype.DecodeString(v, t))
		return text(string(shown[:min(1, len(shown))]) + "XXX@XXXX.com")
	case m.name == "partial" && k.IsString():
		if shown := []rune(sqltype.DecodeString(v, t)); len(shown) > m.prefix+m.suffix {
			return text(string(shown[:m.prefix]) + m.padding + string(shown[len(shown)-m.suffix:]))
		}
		return text(m.padding)
	case k.IsString():
		return text("xxxx")
	case k.IsNumber():
		return must(sqltype.FromGo(0, t))
	case k.IsTemporal():
		return must(sqltype.FromTime(sqltype.Epoch, t))
	case k.IsBinary():
		return must(sqltype.FromGo([]byte{'0'}, t))
	case k == sqltype.GUID:
		return make(value, t.Size())
	case k == sqltype.XML:
		return text("<masked />")
	}
	return nil
}

// maskOf returns the mask that this login sees one of the source's columns through, if any.
func (src *source) maskOf(col *column) *mask {
	if col.mask == nil || src.table != nil && (src.rights == nil || src.rights.allowsColumn(permissionUnmask, src.table.tableDef, col.id)) {
		return nil
	}
	return col.mask
}

// selectItem compiles an item of a select list. Whatever is computed from a masked column is masked wholly.
func (c *compiler) selectItem(node ast.ScalarExpression) *expr {
	before := c.maskedReads
	e := *c.scalar(node)
	if e.mask == nil && c.maskedReads > before {
		e.mask = defaultMask
	}
	return &e
}

func (e *expr) isMasked() bool { return e.mask != nil }

// masked applies the columns' masks to rows that leave a query.
func (c *compiler) masked(rows iter.Seq[[]value], columns []*expr) iter.Seq[[]value] {
	if !slices.ContainsFunc(columns, (*expr).isMasked) {
		return rows
	}
	return func(yield func([]value) bool) {
		shown := make([]value, len(columns))
		for row := range rows {
			for i, e := range columns {
				if shown[i] = row[i]; e.mask != nil {
					shown[i] = e.mask.apply(row[i], e.typ, c.random())
				}
			}
			if !yield(shown) {
				return
			}
		}
	}
}

// copyMasks gives a table's change tables the masks that it now has.
func (st *dbState) copyMasks(def *tableDef) {
	for _, ci := range st.instancesOf(def.id) {
		for i, captured := range ci.columns {
			changes, at := st.table(ci.changeTableID), def.position(captured.id)
			if at >= 0 && changes.columns[firstCapturedColumn+i].mask != def.columns[at].mask {
				next := changes.clone()
				next.changeColumn(firstCapturedColumn+i, func(col *column) { col.mask = def.columns[at].mask })
				st.putTable(&table{tableDef: next, trees: changes.trees})
			}
		}
	}
}
