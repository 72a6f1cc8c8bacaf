package engine

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

const allChangesPrefix = "fn_cdc_get_all_changes_"

// instanceOfFunction returns the instance that has a function of that name, or nil.
func (st *dbState) instanceOfFunction(name objectName) *captureInstance {
	return find(st.instances, func(ci *captureInstance) bool {
		return same(name.schema, cdcSchema) && same(name.name, allChangesPrefix+ci.name)
	})
}

// changeFunction compiles cdc.fn_cdc_get_all_changes_<instance>. Like the real
// one it checks its bounds once, and then reads the change table with NOLOCK and
// in no order, so cleanup can still take rows from under it.
func (c *compiler) changeFunction(r *ast.SchemaObjectFunctionTableReference) *source {
	name := nameOf(r.SchemaObject)
	db := c.databaseOf(name)
	catalog := c.catalog(db)
	ci := catalog.instanceOfFunction(name)
	switch {
	case catalog.module(name, "IF") != nil || strings.HasPrefix(strings.ToLower(name.name), "fn_cdc_get_net_changes_"):
		panic(unsupported("selecting from the function %s", name))
	case ci == nil:
		panic(fail(208, "Invalid object name '%s'.", name))
	case !catalog.mayRead(ci):
		panic(failAt(14, 229, "The SELECT permission was denied on the object '%s', database '%s', schema 'cdc'.", name.name, db.name))
	}
	from, to, withOld := c.changeRange(catalog, ci, c.scalars(r.Parameters))

	t := catalog.table(ci.changeTableID)
	const startLSN, endLSN, operation = 0, 1, 3
	shown := t.clone()
	for _, position := range []int{endLSN, len(t.columns) - 1} {
		shown.changeColumn(position, func(col *column) { col.name, col.hidden = "", true })
	}
	src := newSource(cmp.Or(identifier(r.Alias), name.name), shown.columns)
	src.db, src.table = db, t
	c.open(src, []ast.TableHintType{&ast.TableHint{HintKind: "NoLock"}})
	// The function's owner reads the table, but masks apply to the caller.
	src.rights = append(slices.Clip(catalog.rights), &principal{grants: []grant{{permission: permissionSelect, tableID: t.id}}})

	body, sc := c.session.compiler(c.frame), &scope{}
	body.states = c.states
	commit := body.columnOf(sc, src, startLSN)
	src.implied = []*predicate{body.compare(greater|equal, commit, literal(lsnType, from)), body.compare(less|equal, commit, literal(lsnType, to))}
	if !withOld {
		src.implied = append(src.implied, body.compare(less|greater, body.columnOf(sc, src, operation), goLiteral(intType, opBeforeUpdate)))
	}
	return src
}

// changeRange checks the function's arguments. Whatever is wrong with them, the error is the same.
func (c *compiler) changeRange(catalog catalogReader, ci *captureInstance, args []*expr) (from, to value, withOld bool) {
	if slices.ContainsFunc(args, func(e *expr) bool { return len(e.reads) > 0 }) {
		panic(unsupported("arguments of a change function that differ from row to row"))
	}
	if len(args) == 3 {
		args = c.coerceAll(args, lsnType, lsnType, maxText)
		from, to = args[0].eval(), args[1].eval()
		option := strings.TrimSpace(sqltype.DecodeUTF16(args[2].eval()))
		withOld = same(option, "all update old")
		if from != nil && to != nil && (withOld || same(option, "all")) &&
			slices.IsSortedFunc([][]byte{ci.start.value(), from, to, catalog.maxLSN()}, bytes.Compare) {
			return from, to, withOld
		}
	}
	panic(fail(313, "An insufficient number of arguments were supplied for the procedure or function cdc.%s ... .", allChangesPrefix))
}
