package engine

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

// tableEditor keeps a table's indexes in step as encoded rows come and go.
type tableEditor struct {
	table   *table
	indexes []indexEditor
	src     *source
	key     []byte
}

type indexEditor struct {
	*index
	position int
	columns  []int
	accepts  *predicate // of a filtered index
	tree     *storage.Editor
}

// rowScope returns a compiler for expressions over one row of a table, and that row.
func (s *Session) rowScope(state *dbState, def *tableDef) (*compiler, *source) {
	c, src := s.compiler(&frame{}), newSource(def.name, def.columns)
	c.states[s.db], c.scope = state, &scope{sources: []*source{src}}
	return c, src
}

// edit opens the indexes that are enabled and not among skipped.
func (s *Session) edit(state *dbState, t *table, skipped ...*index) *tableEditor {
	c, src := s.rowScope(state, t.tableDef)
	e := &tableEditor{table: t, src: src}
	for i, ix := range t.indexes {
		if ix.disabled || slices.Contains(skipped, ix) {
			continue
		}
		editor := indexEditor{index: ix, position: i, tree: t.trees[i].Edit()}
		for _, key := range ix.keys {
			editor.columns = append(editor.columns, t.position(key.columnID))
			src.width = max(src.width, t.position(key.columnID)+1)
		}
		if ix.filter != nil {
			editor.accepts = c.predicate(ix.filter)
		}
		if !ix.unique {
			src.width = len(src.row)
		}
		e.indexes = append(e.indexes, editor)
	}
	return e
}

// keyIn returns the current row's key in an index, or nil if the index leaves it out.
func (e *tableEditor) keyIn(ix *indexEditor) []byte {
	if ix.accepts != nil && ix.accepts.test() != isTrue {
		return nil
	}
	row := e.src.row
	e.key = e.key[:0]
	for i, column := range ix.columns {
		e.key = sqltype.AppendKey(e.key, row[column], e.table.columns[column].typ, ix.keys[i].descending)
	}
	if !ix.unique {
		e.key = append(e.key, row[len(row)-1]...)
	}
	return e.key
}

func (e *tableEditor) insert(row []byte) {
	storage.DecodeRow(row, e.src.row[:e.src.width])
	for i := range e.indexes {
		ix := &e.indexes[i]
		if key := e.keyIn(ix); key != nil && !ix.tree.Insert(key, row) {
			panic(e.duplicate(ix))
		}
	}
}

func (e *tableEditor) duplicate(ix *indexEditor) failure {
	var values []string
	for _, column := range ix.columns {
		text := "<NULL>"
		if v := e.src.row[column]; v != nil {
			text = must(sqltype.Format(v, e.table.columns[column].typ, 0))
		}
		values = append(values, text)
	}
	key, name, kind := strings.Join(values, ", "), e.table.qualifiedName(), "UNIQUE KEY"
	if ix.constraintID == 0 {
		return failAt(14, 2601, "Cannot insert duplicate key row in object '%s' with unique index '%s'. The duplicate key value is (%s).", name, ix.name, key)
	}
	if ix.primary {
		kind = "PRIMARY KEY"
	}
	return failAt(14, 2627, "Violation of %s constraint '%s'. Cannot insert duplicate key in object '%s'. The duplicate key value is (%s).", kind, ix.name, name, key)
}

// delete fails if another transaction has changed the row.
func (e *tableEditor) delete(row []byte) {
	storage.DecodeRow(row, e.src.row[:e.src.width])
	for i := range e.indexes {
		ix := &e.indexes[i]
		if key := e.keyIn(ix); key != nil && !bytes.Equal(ix.tree.Delete(key), row) {
			panic(conflict())
		}
	}
}

func (e *tableEditor) finish() *table {
	t := &table{tableDef: e.table.tableDef, trees: slices.Clone(e.table.trees)}
	for _, ix := range e.indexes {
		t.trees[ix.position] = ix.tree.Finish()
	}
	return t
}

func emptyTable(def *tableDef) *table {
	return &table{tableDef: def, trees: make([]storage.Tree, len(def.indexes))}
}

func (t *table) eachRow(visit func(encoded []byte)) {
	t.trees[0].Scan(storage.Range{}, false, new(int64), func(encoded []byte) bool {
		visit(encoded)
		return true
	})
}

// newRowID returns five big-endian bytes, which in practice never begin with 0xFF.
func (c *counters) newRowID() value {
	c.rowID++
	return c.lastRowID()
}

func (c *counters) lastRowID() value { return binary.BigEndian.AppendUint64(nil, c.rowID)[3:] }

// isDefaultedIn reports whether the row with that id is older than the column, and not written since.
func (col *column) isDefaultedIn(rowID value) bool {
	return col.defaultedUpTo != nil && bytes.Compare(rowID, col.defaultedUpTo) <= 0
}

// unchangedTable returns the table, provided that it still has that definition.
func (st *dbState) unchangedTable(def *tableDef) *table {
	t := st.table(def.id)
	if t == nil || t.tableDef != def {
		panic(conflict())
	}
	return t
}

// redefine gives a table a new definition. reshape makes each new row from the
// old one; without it the rows stay as they are, and only new indexes are built.
func (s *Session) redefine(state *dbState, old *table, def *tableDef, reshape func(old []value) []value) {
	t := emptyTable(def)
	var kept []*index
	for i, ix := range def.indexes {
		if at := slices.Index(old.indexes, ix); at >= 0 && reshape == nil {
			t.trees[i], kept = old.trees[at], append(kept, ix)
		}
	}
	editor := s.edit(state, t, kept...)
	if len(editor.indexes) > 0 {
		row := make([]value, len(old.columns)+1)
		var reshaped []byte
		old.eachRow(func(encoded []byte) {
			if reshape != nil {
				storage.DecodeRow(encoded, row)
				reshaped = storage.AppendRow(reshaped[:0], reshape(row))
				encoded = reshaped
			}
			editor.insert(encoded)
		})
	}
	state.putTable(editor.finish())
}

// retype converts one column of a change table.
func (s *Session) retype(state *dbState, t *table, position int, to *sqltype.Type) {
	def, col := t.clone(), *t.columns[position]
	from := col.typ
	col.typ, def.columns[position] = to, &col
	s.redefine(state, t, def, func(row []value) []value {
		row[position] = must(sqltype.Convert(row[position], from, to, sqltype.Conversion{Assignment: true}))
		return row
	})
}

// encodeGoRow encodes a row of Go values for a system table.
func encodeGoRow(def *tableDef, fields ...any) []byte {
	row := make([]value, len(def.columns)+1)
	fillRow(row, def.columns, fields)
	return storage.AppendRow(nil, row)
}
