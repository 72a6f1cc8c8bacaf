package engine

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"
)

// rowFilter is a security policy's filter predicate on one table.
type rowFilter struct {
	tableID   int
	function  *module
	arguments []ast.ScalarExpression
	text      string
}

func (st *dbState) module(name objectName, kind string) *module {
	return find(st.modules, func(m *module) bool {
		return (kind == "" || m.kind == kind) && same(m.name, name.name) && same(m.schema.name, name.schema)
	})
}

func (c *compiler) newModule(name *ast.SchemaObjectName, kind string) *module {
	c.requireDefiner()
	n := nameOf(name)
	return &module{tableDef: c.newTableDef(c.session.db, c.state().requireSchema(n.schema), n.name), kind: kind}
}

func (st *dbState) requireFreeName(s *schema, name string) {
	if st.tableNamed(s.name, name) != nil || st.module(objectName{schema: s.name, name: name}, "") != nil {
		panic(alreadyExists(name))
	}
}

func (st *dbState) addModule(m *module) {
	st.requireFreeName(m.schema, m.name)
	st.modules = append(st.modules, m)
}

func (c *compiler) createFunction(st *ast.CreateFunctionStatement) {
	if _, ok := st.ReturnType.(*ast.SelectFunctionReturnType); !ok {
		panic(unsupported("functions other than inline table-valued ones"))
	}
	m := c.newModule(st.Name, "IF")
	m.function = st
	// Compiling the body finds its errors.
	c.inline(c.session.db, m, slices.Repeat([]*expr{c.literal(&ast.NullLiteral{})}, len(st.Parameters)))
	c.change(func(state *dbState) { state.addModule(m) })
}

// inline compiles a call of an inline function, in the function's database.
func (c *compiler) inline(db *database, m *module, args []*expr) iter.Seq[[]value] {
	if len(args) != len(m.function.Parameters) {
		panic(fail(313, "An insufficient number of arguments were supplied for the procedure or function %s.", m.qualifiedName()))
	}
	s := c.session
	defer func(current *database) { s.db = current }(s.db)
	s.db = db
	body := s.compiler(&frame{variables: map[string]*variable{}})
	body.states, body.trusted, body.variablesChange = c.states, true, true
	parameters := make([]*variable, len(args))
	for i, p := range m.function.Parameters {
		parameters[i] = &variable{typ: body.dataType(p.DataType, 1)}
		body.frame.variables[strings.ToLower(p.VariableName.Value)], args[i] = parameters[i], c.coerce(args[i], parameters[i].typ)
	}
	st := m.function.ReturnType.(*ast.SelectFunctionReturnType).SelectStatement
	q := body.with(st.WithCtesAndXmlNamespaces).subquery(st.QueryExpression)
	return func(yield func([]value) bool) {
		for i, arg := range args {
			parameters[i].value = arg.eval()
		}
		q.rows(yield)
	}
}

func (c *compiler) createPolicy(st *ast.CreateSecurityPolicyStatement) {
	c.requireOwner()
	m := c.newModule(st.Name, "SP")
	m.enabled = true
	c.configurePolicy(m, st.SecurityPolicyOptions, st.SecurityPredicateActions)
	c.change(func(state *dbState) {
		state.addModule(m)
		c.requireWorkingFilters(state)
	})
}

func (c *compiler) alterPolicy(st *ast.AlterSecurityPolicyStatement) {
	c.requireOwner()
	old := c.state().module(nameOf(st.Name), "SP")
	if old == nil {
		panic(fail(33268, "Cannot find the object \"%s\" because it does not exist or you do not have permissions.", nameOf(st.Name)))
	}
	m := *old
	m.filters = slices.Clone(m.filters)
	c.configurePolicy(&m, st.SecurityPolicyOptions, st.SecurityPredicateActions)
	c.change(func(state *dbState) {
		state.modules[slices.Index(state.modules, old)] = &m
		c.requireWorkingFilters(state)
	})
}

