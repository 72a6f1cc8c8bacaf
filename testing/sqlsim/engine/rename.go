package engine

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"
)

// rename is sp_rename. Capture follows a table by its id, and records nothing of it.
func (c *compiler) rename(p parameters) {
	parts, to, kind := splitName(p["@objname"].text()), p["@newname"].text(), strings.ToUpper(p["@objtype"].text())
	if !slices.Contains([]string{"", "OBJECT", "COLUMN", "INDEX"}, kind) {
		panic(unsupported("renaming a %s", kind))
	}
	if to == "" || len([]rune(to)) > nameType.Length {
		panic(fail(15004, "The name '%s' is not valid.", to))
	}
	if name := nameFromParts(parts); (kind == "" || kind == "OBJECT") && c.state().tableNamed(name.schema, name.name) != nil {
		c.redefineNames(parts, func(a *alteration) {
			if other := c.state().tableNamed(name.schema, to); other == nil || other.id != a.id {
				c.state().requireFreeName(a.schema, to)
			}
			a.name = to
		})
		return
	}
	owner, part := parts[:len(parts)-1], parts[len(parts)-1]
	name := nameFromParts(owner)
	switch t := c.state().tableNamed(name.schema, name.name); {
	case t != nil && (kind == "" || kind == "COLUMN") && columnPosition(t.columns, part) >= 0:
		c.redefineNames(owner, func(a *alteration) { a.renameColumn(a.requireColumn(part), to) })
	case t != nil && (kind == "" || kind == "INDEX") && t.index(part) != nil:
		c.redefineNames(owner, func(a *alteration) {
			if a.index(to) != nil {
				panic(nameInUse(to))
			}
			at, renamed := slices.Index(a.indexes, a.index(part)), *a.index(part)
			a.requireUnusedByCDC(&renamed)
			renamed.name, a.indexes[at] = to, &renamed
		})
	default:
		panic(fail(15248, "Either the parameter @objname is ambiguous or the claimed @objtype (%s) is wrong.", kind))
	}
}

func (c *compiler) redefineNames(table []string, change func(*alteration)) {
	name := &ast.SchemaObjectName{}
	for _, part := range table {
		name.Identifiers = append(name.Identifiers, &ast.Identifier{Value: part})
	}
	c.alter(nil, name, change)
}

func nameInUse(name string) failure {
	return failAt(11, 15335, "Error: The new name '%s' is already in use and would cause a duplicate that is not permitted.", name)
}

func (a *alteration) renameColumn(position int, to string) {
	state, old := a.c.stateOf(a.db), a.columns[position]
	if state.isCaptured(a.id, old.id) {
		panic(fail(4928, "Cannot alter column '%s' because it is 'REPLICATED'.", old.name))
	}
	if other := columnPosition(a.columns, to); other >= 0 && other != position {
		panic(nameInUse(to))
	}
	a.changeColumn(position, func(col *column) { col.name = to })
	// Computed columns, checks and index filters know it by its name.
	if attempt(func() {
		a.c.session.rowBuilder(a.db, state, a.tableDef)
		a.c.session.edit(state, emptyTable(a.tableDef))
	}) != nil {
		panic(fail(15336, "Object '%s' cannot be renamed because the object participates in enforced dependencies.", old.name))
	}
}
