package engine

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

// query is a compiled query. rows may be run many times, and reuses its slice.
type query struct {
	columns   []*expr // for their names and types only
	rows      iter.Seq[[]value]
	reads     []*source // of the queries around it
	orderedBy []int
	assigns   bool // it sets variables instead of returning a result
	bounded   bool // it has TOP or OFFSET
}

func (c *compiler) subquery(node ast.QueryExpression) *query {
	q := c.query(node, false)
	if len(q.orderedBy) > 0 && !q.bounded {
		panic(failAt(15, 1033, "The ORDER BY clause is invalid in views, inline functions, derived tables, subqueries, and common table expressions, unless TOP, OFFSET or FOR XML is also specified."))
	}
	return q
}

// query compiles a query. If the order of its rows shows, because they are final
// or TOP picks among them, whatever ORDER BY leaves open is shuffled.
func (c *compiler) query(node ast.QueryExpression, final bool) *query {
	switch n := node.(type) {
	case *ast.QueryParenthesisExpression:
		return c.query(n.QueryExpression, final)
	case *ast.BinaryQueryExpression:
		return c.setOperation(n, final)
	case *ast.QuerySpecification:
		mark, maskedBefore := len(c.reads), c.maskedReads
		j, leave := c.enterScope()
		defer leave()
		g := &grouping{results: &source{}}
		q := c.specification(n, j, g, final)
		q.reads = slices.DeleteFunc(slices.Clone(c.reads[mark:]), func(src *source) bool {
			return src == g.results || slices.Contains(j.sources, src)
		})
		c.reads = append(slices.Clip(c.reads[:mark]), q.reads...)
		if c.maskedReads = maskedBefore; slices.ContainsFunc(q.columns, (*expr).isMasked) {
			c.maskedReads++
		}
		return q
	}
	panic(unsupportedNode(node))
}

func (c *compiler) specification(n *ast.QuerySpecification, j *join, g *grouping, final bool) *query {
	tablesBefore := c.countedTables
	window := c.window(n.TopRowFilter, n.OffsetClause)
	if n.OffsetClause != nil && n.OrderByClause == nil {
		panic(failAt(15, 102, "Incorrect syntax near 'OFFSET'."))
	}
	c.addFrom(j, n.FromClause)
	c.addWhere(j, n.WhereClause)
	c.groupBy(j, g, n.GroupByClause)
	q := &query{bounded: n.TopRowFilter != nil || n.OffsetClause != nil}
	assignments := c.selectList(q, j, n.SelectElements)
	if n.HavingClause != nil {
		g.having = []*predicate{c.predicate(n.HavingClause.SearchCondition)}
	}
	order, distinct := c.orderBy(q, n.OrderByClause), n.UniqueRowFilter == "Distinct"
	if distinct && slices.Contains(q.orderedBy, 0) {
		panic(failAt(15, 145, "ORDER BY items must appear in the select list if SELECT DISTINCT is specified."))
	}
	var each func(skip int64, yield func() bool)
	sorts, shuffles := len(order) > 0, final || q.bounded
	if g.isUsed() {
		each = c.aggregation(j, g)
	} else {
		p := c.plan(j, order)
		each, sorts = p.run, !p.ordered
		shuffles = shuffles && !p.leavesNoTies(order) && (len(order) > 0 || distinct || !p.shuffleScan())
	}
	counted := c.countedTables > tablesBefore
	q.rows = func(yield func([]value) bool) {
		skip, limit := window()
		var rows iter.Seq[[]value]
		if !sorts && !distinct && !shuffles {
			rows, skip = project(q.columns, each, skip), 0
		} else if rows = project(q.columns, each, 0); distinct {
			rows = deduplicate(rows, q.columns)
		}
		if sorts {
			rows = c.sorted(rows, len(q.columns), order, counted)
		} else if shuffles {
			rows = shuffledTies(rows, len(q.columns), order, c.random())
		}
		if q.bounded {
			rows = slice(rows, skip, limit)
		}
		if !q.assigns {
			rows(yield)
			return
		}
		c.masked(rows, q.columns)(func(row []value) bool {
			for i, v := range assignments {
				v.value = row[i]
			}
			return yield(row)
		})
	}
	return q
}

// window compiles TOP, or OFFSET and FETCH.
func (c *compiler) window(top *ast.TopRowFilter, offset *ast.OffsetClause) func() (skip, limit int64) {
	count := func(node ast.ScalarExpression, fallback, least int64) func() int64 {
		if node == nil {
			return func() int64 { return fallback }
		}
		e := c.coerce(c.scalar(node), bigintType)
		return func() int64 {
			v := e.eval()
			if v == nil || sqltype.Int64(v) < least {
				panic(failAt(15, 1014, "A TOP, OFFSET or FETCH clause contains an invalid value."))
			}
			return sqltype.Int64(v)
		}
	}
	skip, limit := count(nil, 0, 0), count(nil, math.MaxInt64, 0)
	switch {
	case top != nil && offset != nil:
		panic(failAt(15, 10741, "A TOP can not be used in the same query or sub-query as a OFFSET."))
	case top != nil:
		limit = count(top.Expression, 0, 0)
	case offset != nil:
		skip, limit = count(offset.OffsetExpression, 0, 0), count(offset.FetchExpression, math.MaxInt64, 1)
	}
	return func() (int64, int64) { return skip(), limit() }
}

