package engine

import (
	"slices"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// conditional compiles CASE and its shorthands.
func (c *compiler) conditional(node ast.ScalarExpression) *expr {
	var conditions []*predicate
	var results []*expr
	var otherwise ast.ScalarExpression
	when := func(condition *predicate, result *expr) {
		conditions, results = append(conditions, condition), append(results, result)
	}
	switch n := node.(type) {
	case *ast.SearchedCaseExpression:
		for _, clause := range n.WhenClauses {
			when(c.predicate(clause.WhenExpression), c.scalar(clause.ThenExpression))
		}
		otherwise = n.ElseExpression
	case *ast.SimpleCaseExpression:
		input := c.scalar(n.InputExpression)
		for _, clause := range n.WhenClauses {
			when(c.compare(equal, input, c.scalar(clause.WhenExpression)), c.scalar(clause.ThenExpression))
		}
		otherwise = n.ElseExpression
	case *ast.IIfCall:
		when(c.predicate(n.Predicate), c.scalar(n.ThenExpression))
		otherwise = n.ElseExpression
	case *ast.CoalesceExpression:
		last := len(n.Expressions) - 1
		for _, e := range c.scalars(n.Expressions[:last]) {
			when(nullTest(isNotNull, e), e)
		}
		otherwise = n.Expressions[last]
	case *ast.NullIfExpression:
		when(c.compare(equal, c.scalar(n.FirstExpression), c.scalar(n.SecondExpression)), c.literal(&ast.NullLiteral{}))
		otherwise = n.FirstExpression
	}
	if otherwise == nil {
		otherwise = &ast.NullLiteral{}
	}
	return c.firstMatch(conditions, append(results, c.scalar(otherwise)))
}

// firstMatch gives the result of the first true condition, or else the last result.
func (c *compiler) firstMatch(conditions []*predicate, results []*expr) *expr {
	t, results := c.unify(results)
	operands := slices.Clone(results)
	for _, condition := range conditions {
		operands = append(operands, dependency(condition.reads...))
	}
	e := derived(t, func() value {
		for i, condition := range conditions {
			if condition.test() == isTrue {
				return results[i].eval()
			}
		}
		return results[len(conditions)].eval()
	}, operands...)
	e.nullable = slices.ContainsFunc(results, func(result *expr) bool { return result.nullable })
	return e
}

func (c *compiler) isNull(args []*expr) *expr {
	first := args[0]
	if first.typ.Kind == sqltype.Null {
		return args[1]
	}
	second := c.coerce(args[1], first.typ)
	e := derived(first.typ, func() value {
		if v := first.eval(); v != nil {
			return v
		}
		return second.eval()
	}, first, second)
	e.nullable = first.nullable && second.nullable
	return e
}

func (c *compiler) choose(args []*expr) *expr {
	position := c.coerce(args[0], intType)
	t, choices := c.unify(args[1:])
	return derived(t, func() value {
		if v := position.eval(); v != nil {
			if i := sqltype.Int64(v); i >= 1 && i <= int64(len(choices)) {
				return choices[i-1].eval()
			}
		}
		return nil
	}, args...)
}
