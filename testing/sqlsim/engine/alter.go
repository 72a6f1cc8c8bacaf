package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// alteration builds a table's next definition, or its first.
type alteration struct {
	*tableDef
	c   *compiler
	db  *database
	old *tableDef // nil for a new table

	reshapes      bool         // stored rows must be rewritten or checked
	filled        map[int]bool // the ids of new columns that old rows get a default for
	alteredColumn int
}

func (c *compiler) createTable(st *ast.CreateTableStatement) {
	name := nameOf(st.SchemaObjectName)
	if strings.HasPrefix(name.name, "#") {
		panic(unsupported("temporary tables"))
	}
	c.requireDefiner()
	db := c.databaseOf(name)
	a := &alteration{c: c, db: db, tableDef: c.newTableDef(db, c.stateOf(db).requireSchema(name.schema), name.name), filled: map[int]bool{}}
	a.add(st.Definition)
	// Compiling the computed columns and checks finds their errors.
	c.session.rowBuilder(db, c.stateOf(db), a.tableDef)
	c.perform(db, step{apply: func(state *dbState) { state.addTable(a.tableDef) }})
}

func (c *compiler) newTableDef(db *database, s *schema, name string) *tableDef {
	now := c.session.engine.now()
	return &tableDef{id: db.newObjectID(), schema: s, name: name, indexes: []*index{{}}, created: now, modified: now, counters: &counters{}}
}

func (st *dbState) addTable(def *tableDef) {
	if st.tableNamed(def.schema.name, def.name) != nil {
		panic(alreadyExists(def.name))
	}
	st.putTable(emptyTable(def))
}

// alter changes a table. The statement, if given, goes into the history of a tracked one.
func (c *compiler) alter(statement ast.Statement, name *ast.SchemaObjectName, change func(*alteration)) {
	db, t := c.userTable(name)
	a := &alteration{c: c, db: db, old: t.tableDef, tableDef: t.clone(), filled: map[int]bool{}}
	a.modified = c.session.engine.now()
	change(a)
	st := step{apply: func(state *dbState) {
		c.session.redefine(state, state.unchangedTable(a.old), a.tableDef, a.reshaper(state))
	}}
	if statement != nil {
		st.ddl = []*ddlEvent{{def: a.tableDef, text: c.statementText(statement), alteredColumn: a.alteredColumn}}
	}
	c.perform(db, st)
}

func (c *compiler) statementText(statement ast.Statement) string {
	return strings.TrimRight(c.frame.batch.Text(statement), "; \t\r\n")
}

// reshaper returns what turns an old row into a new one, or nil if they are the same.
func (a *alteration) reshaper(state *dbState) func([]value) []value {
	if !a.reshapes {
		return nil
	}
	c, _ := a.c.session.rowScope(state, a.tableDef)
	var old []value
	makers := make([]*expr, len(a.columns))
	for i, col := range a.columns {
		switch at := a.old.position(col.id); {
		case at >= 0:
			makers[i] = c.assign(&expr{typ: a.old.columns[at].typ, reads: []*source{volatile}, eval: func() value { return old[at] }}, col.typ)
		case col.typ.Kind == sqltype.RowVersion:
			makers[i] = &expr{eval: a.db.newRowVersion}
		case !col.nullable || a.filled[col.id]:
			makers[i] = c.defaultFor(a.tableDef, col)
		default:
			makers[i] = literal(col.typ, nil)
		}
	}
	b := a.c.session.rowBuilder(a.db, state, a.tableDef)
	return func(row []value) []value {
		old = row
		for i, maker := range makers {
			b.row[i] = maker.eval()
		}
		b.row[len(makers)] = row[len(row)-1]
		return b.complete()
	}
}

func (a *alteration) add(definition *ast.TableDefinition) {
	if definition == nil {
		panic(unsupported("this form of ALTER TABLE"))
	}
	first := len(a.columns)
	for _, d := range definition.ColumnDefinitions {
		a.addColumn(d)
	}
	// A computed column may use columns that are defined after it.
	for _, col := range a.columns[first:] {
		if col.computed != nil {
			c, _ := a.c.session.rowScope(a.c.stateOf(a.db), a.tableDef)
			col.typ = c.scalar(col.computed).typ
		}
	}
	type pending struct {
		node   any
		column *ast.ColumnDefinition
	}
	var constraints []pending
	for _, d := range definition.ColumnDefinitions {
		for _, k := range d.Constraints {
			constraints = append(constraints, pending{k, d})
		}
		if d.DefaultConstraint != nil {
			constraints = append(constraints, pending{d.DefaultConstraint, d})
		}
		if d.Index != nil {
			constraints = append(constraints, pending{d.Index, d})
		}
	}
	for _, k := range definition.TableConstraints {
		constraints = append(constraints, pending{node: k})
	}
	for _, ix := range definition.Indexes {
		constraints = append(constraints, pending{node: ix})
	}
	// A primary key is clustered only if nothing else asks to be.
	claimed := slices.ContainsFunc(constraints, func(p pending) bool { return indexKind(p.node) == "Clustered" })
	for _, p := range constraints {
		a.addConstraint(p.node, p.column, claimed)
	}
}

