package engine

import (
	"bytes"
	"slices"
	"time"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

// idleMappingInterval is how old the newest mapping row gets before a dummy follows it.
const idleMappingInterval = 300 * time.Second

// RunCaptureJobs makes one pass of every capture job that is not stopped. A job
// whose scan fails makes no progress, and sp_cdc_scan tells why.
func (e *Engine) RunCaptureJobs() {
	for _, db := range e.server.Load().databases {
		if !db.state.Load().cdcEnabled {
			continue
		}
		s := e.newSession("sa", nil)
		s.db = db
		e.exclusively(func() {
			if !db.log.jobStopped {
				_ = attempt(s.capture)
			}
		})
	}
}

// scanNow captures everything, whatever limits it is given.
func (c *compiler) scanNow(parameters) {
	c.requireCDCOwner()
	c.requireNoTransaction("sp_cdc_scan")
	c.session.capture()
}

// capture moves every committed transaction into the change tables, all in one new state.
func (s *Session) capture() {
	log, state, now := &s.db.log, s.db.state.Load(), s.engine.now()
	idle := len(log.unread) == 0
	if !state.cdcEnabled || idle && (len(state.instances) == 0 || now.Sub(log.lastMapped) <= idleMappingInterval) {
		return
	}
	scan := &logScan{session: s, state: state.clone(), editors: map[int]*tableEditor{}, writers: map[writerKey]*changeWriter{}}
	scan.mapping = state.tableNamed(cdcSchema, mappingTable).tableDef
	if idle {
		scan.insert(scan.mapping, log.next().value(), now, now, []byte{0}, lsn{}.value())
	} else {
		now = log.unread[len(log.unread)-1].ended
	}
	for _, t := range log.unread {
		scan.transaction(t)
	}
	scan.flush()
	s.db.state.Store(scan.state)
	log.unread, log.lastMapped = nil, now
}

type logScan struct {
	session *Session
	state   *dbState
	mapping *tableDef
	editors map[int]*tableEditor
	writers map[writerKey]*changeWriter
}

type writerKey struct {
	instance *captureInstance
	source   *tableDef
}

func (scan *logScan) editor(tableID int) *tableEditor {
	if scan.editors[tableID] == nil {
		scan.editors[tableID] = scan.session.edit(scan.state, scan.state.table(tableID))
	}
	return scan.editors[tableID]
}

func (scan *logScan) insert(def *tableDef, fields ...any) {
	scan.editor(def.id).insert(encodeGoRow(def, fields...))
}

func (scan *logScan) flush() {
	for _, editor := range scan.editors {
		scan.state.putTable(editor.finish())
	}
	clear(scan.editors)
	clear(scan.writers)
}

// instances returns those of a table that were enabled before a commit.
func (scan *logScan) instances(tableID int, commit lsn) []*captureInstance {
	return slices.DeleteFunc(scan.state.instancesOf(tableID), func(ci *captureInstance) bool { return ci.start.compare(commit) > 0 })
}

func (scan *logScan) transaction(t committed) {
	commands := 0
	for _, st := range t.steps {
		switch {
		case st.ddl != nil:
			for _, ci := range scan.instances(st.ddl.def.id, t.commit) {
				scan.recordDDL(ci, st.ddl, t)
			}
		case st.rows != nil:
			before := commands
			for _, ci := range scan.instances(st.rows.def.id, t.commit) {
				commands = scan.writer(ci, st.rows.def).statement(st.rows, t.commit, before)
			}
		}
	}
	// A transaction's id is six bytes of the log's own, and its begin record is as unique.
	scan.insert(scan.mapping, t.commit.value(), t.began, t.ended, slices.Concat(t.begin[2:4], t.begin[6:]), t.begin.value())
}

func (scan *logScan) recordDDL(ci *captureInstance, ddl *ddlEvent, t committed) {
	altered := slices.IndexFunc(ci.columns, func(col *column) bool { return col.id == ddl.alteredColumn })
	if altered >= 0 {
		scan.flush()
		to := capturedType(ddl.def.columns[ddl.def.position(ddl.alteredColumn)].typ)
		scan.session.retype(scan.state, scan.state.table(ci.changeTableID), firstCapturedColumn+altered, to)
	}
	history := scan.state.tableNamed(cdcSchema, historyTable).tableDef
	scan.insert(history, ci.sourceID, ci.changeTableID, altered >= 0, ddl.text, ddl.lsn.value(), t.ended)
}

// The values of __$operation.
const (
	opDelete = 1 + iota
	opInsert
	opBeforeUpdate
	opAfterUpdate
)

// changeWriter writes one instance's change rows from rows of one shape.
type changeWriter struct {
	editor *tableEditor
	source *tableDef
	// from holds each captured column's position in the source, or -1 if it is always NULL.
	from       []int
	keyColumns []int // the positions that identify or place a row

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
		editor: scan.editor(ci.changeTableID), source: source,
		before: make([]value, len(source.columns)), after: make([]value, len(source.columns)),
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

// statement writes one statement's changes, numbering its commands on from
// lastCommand, and returns the last number that it took.
func (w *changeWriter) statement(rows *rowChanges, commit lsn, lastCommand int) int {
	count := len(rows.changes)
	// An update of many rows of a unique or clustered key deletes them all, then inserts them all.
	deferred := rows.assignsUnique && count > 1
	commands := count
	w.row[0] = commit.value()
	for i, change := range rows.changes {
		command, seqval := lastCommand+i+1, lsnAt(rows.position+uint64(i))
		if change.before != nil {
			storage.DecodeRow(change.before, w.before)
		}
		if change.after != nil {
			storage.DecodeRow(change.after, w.after)
		}
		switch {
		case change.before == nil:
			w.write(opInsert, w.after, w.fullMask, command, seqval)
		case change.after == nil:
			w.write(opDelete, w.before, w.fullMask, command, seqval)
		case deferred || rows.assignsUnique && w.keyChanged():
			w.write(opDelete, w.before, w.fullMask, command, seqval)
			if deferred && w.keyChanged() {
				seqval = lsnAt(rows.position + uint64(count+i))
			}
			w.write(opInsert, w.after, w.fullMask, command+count, seqval)
			commands = 2 * count
		case w.markChanged():
			w.write(opBeforeUpdate, w.before, w.mask, command, seqval)
			w.write(opAfterUpdate, w.after, w.mask, command, seqval)
		}
	}
	return lastCommand + commands
}

// keyChanged compares as the index does, so a change of case alone is no change of key.
func (w *changeWriter) keyChanged() bool {
	return slices.ContainsFunc(w.keyColumns, func(i int) bool {
		t := w.source.columns[i].typ
		return !bytes.Equal(sqltype.AppendKey(nil, w.before[i], t, false), sqltype.AppendKey(nil, w.after[i], t, false))
	})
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

// cleanUpChangeTable first raises the instance's start_lsn, and only then
// deletes the rows below it, as two commits.
func (c *compiler) cleanUpChangeTable(p parameters) {
	c.requireCDCOwner()
	name := p["@capture_instance"].text()
	current := c.state().instance(name)
	if current == nil {
		panic(noSuchInstance(name))
	}
	raised := *current
	if mark := p["@low_water_mark"].as(lsnType); mark != nil {
		if commitTime(c.mapping(), mark) == nil {
			panic(fail(22964, "LSN 0x%X, specified as the new low endpoint for change table cleanup, must represent the start_lsn value of a current entry in the cdc.lsn_time_mapping table.", []byte(mark)))
		}
		if raised.start = lsn(mark); raised.start.compare(current.start) < 0 {
			panic(fail(22957, "LSN 0x%X, specified as the new low endpoint for the change table associated with capture instance '%s', is not within the Change Data Capture timeline.", []byte(mark), name))
		}
	}
	c.change(func(state *dbState) { state.instances[slices.Index(state.instances, current)] = &raised })
	c.change(func(state *dbState) {
		oldest := slices.MinFunc(state.instances, func(a, b *captureInstance) int { return a.start.compare(b.start) })
		c.session.deleteRange(state, state.table(raised.changeTableID), nil, lsnKey(raised.start.value()))
		// The newest mapping row stays, as it is the database's max LSN.
		keep := slices.MinFunc([][]byte{lsnKey(oldest.start.value()), lsnKey(state.maxLSN())}, bytes.Compare)
		c.session.deleteRange(state, state.tableNamed(cdcSchema, mappingTable), nil, keep)
	})
}

// deleteRange deletes the rows whose clustered keys are from low up to high.
func (s *Session) deleteRange(state *dbState, t *table, low, high []byte) {
	editor := s.edit(state, t)
	t.trees[0].Scan(storage.Range{Low: low, High: high}, false, new(int64), func(encoded []byte) bool {
		editor.delete(encoded)
		return true
	})
	state.putTable(editor.finish())
}
