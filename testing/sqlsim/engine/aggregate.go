package engine

import (
	"slices"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// grouping collects what a query groups by and aggregates.
type grouping struct {
	keys       []*expr
	keyColumns []*expr // the columns in keys
	bare       []*expr // the columns used outside aggregates
	aggregates []*aggregate
	having     []*predicate
	// results is what the aggregates' expressions read.
	results *source
}

func (g *grouping) isUsed() bool { return len(g.keys)+len(g.aggregates)+len(g.having) > 0 }

type aggregate struct {
	name     string
	operand  *expr // nil in COUNT(*)
	distinct bool
	typ      *sqltype.Type
	sumType  *sqltype.Type
	order    func(a, b value) int
	result   value
}

// accumulator is one aggregate's state for one group.
type accumulator struct {
	count int64
	value value
	seen  map[string]bool
}

func isAggregate(name string) bool {
	return slices.Contains([]string{"COUNT", "COUNT_BIG", "SUM", "AVG", "MIN", "MAX", "CHECKSUM_AGG"}, name)
}

// groupBy compiles the keys. The clauses compiled after it may hold aggregates.
func (c *compiler) groupBy(j *join, g *grouping, clause *ast.GroupByClause) {
	j.grouping = g
	if clause == nil {
		return
	}
	for _, specification := range clause.GroupingSpecifications {
		key, ok := specification.(*ast.ExpressionGroupingSpecification)
		if !ok || clause.All || clause.GroupByOption == "Rollup" || clause.GroupByOption == "Cube" {
			panic(unsupported("grouping sets"))
		}
		g.keys = append(g.keys, c.scalar(key.Expression))
	}
	g.keyColumns, g.bare = g.bare, nil
}

func (c *compiler) aggregate(name string, call *ast.FunctionCall) *expr {
	sc := c.scope
	if sc == nil || sc.grouping == nil {
		panic(failAt(15, 147, "An aggregate may not appear here."))
	}
	if len(call.Parameters) != 1 {
		panic(failAt(15, 174, "The %s function requires 1 argument(s).", name))
	}
	g, a := sc.grouping, &aggregate{name: name, distinct: call.UniqueRowFilter == "Distinct"}
	counts := name == "COUNT" || name == "COUNT_BIG"
	if star, ok := call.Parameters[0].(*ast.ColumnReferenceExpression); !counts || !ok || star.MultiPartIdentifier != nil {
		sc.grouping = nil
		a.operand = c.scalar(call.Parameters[0])
		sc.grouping = g
	}
	a.resolveType()
	g.aggregates = append(g.aggregates, a)
	e := &expr{typ: a.typ, nullable: true, reads: c.read(g.results), eval: func() value { return a.result }}
	if a.order != nil {
		e.rank = a.operand.rank
	}
	return e
}

func (a *aggregate) resolveType() {
	switch a.name {
	case "COUNT":
		a.typ = intType
		return
	case "COUNT_BIG":
		a.typ = bigintType
		return
	}
	t := a.operand.typ
	switch k := t.Kind; {
	case k == sqltype.Bit || k == sqltype.Null || !k.IsComparable():
	case a.name == "MIN" || a.name == "MAX":
		a.typ, a.order = t, sqltype.Comparator(t, t)
	case k.IsInteger():
		a.typ = sqltype.Of(max(k, sqltype.Int))
	case a.name == "CHECKSUM_AGG":
	case k.IsMoney():
		a.typ = sqltype.Of(sqltype.Money)
	case k.IsFloat():
		a.typ = floatType
	case k.IsDecimal():
		a.typ = &sqltype.Type{Kind: k, Precision: 38, Scale: t.Scale}
	}
	if a.sumType = a.typ; a.typ == nil {
		panic(fail(8117, "Operand data type %s is invalid for %s operator.", t.Kind, a.name))
	}
	if a.name == "AVG" && t.Kind.IsDecimal() {
		a.typ = &sqltype.Type{Kind: t.Kind, Precision: 38, Scale: max(t.Scale, 6)}
	}
}

func (a *aggregate) add(acc *accumulator) {
	if a.operand == nil {
		acc.count++
		return
	}
	v, t := a.operand.eval(), a.operand.typ
	if v == nil {
		return
	}
	if a.distinct {
		key := string(sqltype.AppendKey(nil, v, t, false))
		if acc.seen[key] {
			return
		}
		if acc.seen == nil {
			acc.seen = map[string]bool{}
		}
		acc.seen[key] = true
	}
	switch acc.count++; {
	case a.sumType == nil:
	case acc.value == nil:
		acc.value = must(sqltype.Convert(v, t, a.sumType, sqltype.Conversion{}))
	case a.order != nil:
		if (a.order(v, acc.value) < 0) == (a.name == "MIN") {
			acc.value = v
		}
	case a.name == "CHECKSUM_AGG":
		acc.value = must(sqltype.Arithmetic('^', acc.value, a.sumType, v, t, a.sumType))
	default:
		acc.value = must(sqltype.Arithmetic('+', acc.value, a.sumType, v, t, a.sumType))
	}
}

func (a *aggregate) finish(acc *accumulator) {
	switch a.result = acc.value; {
	case a.sumType == nil:
		a.result = must(sqltype.FromGo(acc.count, a.typ))
	case a.name == "AVG" && acc.count > 0:
		a.result = must(sqltype.Arithmetic('/', acc.value, a.sumType, sqltype.Integer(acc.count, sqltype.BigInt), bigintType, a.typ))
	}
}

// group keeps its first row of each source, from which its keys are evaluated again.
type group struct {
	rows         [][]value
	accumulators []accumulator
}

// aggregation returns a function that, like plan.run, visits each group.
func (c *compiler) aggregation(j *join, g *grouping) func(skip int64, yield func() bool) {
	for _, e := range g.bare {
		if !slices.ContainsFunc(g.keyColumns, e.isSameColumn) {
			panic(fail(8120, "Column '%s' is invalid in the select list because it is not contained in either an aggregate function or the GROUP BY clause.", e.name))
		}
	}
	collect := c.extremes(j, g)
	if collect == nil {
		p := c.plan(j, nil)
		collect = func() []*group { return g.collect(j, p) }
	}
	return func(skip int64, yield func() bool) {
		for _, group := range collect() {
			for i, row := range group.rows {
				copy(j.sources[i].row, row)
			}
			for i, a := range g.aggregates {
				a.finish(&group.accumulators[i])
			}
			if holds(g.having) {
				if skip--; skip < 0 && !yield() {
					return
				}
			}
		}
	}
}

func (g *grouping) newGroup() *group {
	return &group{accumulators: make([]accumulator, len(g.aggregates))}
}

func (g *grouping) collect(j *join, p *plan) (groups []*group) {
	byKey := map[string]*group{}
	var key []byte
	var current *group
	if len(g.keys) == 0 {
		current = g.newGroup()
		groups = append(groups, current)
	}
	p.run(0, func() bool {
		if len(g.keys) > 0 {
			key = key[:0]
			for _, e := range g.keys {
				requireComparable(e)
				key = sqltype.AppendKey(key, e.eval(), e.typ, false)
			}
			if current = byKey[string(key)]; current == nil {
				current = g.newGroup()
				for _, src := range j.sources {
					current.rows = append(current.rows, slices.Clone(src.row[:src.width]))
				}
				byKey[string(key)], groups = current, append(groups, current)
			}
		}
		for i, a := range g.aggregates {
			a.add(&current.accumulators[i])
		}
		return true
	})
	return groups
}

// extremes answers a query of nothing but MIN and MAX from the ends of indexes,
// or returns nil if it cannot.
func (c *compiler) extremes(j *join, g *grouping) func() []*group {
	if len(g.keys) > 0 {
		return nil
	}
	var plans []*plan
	for _, a := range g.aggregates {
		if a.order == nil {
			return nil
		}
		p := c.plan(j, []sortKey{{a.operand, a.name == "MAX"}})
		if plans = append(plans, p); !p.ordered {
			return nil
		}
	}
	return func() []*group {
		only := g.newGroup()
		for i, p := range plans {
			p.run(0, func() bool {
				g.aggregates[i].add(&only.accumulators[i])
				return only.accumulators[i].count == 0
			})
		}
		return []*group{only}
	}
}
