package engine

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// compiler compiles and runs one statement, against one state of each database.
type compiler struct {
	session *Session
	frame   *frame
	states  map[*database]*dbState
	bases   map[*database]*dbState // the committed states under those
	scope   *scope
	ctes    []*ast.CommonTableExpression

	// reads lists the source behind every column compiled so far. What an
	// expression adds to it is what the expression depends on.
	reads []*source
	// variablesChange stops variables from being taken for constants.
	variablesChange bool
	// trusted is set in a function's body, which reads with its owner's permissions.
	trusted   bool
	scanned   int
	generator *rand.Rand
	// countedTables is how many user and change tables it has compiled a read of.
	countedTables int
	// maskedReads is how many masked values the expressions compiled so far use.
	maskedReads int
}

// volatile is read by the expressions that differ at every evaluation.
var volatile = &source{}

// scope holds the names that a query's FROM clause gives.
type scope struct {
	sources  []*source
	parent   *scope
	grouping *grouping // set while compiling clauses that may hold aggregates
}

func (s *Session) compiler(f *frame) *compiler {
	return &compiler{session: s, frame: f, states: map[*database]*dbState{}, bases: map[*database]*dbState{}}
}

func (c *compiler) with(clause *ast.WithCtesAndXmlNamespaces) *compiler {
	if clause != nil {
		c.ctes = clause.CommonTableExpressions
	}
	return c
}

func (c *compiler) stateOf(db *database) *dbState {
	if c.states[db] == nil {
		w := c.session.workOn(db)
		c.states[db], c.bases[db] = w.current, w.base
	}
	return c.states[db]
}

func (c *compiler) state() *dbState { return c.stateOf(c.session.db) }

func (c *compiler) rights() rights { return c.session.rightsIn(c.state()) }

// perform takes a step, after which the compiler sees its effect.
func (c *compiler) perform(db *database, st step) {
	c.session.perform(db, st)
	delete(c.states, db)
}

// change performs, on the current database, a step that capture need not know of.
func (c *compiler) change(apply func(*dbState)) { c.perform(c.session.db, step{apply: apply}) }

func (c *compiler) random() *rand.Rand {
	if c.generator == nil {
		c.generator = c.session.engine.random()
	}
	return c.generator
}

// tick is called for every row read, to notice a cancellation.
func (c *compiler) tick() {
	if c.scanned++; c.scanned%4096 == 0 {
		c.session.checkCancelled()
	}
}

// tracking returns the sources that compile made its expressions depend on.
func (c *compiler) tracking(compile func()) []*source {
	mark := len(c.reads)
	compile()
	return slices.Clip(c.reads[mark:])
}

func (c *compiler) databaseOf(name objectName) *database {
	if name.database == "" {
		return c.session.db
	}
	return c.session.enter(name.database)
}

// resolve finds a table or catalog view on which the login has that permission.
func (c *compiler) resolve(name objectName, permission string) (*database, *table) {
	db := c.databaseOf(name)
	if view := systemView(name); view != nil {
		return db, view
	}
	state := c.stateOf(db)
	t := state.tableNamed(name.schema, name.name)
	switch {
	case t == nil:
		panic(fail(208, "Invalid object name '%s'.", name))
	case !c.trusted && !c.session.rightsIn(state).allowsPartOf(permission, t.tableDef):
		panic(failAt(14, 229, "The %s permission was denied on the object '%s', database '%s', schema '%s'.", permission, t.name, db.name, t.schema.name))
	case c.session.settings.isolation == isolationSnapshot && !state.isOn(optionSnapshot):
		panic(fail(3952, "Snapshot isolation transaction failed accessing database '%s' because snapshot isolation is not allowed in this database.", db.name))
	}
	return db, t
}

// storedTable resolves a table that is to be changed.
func (c *compiler) storedTable(name *ast.SchemaObjectName, permission string) (*database, *table) {
	db, t := c.resolve(nameOf(name), permission)
	if t.derive != nil {
		panic(fail(259, "Ad hoc updates to system catalogs are not allowed."))
	}
	return db, t
}

