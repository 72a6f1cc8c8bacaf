package engine

import (
	"slices"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

// partitionFunction is immutable.
type partitionFunction struct {
	name       string
	typ        *sqltype.Type
	boundaries []value // in order
	right      bool    // a boundary belongs to the partition after it
}

type partitionScheme struct {
	name     string
	id       int
	function *partitionFunction
}

// partitioning divides a table's rows. They are stored together all the same.
type partitioning struct {
	scheme   *partitionScheme
	columnID int
}

func (c *compiler) createPartitionFunction(st *ast.CreatePartitionFunctionStatement) {
	c.requireDefiner()
	f := &partitionFunction{name: st.Name.Value, typ: c.dataType(st.ParameterType.DataType, 1), right: st.Range == "Right"}
	for _, boundary := range c.scalars(st.BoundaryValues) {
		v := c.assign(boundary, f.typ).eval()
		if v == nil {
			panic(unsupported("NULL as a partition boundary"))
		}
		f.boundaries = append(f.boundaries, v)
	}
	slices.SortFunc(f.boundaries, sqltype.Comparator(f.typ, f.typ))
	c.change(func(state *dbState) {
		if state.partitionFunction(f.name) != nil {
			panic(alreadyExists(f.name))
		}
		state.partitionFunctions = append(state.partitionFunctions, f)
	})
}

func (st *dbState) partitionFunction(name string) *partitionFunction {
	return find(st.partitionFunctions, func(f *partitionFunction) bool { return same(f.name, name) })
}

func (st *dbState) partitionScheme(name string) *partitionScheme {
	return find(st.partitionSchemes, func(s *partitionScheme) bool { return same(s.name, name) })
}

func (c *compiler) createPartitionScheme(st *ast.CreatePartitionSchemeStatement) {
	const firstSchemeID = 65601
	c.requireDefiner()
	c.change(func(state *dbState) {
		s := &partitionScheme{st.Name.Value, firstSchemeID + len(state.partitionSchemes), state.partitionFunction(st.PartitionFunction.Value)}
		if s.function == nil {
			panic(fail(208, "Invalid object name '%s'.", st.PartitionFunction.Value))
		}
		if state.partitionScheme(s.name) != nil {
			panic(alreadyExists(s.name))
		}
		state.partitionSchemes = append(state.partitionSchemes, s)
	})
}

// partitionOn takes the ON clause of a table or its clustered index. A filegroup has no effect.
func (a *alteration) partitionOn(on *ast.FileGroupOrPartitionScheme) {
	if on == nil || len(on.PartitionSchemeColumns) == 0 {
		return
	}
	scheme := a.c.stateOf(a.db).partitionScheme(on.Name.Value)
	if scheme == nil {
		panic(fail(1921, "Invalid partition scheme '%s' specified.", on.Name.Value))
	}
	col := a.columns[a.requireColumn(on.PartitionSchemeColumns[0].Value)]
	if !col.typ.SameAs(scheme.function.typ) {
		panic(fail(7726, "Partition column '%s' has a data type which is different from that of the partition function '%s'.", col.name, scheme.function.name))
	}
	if ix := a.indexes[0]; ix.unique && !ix.hasKey(col.id) {
		panic(fail(1908, "Column '%s' is partitioning column of the index '%s'. Partition columns for a unique index must be a subset of the index key.", col.name, ix.name))
	}
	a.partitioning = &partitioning{scheme, col.id}
}

func (a *alteration) requireNotPartitioning(col *column) {
	if a.partitioning != nil && a.partitioning.columnID == col.id {
		panic(dependent(a.name, col.name))
	}
}

func (d *tableDef) partitionCount() int {
	if d.partitioning == nil {
		return 1
	}
	return len(d.partitioning.scheme.function.boundaries) + 1
}

// partitioner returns a function that tells an encoded row's partition, from 1.
func (d *tableDef) partitioner() func(encoded []byte) int {
	if d.partitioning == nil {
		return func([]byte) int { return 1 }
	}
	f, row := d.partitioning.scheme.function, make([]value, d.position(d.partitioning.columnID)+1)
	order := sqltype.Comparator(f.typ, f.typ)
	return func(encoded []byte) int {
		if storage.DecodeRow(encoded, row); row[len(row)-1] == nil {
			return 1
		}
		below, onBoundary := slices.BinarySearchFunc(f.boundaries, row[len(row)-1], order)
		if onBoundary && f.right {
			below++
		}
		return below + 1
	}
}

// partitionSizes counts the rows of one index in each partition.
func (t *table) partitionSizes(tree storage.Tree) []int {
	if t.partitioning == nil {
		return []int{tree.Len()}
	}
	sizes, partitionOf := make([]int, t.partitionCount()), t.partitioner()
	tree.Scan(storage.Range{}, false, new(int64), func(encoded []byte) bool {
		sizes[partitionOf(encoded)-1]++
		return true
	})
	return sizes
}

// switchedPartition checks one side of a SWITCH. refusal is the error number for an instance that forbids it.
func (c *compiler) switchedPartition(state *dbState, t *table, given ast.ScalarExpression, refusal int) int {
	state.requireUnversioned(t)
	if t.partitioning == nil {
		return 1
	}
	if slices.ContainsFunc(state.instancesOf(t.id), func(ci *captureInstance) bool { return !ci.maySwitch }) {
		panic(fail(refusal, "ALTER TABLE SWITCH statement failed because the partitioned table '%s' is enabled for Change Data Capture and does not have @allow_partition_switch set to 1.", t.qualifiedName()))
	}
	if given == nil {
		panic(fail(4911, "Cannot specify a partitioned table without partition number in ALTER TABLE SWITCH statement. The table '%s' is partitioned.", t.qualifiedName()))
	}
	n := int(c.constantInt(given))
	if n < 1 || n > t.partitionCount() {
		panic(fail(4950, "ALTER TABLE SWITCH statement failed because partition number %d does not exist in table '%s'.", n, t.qualifiedName()))
	}
	return n
}

// switchPartition moves rows behind capture's back. It checks that the rows fit
// the target's partition, where a real server wants a constraint that proves it.
func (c *compiler) switchPartition(st *ast.AlterTableSwitchStatement) {
	db, from := c.userTable(st.SchemaObjectName)
	targetDB, to := c.userTable(st.TargetTable)
	if targetDB != db || from.id == to.id || !haveSameColumns(from.columns, to.columns) {
		panic(fail(4943, "ALTER TABLE SWITCH statement failed because tables '%s' and '%s' do not match.", from.qualifiedName(), to.qualifiedName()))
	}
	left, entered := c.switchedPartition(c.stateOf(db), from, st.SourcePartition, 22843), c.switchedPartition(c.stateOf(db), to, st.TargetPartition, 22842)
	text := c.statementText(st)
	c.perform(db, step{ddl: []*ddlEvent{{def: from.tableDef, text: text}, {def: to.tableDef, text: text}}, apply: func(state *dbState) {
		from, to := state.unchangedTable(from.tableDef), state.unchangedTable(to.tableDef)
		if to.partitionSizes(to.trees[0])[entered-1] > 0 {
			panic(fail(4905, "ALTER TABLE SWITCH statement failed. The target table '%s' must be empty.", to.qualifiedName()))
		}
		source, target := c.session.edit(state, from), c.session.edit(state, to)
		sourcePartition, targetPartition, row := from.partitioner(), to.partitioner(), make([]value, len(from.columns))
		from.eachRow(func(encoded []byte) {
			if sourcePartition(encoded) != left {
				return
			}
			if targetPartition(encoded) != entered {
				panic(fail(4972, "ALTER TABLE SWITCH statement failed. Source table '%s' allows values that are not allowed by the partition of target table '%s'.", from.qualifiedName(), to.qualifiedName()))
			}
			source.delete(encoded)
			storage.DecodeRow(encoded, row)
			target.insert(storage.AppendRow(storage.AppendRow(nil, row), []value{to.counters.newRowID()}))
		})
		state.putTable(source.finish())
		state.putTable(target.finish())
	}})
}

func (r catalogReader) partitionSchemeRows() (rows [][]any) {
	for _, s := range r.partitionSchemes {
		rows = append(rows, []any{s.name, s.id, "PS", "PARTITION_SCHEME", 65536 + slices.Index(r.partitionFunctions, s.function)})
	}
	return rows
}

func (d *tableDef) dataSpaceID() int {
	if d.partitioning == nil {
		return 1
	}
	return d.partitioning.scheme.id
}