func (c *compiler) configurePolicy(m *module, options []*ast.SecurityPolicyOption, actions []*ast.SecurityPredicateAction) {
	for _, option := range options {
		if option.OptionKind == "State" {
			m.enabled = option.OptionState == "On"
		}
	}
	for _, action := range actions {
		if action.SecurityPredicateType != "Filter" {
			panic(unsupported("block predicates"))
		}
		_, t := c.userTable(action.TargetObjectName)
		if action.ActionType != "Create" {
			m.filters = slices.DeleteFunc(m.filters, func(f rowFilter) bool { return f.tableID == t.id })
		}
		if action.ActionType == "Drop" {
			continue
		}
		call, name := action.FunctionCall, objectName{name: action.FunctionCall.FunctionName.Value}
		if target, ok := call.CallTarget.(*ast.MultiPartIdentifierCallTarget); ok {
			name.schema = nameFromParts(identifiers(target.MultiPartIdentifier.Identifiers)).name
		}
		function := c.state().module(name, "IF")
		if function == nil {
			panic(fail(208, "Invalid object name '%s'.", name))
		}
		var arguments []string
		for _, argument := range call.Parameters {
			arguments = append(arguments, c.frame.batch.Text(argument))
		}
		text := fmt.Sprintf("([%s].[%s](%s))", function.schema.name, function.name, strings.Join(arguments, ","))
		m.filters = append(m.filters, rowFilter{t.id, function, call.Parameters, text})
	}
}

func (c *compiler) dropModules(names []*ast.SchemaObjectName, kind string, ifExists bool) {
	c.requireDefiner()
	c.change(func(state *dbState) {
		for _, name := range names {
			m := state.module(nameOf(name), kind)
			if m == nil && !ifExists {
				panic(cannotDrop("object", nameOf(name).String()))
			}
			for _, policy := range state.modules {
				if slices.ContainsFunc(policy.filters, func(f rowFilter) bool { return f.function == m }) {
					panic(fail(3729, "Cannot DROP FUNCTION '%s' because it is being referenced by object '%s'.", m.qualifiedName(), policy.name))
				}
			}
			state.modules = slices.DeleteFunc(state.modules, func(other *module) bool { return other == m })
		}
	})
}

// requireWorkingFilters refuses a state in which a policy has lost a table or column that it is bound to.
func (c *compiler) requireWorkingFilters(state *dbState) {
	for _, policy := range state.modules {
		for _, filter := range policy.filters {
			t := state.table(filter.tableID)
			if t == nil || attempt(func() {
				scoped, src := c.session.rowScope(state, t.tableDef)
				scoped.admits(c.session.db, src, filter)
			}) != nil {
				panic(fail(3729, "The statement failed because the security policy '%s' needs an object or column that would not exist.", policy.name))
			}
		}
	}
}

// filterRows hides the rows that the policies do not admit, from owners too.
func (c *compiler) filterRows(src *source) {
	for _, policy := range c.stateOf(src.db).modules {
		for _, filter := range policy.filters {
			if policy.enabled && filter.tableID == src.table.id {
				src.implied = append(src.implied, c.admits(src.db, src, filter))
			}
		}
	}
}

func (c *compiler) admits(db *database, src *source, filter rowFilter) *predicate {
	scoped := c.session.compiler(&frame{})
	scoped.states, scoped.scope = c.states, &scope{sources: []*source{src}}
	rows := scoped.inline(db, filter.function, scoped.scalars(filter.arguments))
	return &predicate{reads: []*source{src}, test: func() truth {
		for range rows {
			return isTrue
		}
		return isFalse
	}}
}

func (r catalogReader) visiblePolicies(yield func(*module) bool) {
	for _, m := range r.modules {
		if m.kind == "SP" && r.rights.allows(permissionViewDefinition, m.tableDef) && !yield(m) {
			return
		}
	}
}

func (r catalogReader) policyRows() (rows [][]any) {
	for m := range r.visiblePolicies {
		rows = append(rows, append(m.object().row(), m.enabled, false, true, true))
	}
	return rows
}

func (r catalogReader) predicateRows() (rows [][]any) {
	for m := range r.visiblePolicies {
		for i, filter := range m.filters {
			rows = append(rows, []any{m.id, i + 1, filter.tableID, filter.text, 0, "FILTER"})
		}
	}
	return rows
}