// dataType resolves a type, giving defaultLength to a string or binary that has none.
func (c *compiler) dataType(reference ast.DataTypeReference, defaultLength int) *sqltype.Type {
	switch r := reference.(type) {
	case *ast.SqlDataTypeReference:
		if k, ok := sqltype.KindNamed(r.SqlDataTypeOption); ok {
			return c.systemType(k, r.Parameters, defaultLength)
		}
		panic(fail(2715, "Cannot find data type %s.", r.SqlDataTypeOption))
	case *ast.XmlDataTypeReference:
		return sqltype.Of(sqltype.XML)
	case *ast.VectorDataTypeReference:
		return &sqltype.Type{Kind: sqltype.Vector, Length: int(c.constantInt(r.Dimension))}
	case *ast.UserDataTypeReference:
		name := nameOf(r.Name)
		if k, ok := sqltype.KindNamed(name.name); ok {
			return c.systemType(k, r.Parameters, defaultLength)
		}
		if same(name.name, "sysname") {
			return sqltype.Sysname(c.state().collation)
		}
		if t := c.state().aliasType(name); t != nil {
			return t
		}
		panic(fail(2715, "Cannot find data type %s.", name.name))
	}
	panic(unsupportedNode(reference))
}

func (st *dbState) aliasType(name objectName) *sqltype.Type {
	s := st.schema(name.schema)
	return find(st.types, func(t *sqltype.Type) bool {
		return s != nil && t.Alias.SchemaID == s.id && same(t.Alias.Name, name.name)
	})
}

func (c *compiler) systemType(k sqltype.Kind, parameters []ast.ScalarExpression, defaultLength int) *sqltype.Type {
	parameter := func(i, fallback, least, most int) int {
		if i >= len(parameters) {
			return fallback
		}
		literal, ok := parameters[i].(*ast.IntegerLiteral)
		if ok {
			if n, err := strconv.Atoi(literal.Value); err == nil && n >= least && n <= most {
				return n
			}
		}
		panic(failAt(15, 1001, "Length or precision specification is invalid for data type %s.", k))
	}
	switch {
	case k.HasLength():
		if len(parameters) == 1 && k == k.Varying() {
			if _, ok := parameters[0].(*ast.MaxLiteral); ok {
				return sqltype.Sized(k, sqltype.Max, c.state().collation)
			}
		}
		return sqltype.Sized(k, parameter(0, defaultLength, 1, sqltype.Of(k).Length), c.state().collation)
	case k.IsDecimal():
		precision := parameter(0, 18, 1, 38)
		return &sqltype.Type{Kind: k, Precision: precision, Scale: parameter(1, 0, 0, precision)}
	case k.HasFraction():
		return sqltype.Fractional(k, parameter(0, 7, 0, 7))
	case k == sqltype.Float:
		if parameter(0, 53, 1, 53) <= 24 {
			k = sqltype.Real
		}
	case len(parameters) > 0:
		panic(fail(2716, "Cannot specify a column width on data type %s.", k))
	}
	return sqltype.Of(k).Collated(c.state().collation)
}

func (c *compiler) collationNamed(name string) *sqltype.Collation {
	if same(name, "DATABASE_DEFAULT") || same(name, "CATALOG_DEFAULT") {
		return c.state().collation
	}
	collation, ok := sqltype.CollationNamed(name)
	if !ok {
		panic(fail(448, "Invalid collation '%s'.", name))
	}
	return collation
}

func (c *compiler) constantInt(e ast.ScalarExpression) int64 {
	v := c.coerce(c.scalar(e), bigintType).eval()
	if v == nil {
		panic(fail(8116, "NULL is invalid for this argument."))
	}
	return sqltype.Int64(v)
}

func (c *compiler) constantText(e ast.ScalarExpression) string {
	text := c.toString(c.scalar(e))
	return sqltype.DecodeString(text.eval(), text.typ)
}