// selectList sets q's columns, and returns the variables that they are assigned to.
func (c *compiler) selectList(q *query, j *join, elements []ast.SelectElement) (assignments []*variable) {
	for _, element := range elements {
		switch element := element.(type) {
		case *ast.SelectScalarExpression:
			e := c.selectItem(element.Expression)
			if element.ColumnName != nil {
				e.name = element.ColumnName.Value
			}
			q.columns = append(q.columns, e)
		case *ast.SelectStarExpression:
			before := len(q.columns)
			for _, src := range j.sources {
				if element.Qualifier == nil || src.answersTo(identifiers(element.Qualifier.Identifiers)) {
					for i, col := range src.columns {
						if !col.hidden {
							q.columns = append(q.columns, c.columnOf(j.scope, src, i))
						}
					}
				}
			}
			if len(q.columns) == before {
				panic(fail(263, "Must specify table to select from."))
			}
		case *ast.SelectSetVariable:
			c.variablesChange = true
			v := c.frame.variable(element.Variable.Name)
			before := c.maskedReads
			e := *c.coerce(c.compound(element.AssignmentKind, element.Variable, element.Expression), v.typ)
			if c.maskedReads > before {
				e.mask = cmp.Or(e.mask, defaultMask)
			}
			q.columns = append(q.columns, &e)
			assignments = append(assignments, v)
		default:
			panic(unsupportedNode(element))
		}
	}
	if q.assigns = len(assignments) > 0; q.assigns && len(assignments) != len(q.columns) {
		panic(failAt(15, 141, "A SELECT statement that assigns a value to a variable must not be combined with data-retrieval operations."))
	}
	return assignments
}

func (c *compiler) orderBy(q *query, clause *ast.OrderByClause) (order []sortKey) {
	if clause == nil {
		return nil
	}
	for _, element := range clause.OrderByElements {
		var e *expr
		position := c.selected(q, element.Expression)
		if position >= 0 {
			e = q.columns[position]
		} else {
			e = c.scalar(element.Expression)
			position = slices.IndexFunc(q.columns, e.isSameColumn)
		}
		requireComparable(e)
		order, q.orderedBy = append(order, sortKey{e, element.SortOrder == "Descending"}), append(q.orderedBy, position+1)
	}
	return order
}

func (e *expr) isSameColumn(other *expr) bool {
	return e.source != nil && e.source == other.source && e.column == other.column
}

func requireComparable(e *expr) {
	if !e.typ.Kind.IsComparable() {
		panic(fail(306, "The %s data type cannot be compared or sorted, except when using IS NULL or LIKE operator.", e.typ.Kind))
	}
}

// selected returns the column that an ORDER BY item names or numbers, or -1.
func (c *compiler) selected(q *query, node ast.ScalarExpression) int {
	switch n := node.(type) {
	case *ast.IntegerLiteral:
		position := int(c.constantInt(n))
		if position < 1 || position > len(q.columns) {
			panic(fail(108, "The ORDER BY position number %d is out of range of the number of items in the select list.", position))
		}
		return position - 1
	case *ast.ColumnReferenceExpression:
		if n.MultiPartIdentifier == nil || len(n.MultiPartIdentifier.Identifiers) > 1 {
			break
		}
		name := n.MultiPartIdentifier.Identifiers[0].Value
		named := func(e *expr) bool { return same(e.name, name) }
		position := slices.IndexFunc(q.columns, named)
		if position >= 0 && slices.ContainsFunc(q.columns[position+1:], named) {
			panic(fail(209, "Ambiguous column name '%s'.", name))
		}
		return position
	}
	return -1
}

func project(columns []*expr, each func(int64, func() bool), skip int64) iter.Seq[[]value] {
	return func(yield func([]value) bool) {
		row, bare := make([]value, len(columns)), make([]*value, len(columns))
		for i, e := range columns {
			if e.source != nil {
				bare[i] = &e.source.row[e.column]
			}
		}
		each(skip, func() bool {
			for i, v := range bare {
				if v != nil {
					row[i] = *v
				} else {
					row[i] = columns[i].eval()
				}
			}
			return yield(row)
		})
	}
}

func appendRowKey(key []byte, row []value, columns []*expr) []byte {
	for i, e := range columns {
		requireComparable(e)
		key = sqltype.AppendKey(key, row[i], e.typ, false)
	}
	return key
}

func deduplicate(rows iter.Seq[[]value], columns []*expr) iter.Seq[[]value] {
	return func(yield func([]value) bool) {
		seen := map[string]bool{}
		var key []byte
		for row := range rows {
			if key = appendRowKey(key[:0], row, columns); !seen[string(key)] {
				if seen[string(key)] = true; !yield(row) {
					return
				}
			}
		}
	}
}

func appendSortKey(key []byte, order []sortKey) []byte {
	for _, k := range order {
		key = sqltype.AppendKey(key, k.eval(), k.typ, k.descending)
	}
	return key
}

// sorted evaluates the order's expressions as each row arrives. Ties come in any order.
func (c *compiler) sorted(rows iter.Seq[[]value], width int, order []sortKey, counted bool) iter.Seq[[]value] {
	return func(yield func([]value) bool) {
		if counted {
			c.session.counts.Sorts.Add(1)
		}
		type entry struct{ key, row []byte }
		var entries []entry
		var scratch []byte
		for row := range rows {
			scratch = binary.BigEndian.AppendUint32(appendSortKey(scratch[:0], order), c.random().Uint32())
			split := len(scratch)
			scratch = storage.AppendRow(scratch, row)
			both := bytes.Clone(scratch)
			entries = append(entries, entry{both[:split], both[split:]})
		}
		slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
		row := make([]value, width)
		for _, e := range entries {
			if storage.DecodeRow(e.row, row); !yield(row) {
				return
			}
		}
	}
}

func slice(rows iter.Seq[[]value], skip, limit int64) iter.Seq[[]value] {
	return func(yield func([]value) bool) {
		if limit == 0 {
			return
		}
		rows(func(row []value) bool {
			if skip--; skip >= 0 {
				return true
			}
			limit--
			return yield(row) && limit > 0
		})
	}
}