// indexKind returns "Clustered", "NonClustered", or "" if the definition does not say.
func indexKind(node any) string {
	var t *ast.IndexType
	switch n := node.(type) {
	case *ast.UniqueConstraintDefinition:
		t = n.IndexType
	case *ast.IndexDefinition:
		t = n.IndexType
	}
	if t == nil {
		return ""
	}
	return t.IndexTypeKind
}

// declaredNullable returns what a definition says of NULL, if anything.
func declaredNullable(d *ast.ColumnDefinition) (nullable, declared bool) {
	for _, k := range d.Constraints {
		if n, ok := k.(*ast.NullableConstraintDefinition); ok {
			return n.Nullable, true
		}
	}
	return d.Nullable == nil || d.Nullable.Nullable, d.Nullable != nil
}

func (a *alteration) columnType(dataType ast.DataTypeReference, collation *ast.Identifier) *sqltype.Type {
	t := a.c.dataType(dataType, 1).Collated(a.c.stateOf(a.db).collation)
	if collation != nil {
		t = t.Collated(a.c.collationNamed(collation.Value))
	}
	return t
}

func (a *alteration) addColumn(d *ast.ColumnDefinition) {
	const mostColumns = 1024
	a.lastColumnID++
	col := &column{id: a.lastColumnID, name: d.ColumnIdentifier.Value, typ: intType, computed: d.ComputedColumnExpression, rowGUID: d.IsRowGuidCol}
	if columnPosition(a.columns, col.name) >= 0 {
		panic(fail(2705, "Column names in each table must be unique. Column name '%s' in table '%s' is specified more than once.", col.name, a.name))
	}
	if len(a.columns) == mostColumns {
		panic(fail(1702, "The column '%s' in table '%s' exceeds the maximum of %d columns.", col.name, a.name, mostColumns))
	}
	if col.computed == nil {
		col.typ = a.columnType(d.DataType, d.Collation)
	}
	if o := d.IdentityOptions; o != nil {
		if col.identity = (&identity{1, 1}); o.IdentitySeed != nil {
			col.identity = &identity{a.c.constantInt(o.IdentitySeed), a.c.constantInt(o.IdentityIncrement)}
		}
	}
	col.sparse = d.StorageOptions != nil && d.StorageOptions.SparseOption == "Sparse"
	var declared bool
	if col.nullable, declared = declaredNullable(d); !declared {
		col.nullable = col.identity == nil && col.typ.Kind != sqltype.RowVersion && (col.typ.Alias == nil || col.typ.Alias.Nullable)
	}
	a.columns, a.reshapes = append(a.columns, col), true
}

func (a *alteration) constraintName(given *ast.Identifier, prefix string, id int) string {
	name := cmp.Or(identifier(given), fmt.Sprintf("%s__%.8s__%016X", prefix, a.name, id))
	for _, t := range append([]*table{{tableDef: a.tableDef}}, a.c.stateOf(a.db).tables...) {
		for o := range t.objects {
			if t.schema == a.schema && same(o.name, name) {
				panic(alreadyExists(name))
			}
		}
	}
	return name
}

