package engine

import (
	"bytes"
	"slices"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

// The values of __$operation.
const (
	opDelete = 1 + iota
	opInsert
	opBeforeUpdate
	opAfterUpdate
)

// changeWriter writes one instance's change rows from rows of one shape.
type changeWriter struct {
	engine *Engine
	editor *tableEditor
	source *tableDef
	// from holds each captured column's position in the source, or -1 if it is always NULL.
	from          []int
	keyColumns    []int // the positions that identify or place a row
	uniqueColumns []int // those, and the keys of the other unique indexes
	// What the old images of the statement being written lack.
	dropsOldDocuments, dropsOldDefaults bool

	before, after, row []value
	fullMask, mask     value
	encoded            []byte
}

func (scan *logScan) writer(ci *captureInstance, source *tableDef) *changeWriter {
	key := writerKey{ci, source}
	if w := scan.writers[key]; w != nil {
		return w
	}
	w := &changeWriter{
		engine: scan.session.engine, editor: scan.editor(ci.changeTableID), source: source,
		before: make([]value, len(source.columns)+1), after: make([]value, len(source.columns)+1),
		fullMask: make(value, (len(ci.columns)+7)/8), mask: make(value, (len(ci.columns)+7)/8),
	}
	w.row = make([]value, len(w.editor.table.columns)+1)
	for i, col := range ci.columns {
		position := source.position(col.id)
		if col.computed != nil {
			position = -1
		}
		w.from = append(w.from, position)
		setMaskBit(w.fullMask, i)
	}
	for _, ix := range source.indexes {
		for _, key := range ix.keys {
			if ix.unique || ix.id == 1 {
				w.uniqueColumns = append(w.uniqueColumns, source.position(key.columnID))
			}
			if ix.primary || ix.id == 1 {
				w.keyColumns = append(w.keyColumns, source.position(key.columnID))
			}
		}
	}
	scan.writers[key] = w
	return w
}

// The last byte of a mask holds the first eight columns.
func setMaskBit(mask value, i int) { mask[len(mask)-1-i/8] |= 1 << (i % 8) }

func hasMaskBit(mask value, i int) bool { return mask[len(mask)-1-i/8]&(1<<(i%8)) != 0 }

// The ways in which a deferred update's rows get their seqvals.
const (
	seqvalsByRow        = iota // a row's delete, then its insert, then the next row's
	seqvalsByKey               // the delete and the insert of one key share theirs
	seqvalsInsertsFirst        // every insert's is below every delete's
	seqvalsDeletesFirst
	seqvalLayouts
)

// statement writes one statement's changes, numbering its commands on from
// lastCommand, and returns the last number that it took. It decides from the
// source's rows alone, so both instances of a table agree.
func (w *changeWriter) statement(rows *rowChanges, commit lsn, lastCommand int) int {
	heads := func(q question, row int) bool { return w.engine.answer(q, rows.position+uint64(row), 2) == 0 }
	count := len(rows.changes)
	w.row[0], w.dropsOldDocuments, w.dropsOldDefaults = commit.value(), heads(askOldDocuments, 0), heads(askOldDefaults, 0)
	if rows.assignsUnique && count > 1 && (heads(askDeferred, 0) || slices.ContainsFunc(rows.changes, w.movesInAnIndex)) {
		w.deferred(rows, lastCommand)
		return lastCommand + 2*count
	}
	command := lastCommand
	for i, change := range rows.changes {
		command++
		seqval := lsnAt(rows.position + uint64(i))
		switch w.decode(change); {
		case change.before == nil:
			w.write(opInsert, w.after, w.fullMask, command, seqval)
		case change.after == nil:
			w.write(opDelete, w.before, w.fullMask, command, seqval)
		case rows.assignsUnique && (w.differs(w.keyColumns) || w.isKeyRespelled() && heads(askRespelledKey, i)):
			w.write(opDelete, w.before, w.fullMask, command, seqval)
			command++
			w.write(opInsert, w.after, w.fullMask, command, seqval)
		case w.markChanged() || heads(askIdlePair, i):
			w.write(opBeforeUpdate, w.before, w.mask, command, seqval)
			w.write(opAfterUpdate, w.after, w.mask, command, seqval)
		}
	}
	return command
}

// deferred writes every old row as a delete, and then every new one as an insert.
func (w *changeWriter) deferred(rows *rowChanges, lastCommand int) {
	count, layout := len(rows.changes), w.engine.answer(askSeqvals, rows.position, seqvalLayouts)
	seqval := func(row int, inserts bool) lsn {
		switch {
		case layout == seqvalsByRow && inserts:
			row = 2*row + 1
		case layout == seqvalsByRow:
			row *= 2
		case inserts != (layout == seqvalsInsertsFirst):
			row += count
		}
		return lsnAt(rows.position + uint64(row))
	}
	deleted := map[string]int{}
	for i, change := range rows.changes {
		if change.before != nil {
			storage.DecodeRow(change.before, w.before)
			if w.write(opDelete, w.before, w.fullMask, lastCommand+1+i, seqval(i, false)); layout == seqvalsByKey {
				deleted[string(w.keyOf(w.before, w.keyColumns))] = i
			}
		}
	}
	for i, change := range rows.changes {
		if change.after == nil {
			continue
		}
		w.decode(change)
		position := seqval(i, true)
		if layout != seqvalsInsertsFirst && change.before != nil && !w.differs(w.keyColumns) {
			position = seqval(i, false)
		} else if row, ok := deleted[string(w.keyOf(w.after, w.keyColumns))]; ok {
			position = seqval(row, false)
		}
		w.write(opInsert, w.after, w.fullMask, lastCommand+1+count+i, position)
	}
}

func (w *changeWriter) decode(change rowChange) {
	if change.before != nil {
		storage.DecodeRow(change.before, w.before)
	}
	if change.after != nil {
		storage.DecodeRow(change.after, w.after)
	}
}

func (w *changeWriter) keyOf(image []value, columns []int) (key []byte) {
	for _, i := range columns {
		key = sqltype.AppendKey(key, image[i], w.source.columns[i].typ, false)
	}
	return key
}

// differs compares as an index does, so case and trailing spaces may not count.
func (w *changeWriter) differs(columns []int) bool {
	return !bytes.Equal(w.keyOf(w.before, columns), w.keyOf(w.after, columns))
}

func (w *changeWriter) movesInAnIndex(change rowChange) bool {
	w.decode(change)
	return change.before != nil && change.after != nil && w.differs(w.uniqueColumns)
}

func (w *changeWriter) isKeyRespelled() bool {
	return slices.ContainsFunc(w.keyColumns, func(i int) bool { return !bytes.Equal(w.before[i], w.after[i]) })
}

// isDocument is true of the kinds that old images may or may not hold.
func isDocument(k sqltype.Kind) bool {
	return k == sqltype.XML || k == sqltype.JSON || k == sqltype.Geometry || k == sqltype.Geography
}

// markChanged sets mask, and reports whether any captured value changed.
func (w *changeWriter) markChanged() (changed bool) {
	clear(w.mask)
	for i, position := range w.from {
		if position >= 0 && (!bytes.Equal(w.before[position], w.after[position]) || (w.before[position] == nil) != (w.after[position] == nil)) {
			setMaskBit(w.mask, i)
			changed = true
		}
	}
	return changed
}

func (w *changeWriter) write(operation int, image []value, mask value, command int, seqval lsn) {
	w.row[2], w.row[3], w.row[4] = seqval.value(), sqltype.Integer(int64(operation), sqltype.Int), mask
	captured := w.row[firstCapturedColumn:]
	for i, position := range w.from {
		captured[i] = nil
		if position < 0 {
			continue
		}
		t, stored := w.source.columns[position].typ, w.editor.table.columns[firstCapturedColumn+i].typ
		switch old := operation == opDelete || operation == opBeforeUpdate; {
		case old && t.Kind.IsLegacyLOB(), operation == opBeforeUpdate && t.IsMax() && !hasMaskBit(mask, i):
		case old && w.dropsOldDocuments && isDocument(t.Kind):
		case old && w.dropsOldDefaults && w.source.columns[position].isDefaultedIn(image[len(image)-1]) && !slices.Contains(w.uniqueColumns, position):
		case t == stored:
			captured[i] = image[position]
		default:
			captured[i] = must(sqltype.Convert(image[position], t, stored, sqltype.Conversion{Assignment: true}))
		}
	}
	captured[len(w.from)] = sqltype.Integer(int64(command), sqltype.Int)
	w.encoded = storage.AppendRow(w.encoded[:0], w.row)
	w.editor.insert(w.encoded)
}
