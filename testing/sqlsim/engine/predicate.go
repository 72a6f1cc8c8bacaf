package engine

import (
	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// truth is ordered so that AND is the minimum and OR the maximum.
type truth int8

const (
	isFalse truth = iota
	isUnknown
	isTrue
)

func truthOf(b bool) truth {
	if b {
		return isTrue
	}
	return isFalse
}

// relation is a set of the outcomes of a comparison, or a test for NULL.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
	isNull
	isNotNull
)

func (r relation) reversed() relation { return r&^(less|greater) | r&less<<2 | r&greater>>2 }

// admits takes the -1, 0 or 1 of a comparison.
func (r relation) admits(order int) bool { return r&(1<<(order+1)) != 0 }

var relations = map[string]relation{
	"Equals": equal, "LessThan": less, "GreaterThan": greater,
	"LessThanOrEqualTo": less | equal, "NotGreaterThan": less | equal,
	"GreaterThanOrEqualTo": greater | equal, "NotLessThan": greater | equal,
	"NotEqualToBrackets": less | greater, "NotEqualToExclamation": less | greater,
}

// predicate is a compiled condition, with as much of its shape as can make it a seek.
type predicate struct {
	test  func() truth
	reads []*source

	all, any []*predicate // the terms of an AND, or of an OR
	relation relation
	// The two sides of a comparison as they were written, and as they are compared.
	written, compared [2]*expr
}

func (c *compiler) predicate(node ast.BooleanExpression) *predicate {
	switch n := node.(type) {
	case *ast.BooleanParenthesisExpression:
		return c.predicate(n.Expression)
	case *ast.BooleanNotExpression:
		return negatedIf(true, c.predicate(n.Expression))
	case *ast.BooleanBinaryExpression:
		if n.BinaryExpressionType == "And" {
			return conjunction(c.predicate(n.FirstExpression), c.predicate(n.SecondExpression))
		}
		return disjunction(c.predicate(n.FirstExpression), c.predicate(n.SecondExpression))
	case *ast.BooleanComparisonExpression:
		if r, ok := relations[n.ComparisonType]; ok {
			return c.compare(r, c.scalar(n.FirstExpression), c.scalar(n.SecondExpression))
		}
	case *ast.BooleanIsNullExpression:
		if n.IsNot {
			return nullTest(isNotNull, c.scalar(n.Expression))
		}
		return nullTest(isNull, c.scalar(n.Expression))
	case *ast.BooleanTernaryExpression:
		e := c.scalar(n.FirstExpression)
		between := conjunction(c.compare(greater|equal, e, c.scalar(n.SecondExpression)), c.compare(less|equal, e, c.scalar(n.ThirdExpression)))
		return negatedIf(n.TernaryExpressionType == "NotBetween", between)
	case *ast.BooleanInExpression:
		return negatedIf(n.NotDefined, c.in(n))
	case *ast.BooleanLikeExpression:
		return negatedIf(n.NotDefined, c.like(n))
	case *ast.ExistsPredicate:
		q := c.subquery(n.Subquery)
		exists := derived(bitType, func() value {
			for range q.rows {
				return value{1}
			}
			return nil
		}, dependency(q.reads...))
		return nullTest(isNotNull, exists)
	}
	panic(unsupportedNode(node))
}

func negatedIf(negate bool, p *predicate) *predicate {
	if !negate {
		return p
	}
	return &predicate{reads: p.reads, test: func() truth { return isTrue - p.test() }}
}

func readsOf(terms []*predicate) (reads []*source) {
	for _, term := range terms {
		reads = append(reads, term.reads...)
	}
	return reads
}

func conjunction(terms ...*predicate) *predicate {
	return &predicate{all: terms, reads: readsOf(terms), test: func() truth {
		result := isTrue
		for i := 0; i < len(terms) && result != isFalse; i++ {
			result = min(result, terms[i].test())
		}
		return result
	}}
}