// addConstraint adds a constraint or index of the table, or of one column.
func (a *alteration) addConstraint(node any, d *ast.ColumnDefinition, clusteringClaimed bool) {
	keys := func(listed []*ast.ColumnWithSortOrder) []*ast.ColumnWithSortOrder {
		if len(listed) > 0 || d == nil {
			return listed
		}
		name := &ast.MultiPartIdentifier{Identifiers: []*ast.Identifier{d.ColumnIdentifier}}
		return []*ast.ColumnWithSortOrder{{Column: &ast.ColumnReferenceExpression{MultiPartIdentifier: name}}}
	}
	kind := indexKind(node)
	if kind != "" && kind != "Clustered" && kind != "NonClustered" {
		panic(unsupported("%s indexes", kind))
	}
	if _, ok := node.(*ast.NullableConstraintDefinition); ok {
		return
	}
	id := a.db.newObjectID()
	switch n := node.(type) {
	case *ast.IndexDefinition:
		a.addIndex(a.newIndex(n.Name.Value, n.Unique, keys(n.Columns), n.IncludeColumns, n.FilterPredicate), kind == "Clustered")
	case *ast.UniqueConstraintDefinition:
		prefix := "UQ"
		if n.IsPrimaryKey {
			prefix = "PK"
		}
		ix := a.newIndex(a.constraintName(n.ConstraintIdentifier, prefix, id), true, keys(n.Columns), nil, nil)
		if ix.primary, ix.constraintID = n.IsPrimaryKey, id; ix.primary {
			a.preparePrimaryKey(ix)
		}
		a.addIndex(ix, kind == "Clustered" || kind == "" && ix.primary && !clusteringClaimed && a.indexes[0].id == 0)
	case *ast.DefaultConstraintDefinition:
		name := n.Column
		if d != nil {
			name = d.ColumnIdentifier
		}
		col := a.columns[a.requireColumn(identifier(name))]
		a.c.assign(a.c.scalar(n.Expression), col.typ)
		a.filled[col.id] = n.WithValues
		a.constraints = append(a.constraints, &constraint{id: id, name: a.constraintName(n.ConstraintIdentifier, "DF", id), columnID: col.id, byDefault: n.Expression})
	case *ast.CheckConstraintDefinition:
		a.constraints = append(a.constraints, &constraint{id: id, name: a.constraintName(n.ConstraintIdentifier, "CK", id), condition: n.CheckCondition})
		a.reshapes = true
	case *ast.ForeignKeyConstraintDefinition:
		if n.DeleteAction == "Cascade" || n.UpdateAction == "Cascade" || strings.HasPrefix(n.DeleteAction, "Set") || strings.HasPrefix(n.UpdateAction, "Set") {
			panic(unsupported("foreign keys that change rows"))
		}
		a.constraints = append(a.constraints, &constraint{id: id, name: a.constraintName(n.ConstraintIdentifier, "FK", id)})
	default:
		panic(unsupportedNode(node))
	}
}

func (a *alteration) preparePrimaryKey(ix *index) {
	if a.primaryKey() != nil {
		panic(fail(1779, "Table '%s' already has a primary key defined on it.", a.name))
	}
	for _, key := range ix.keys {
		col := a.columns[a.position(key.columnID)]
		if !col.nullable {
			continue
		}
		if a.old != nil && a.old.position(col.id) >= 0 {
			panic(fail(8111, "Cannot define PRIMARY KEY constraint on nullable column in table '%s'.", a.name))
		}
		col.nullable = false
	}
}

func (a *alteration) newIndex(name string, unique bool, keys []*ast.ColumnWithSortOrder, included []*ast.ColumnReferenceExpression, filter ast.BooleanExpression) *index {
	if a.index(name) != nil {
		panic(fail(1913, "The operation failed because an index or statistics with name '%s' already exists on table '%s'.", name, a.name))
	}
	ix := &index{name: name, unique: unique, filter: filter}
	for _, key := range keys {
		col := a.columns[a.requireColumn(lastName(key.Column))]
		if !col.typ.Kind.IsComparable() || col.typ.IsMax() {
			panic(fail(1919, "Column '%s' in table '%s' is of a type that is invalid for use as a key column in an index.", col.name, a.name))
		}
		ix.keys = append(ix.keys, indexKey{col.id, key.SortOrder == ast.SortOrderDescending})
	}
	for _, reference := range included {
		ix.included = append(ix.included, a.columns[a.requireColumn(lastName(reference))].id)
	}
	if filter != nil {
		ix.filterText = "(" + a.c.frame.batch.Text(filter) + ")"
	}
	return ix
}

func (a *alteration) addIndex(ix *index, clustered bool) {
	if !clustered {
		ix.id = max(2, a.indexes[len(a.indexes)-1].id+1)
		a.indexes = append(a.indexes, ix)
		return
	}
	if a.indexes[0].id != 0 {
		panic(fail(1902, "Cannot create more than one clustered index on table '%s'.", a.name))
	}
	ix.id, a.indexes[0] = 1, ix
}

