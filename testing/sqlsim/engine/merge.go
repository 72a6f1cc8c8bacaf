package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

// mergeAction is one WHEN clause. change gives what it does to the current rows.
type mergeAction struct {
	when      string
	condition []*predicate
	change    func() rowChange
}

func (c *compiler) merge(spec *ast.MergeSpecification) int {
	if spec.TopRowFilter != nil {
		panic(unsupported("TOP in MERGE"))
	}
	j, leave := c.enterScope()
	defer leave()
	c.addReference(j, spec.TableReference)
	named := *namedTarget(spec.Target)
	named.Alias = cmp.Or(spec.TableAlias, named.Alias)
	target := c.addSource(j, &named, false)
	target.optional, target.on = true, c.predicate(spec.SearchCondition).conjuncts()
	c.aimAt(target, permissionSelect)

	// With any unique index, a real server may turn the updates into deletes and inserts.
	rows := &rowChanges{def: target.table.tableDef}
	rows.assignsUnique = slices.ContainsFunc(rows.def.indexes, func(ix *index) bool { return ix.unique })
	var actions []mergeAction
	for _, clause := range spec.ActionClauses {
		action := mergeAction{when: strings.TrimSuffix(clause.Condition, "ByTarget"), change: c.mergeChange(target, clause.Action, rows)}
		if clause.SearchCondition != nil {
			action.condition = []*predicate{c.predicate(clause.SearchCondition)}
		}
		actions = append(actions, action)
	}
	act := func(when string) bool {
		i := slices.IndexFunc(actions, func(a mergeAction) bool { return a.when == when && holds(a.condition) })
		if i >= 0 {
			rows.changes = append(rows.changes, actions[i].change())
		}
		return i >= 0
	}
	changed := map[*byte]bool{} // has every matched row
	c.plan(j, nil).run(0, func() bool {
		if target.encoded == nil {
			act("NotMatched")
			return true
		}
		id := &target.encoded[0]
		acted := act("Matched")
		if acted && changed[id] {
			panic(fail(8672, "The MERGE statement attempted to UPDATE or DELETE the same row more than once."))
		}
		changed[id] = changed[id] || acted
		return true
	})
	if slices.ContainsFunc(actions, func(a mergeAction) bool { return a.when == "NotMatchedBySource" }) {
		target.table.eachRow(func(encoded []byte) {
			target.encoded = encoded
			storage.DecodeRow(encoded, target.row)
			if _, matched := changed[&encoded[0]]; !matched && holds(target.implied) {
				act("NotMatchedBySource")
			}
		})
	}
	// A key is deleted before it is inserted again.
	slices.SortStableFunc(rows.changes, func(a, b rowChange) int { return cmp.Compare(min(len(a.after), 1), min(len(b.after), 1)) })
	return c.applyChanges(target.db, rows)
}

func (c *compiler) mergeChange(target *source, action ast.MergeAction, rows *rowChanges) func() rowChange {
	switch a := action.(type) {
	case *ast.UpdateMergeAction:
		c.aimAt(target, permissionUpdate)
		return c.updater(target, a.SetClauses, rows)
	case *ast.DeleteMergeAction:
		c.aimAt(target, permissionDelete)
		return func() rowChange { return rowChange{before: target.encoded} }
	case *ast.InsertMergeAction:
		given, ok := a.Source.(*ast.ValuesInsertSource)
		if !ok || len(given.RowValues) != 1 {
			break
		}
		c.aimAt(target, permissionInsert)
		positions := c.insertColumns(target.table, a.Columns)
		makers := c.scalars(given.RowValues[0].ColumnValues)
		if len(makers) != len(positions) {
			panic(fail(213, "Column name or number of supplied values does not match table definition."))
		}
		for i, position := range positions {
			makers[i] = c.assign(makers[i], target.columns[position].typ)
		}
		newRow, values := c.inserter(target.db, target.table, positions), make([]value, len(positions))
		return func() rowChange {
			for i, maker := range makers {
				values[i] = maker.eval()
			}
			return rowChange{after: slices.Clone(newRow(values))}
		}
	}
	panic(unsupportedNode(action))
}
