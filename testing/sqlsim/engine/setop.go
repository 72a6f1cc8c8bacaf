package engine

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// setOperation compiles UNION, EXCEPT and INTERSECT.
func (c *compiler) setOperation(n *ast.BinaryQueryExpression, final bool) *query {
	tablesBefore := c.countedTables
	first, second := c.subquery(n.FirstQueryExpression), c.subquery(n.SecondQueryExpression)
	if len(first.columns) != len(second.columns) {
		panic(fail(205, "All queries combined using a UNION, INTERSECT or EXCEPT operator must have an equal number of expressions in their target lists."))
	}
	q := &query{reads: slices.Concat(first.reads, second.reads)}
	current := make([]value, len(first.columns))
	for i, a := range first.columns {
		b := second.columns[i]
		q.columns = append(q.columns, &expr{
			name: a.name, typ: c.commonType(a, b), nullable: a.nullable || b.nullable, rank: max(a.rank, b.rank), mask: cmp.Or(a.mask, b.mask),
			eval: func() value { return current[i] },
		})
	}
	left, right := converted(first, q.columns, current), converted(second, q.columns, current)
	if operation := n.BinaryQueryExpressionType; operation == "Union" {
		q.rows = chain(left, right)
	} else {
		q.rows = members(left, right, q.columns, operation == "Intersect")
	}
	if !n.All {
		q.rows = deduplicate(q.rows, q.columns)
	}
	if order := c.orderBy(q, n.OrderByClause); order != nil {
		q.rows = c.sorted(q.rows, len(q.columns), order, c.countedTables > tablesBefore)
	} else if final {
		q.rows = shuffledTies(q.rows, len(q.columns), nil, c.random())
	}
	return q
}

// converted yields q's rows, in row, as the columns' types.
func converted(q *query, columns []*expr, row []value) iter.Seq[[]value] {
	for i, e := range columns {
		check(sqltype.CheckConversion(q.columns[i].typ, e.typ, false))
	}
	return func(yield func([]value) bool) {
		for original := range q.rows {
			for i, e := range columns {
				row[i] = must(sqltype.Convert(original[i], q.columns[i].typ, e.typ, sqltype.Conversion{}))
			}
			if !yield(row) {
				return
			}
		}
	}
}

func chain(parts ...iter.Seq[[]value]) iter.Seq[[]value] {
	return func(yield func([]value) bool) {
		for _, part := range parts {
			for row := range part {
				if !yield(row) {
					return
				}
			}
		}
	}
}

// members yields the rows that are, or that are not, in the set.
func members(rows, set iter.Seq[[]value], columns []*expr, wanted bool) iter.Seq[[]value] {
	return func(yield func([]value) bool) {
		present := map[string]bool{}
		for row := range set {
			present[string(appendRowKey(nil, row, columns))] = true
		}
		for row := range rows {
			if present[string(appendRowKey(nil, row, columns))] == wanted && !yield(row) {
				return
			}
		}
	}
}