func (a *alteration) removeIndex(ix *index) {
	if slices.ContainsFunc(a.c.stateOf(a.db).instancesOf(a.id), func(ci *captureInstance) bool { return same(ci.indexName, ix.name) }) {
		panic(fail(22979, "The unique index '%s' on table '%s' is used by Change Data Capture and cannot be dropped or disabled.", ix.name, a.name))
	}
	if i := slices.Index(a.indexes, ix); i == 0 {
		a.indexes[0] = &index{}
	} else {
		a.indexes = slices.Delete(a.indexes, i, i+1)
	}
}

func (a *alteration) dropIndex(name string, ifExists bool) {
	switch ix := a.index(name); {
	case ix == nil && ifExists:
	case ix == nil:
		panic(cannotDrop("index", a.name+"."+name))
	case ix.constraintID != 0:
		panic(fail(3723, "An explicit DROP INDEX is not allowed on index '%s.%s'. It is being used for constraint enforcement.", a.name, name))
	default:
		a.removeIndex(ix)
	}
}

func (a *alteration) alterIndex(st *ast.AlterIndexStatement) {
	disable := st.AlterIndexType == "Disable"
	if !st.All && a.index(st.Name.Value) == nil {
		panic(fail(2727, "Cannot find index '%s'.", st.Name.Value))
	}
	for i, ix := range a.indexes {
		if !st.All && !same(ix.name, st.Name.Value) || disable == ix.disabled || !disable && st.AlterIndexType != "Rebuild" {
			continue
		}
		if i == 0 {
			panic(unsupported("disabling a clustered index"))
		}
		changed := *ix
		changed.disabled = disable
		a.removeIndex(ix)
		a.indexes = slices.Insert(a.indexes, i, &changed)
	}
}

func (a *alteration) drop(elements []*ast.AlterTableDropTableElement) {
	kind := "Constraint"
	for _, element := range elements {
		if element.TableElementType != "NotSpecified" {
			kind = element.TableElementType
		}
		name := identifier(element.Name)
		k := slices.IndexFunc(a.constraints, func(k *constraint) bool { return same(k.name, name) })
		switch ix, i := a.index(name), columnPosition(a.columns, name); {
		case kind == "Column" && i >= 0:
			if k := a.defaultOf(a.columns[i]); k != nil {
				panic(dependent(k.name, name))
			}
			a.requireUnindexed(a.columns[i])
			a.columns, a.reshapes = slices.Delete(a.columns, i, i+1), true
		case kind == "Constraint" && k >= 0:
			a.constraints = slices.Delete(a.constraints, k, k+1)
		case kind == "Constraint" && ix != nil && ix.constraintID != 0:
			a.removeIndex(ix)
		case element.IsIfExists:
		case kind == "Column":
			panic(fail(4924, "ALTER TABLE DROP COLUMN failed because column '%s' does not exist in table '%s'.", name, a.name))
		default:
			panic(fail(3728, "'%s' is not a constraint.", name))
		}
	}
}

func dependent(object, column string) failure {
	return fail(5074, "The object '%s' is dependent on column '%s'.", object, column)
}

func (a *alteration) requireUnindexed(col *column) {
	if ix := find(a.indexes, func(ix *index) bool { return ix.hasKey(col.id) || slices.Contains(ix.included, col.id) }); ix != nil {
		panic(dependent(ix.name, col.name))
	}
}

func (a *alteration) alterColumn(st *ast.AlterTableAlterColumnStatement) {
	if st.DataType == nil {
		panic(unsupported("ALTER COLUMN %s", st.AlterTableAlterColumnOption))
	}
	i := a.requireColumn(st.ColumnIdentifier.Value)
	old := a.columns[i]
	if old.isGenerated() {
		panic(fail(4928, "Cannot alter column '%s' because it is computed or a timestamp.", old.name))
	}
	col := *old
	col.typ, col.nullable = a.columnType(st.DataType, st.Collation), st.AlterTableAlterColumnOption != "NotNull"
	lengthened := col.typ.Kind == old.typ.Kind.Varying() && col.typ.Kind == old.typ.Kind &&
		col.typ.Length >= old.typ.Length && col.typ.Collation == old.typ.Collation
	if !col.typ.SameAs(old.typ) {
		a.alteredColumn = col.id
	}
	if a.alteredColumn != 0 && !lengthened || col.nullable != old.nullable {
		a.requireUnindexed(old)
	}
	a.columns[i], a.reshapes = &col, true
}