func disjunction(terms ...*predicate) *predicate {
	return &predicate{any: terms, reads: readsOf(terms), test: func() truth {
		result := isFalse
		for i := 0; i < len(terms) && result != isTrue; i++ {
			result = max(result, terms[i].test())
		}
		return result
	}}
}

// conjuncts flattens nested ANDs.
func (p *predicate) conjuncts() (terms []*predicate) {
	if p.all == nil {
		return []*predicate{p}
	}
	for _, term := range p.all {
		terms = append(terms, term.conjuncts()...)
	}
	return terms
}

func holds(filters []*predicate) bool {
	for _, filter := range filters {
		if filter.test() != isTrue {
			return false
		}
	}
	return true
}

func nullTest(r relation, e *expr) *predicate {
	return &predicate{
		relation: r, written: [2]*expr{e}, reads: e.reads,
		test: func() truth { return truthOf((e.eval() == nil) == (r == isNull)) },
	}
}

func (c *compiler) compare(r relation, a, b *expr) *predicate {
	x, y := c.comparable(a, b)
	order := sqltype.Comparator(x.typ, y.typ)
	return &predicate{
		relation: r, written: [2]*expr{a, b}, compared: [2]*expr{x, y}, reads: append(a.reads[:len(a.reads):len(a.reads)], b.reads...),
		test: func() truth {
			left, right := x.eval(), y.eval()
			if left == nil || right == nil {
				return isUnknown
			}
			return truthOf(r.admits(order(left, right)))
		},
	}
}

// comparable brings two operands into one family, converting only what it must
// and losing nothing by length or scale.
func (c *compiler) comparable(a, b *expr) (*expr, *expr) {
	common := c.commonType(a, b)
	ka, kb := a.typ.Kind, b.typ.Kind
	if !ka.IsComparable() || !kb.IsComparable() || min(ka, kb) == sqltype.Time && max(ka, kb) != sqltype.Time {
		panic(fail(402, "The data types %s and %s are incompatible in the comparison.", ka, kb))
	}
	family := common.Kind.Family()
	fit := func(e *expr) *expr {
		switch k := e.typ.Kind; {
		case family == sqltype.Strings:
			if k.IsString() && k.IsUnicode() == common.Kind.IsUnicode() && e.typ.Collation == common.Collation {
				return e
			}
			return c.coerce(e, sqltype.Sized(common.Kind, sqltype.Max, common.Collation))
		case k != sqltype.Null && k.Family() == family:
			return e
		case k.IsInteger() && family == sqltype.Decimals:
			return c.coerce(e, sqltype.DecimalOf(19, 0))
		}
		return c.coerce(e, common)
	}
	return fit(a), fit(b)
}

func (c *compiler) in(n *ast.BooleanInExpression) *predicate {
	e := c.scalar(n.Expression)
	if n.Subquery == nil {
		terms := make([]*predicate, len(n.Values))
		for i, candidate := range c.scalars(n.Values) {
			terms[i] = c.compare(equal, e, candidate)
		}
		return disjunction(terms...)
	}
	q := c.singleColumn(n.Subquery)
	var current value
	probe, member := c.comparable(e, &expr{
		typ: q.columns[0].typ, rank: q.columns[0].rank, reads: []*source{volatile}, eval: func() value { return current },
	})
	var members map[string]bool
	keyOf := func(v value, t *sqltype.Type) string { return string(sqltype.AppendKey(nil, v, t, false)) }
	return &predicate{reads: append(e.reads[:len(e.reads):len(e.reads)], q.reads...), test: func() truth {
		if members == nil || len(q.reads) > 0 {
			members = map[string]bool{}
			for row := range q.rows {
				current = row[0]
				members[keyOf(member.eval(), member.typ)] = true
			}
		}
		switch v := probe.eval(); {
		case v != nil && members[keyOf(v, probe.typ)]:
			return isTrue
		case v == nil && len(members) > 0 || members[keyOf(nil, member.typ)]:
			return isUnknown
		}
		return isFalse
	}}
}
