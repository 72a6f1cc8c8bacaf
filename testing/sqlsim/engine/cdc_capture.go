package engine

import (
	"slices"
	"time"
)

// idleMappingInterval is how old the newest mapping row gets before a dummy follows it.
const idleMappingInterval = 300 * time.Second

// scanNow has the generous limits of the newest servers unless it is given others.
func (c *compiler) scanNow(p parameters) {
	c.requireCDCOwner()
	c.requireNoTransaction("sp_cdc_scan")
	if c.state().isOn(optionReadOnly) {
		panic(readOnly(c.session.db))
	}
	if p["@continuous"].integer(0) != 0 {
		panic(unsupported("a continuous sp_cdc_scan"))
	}
	c.session.capture(positive(p, "@maxtrans", 10_000), positive(p, "@maxscans", 100))
}

// capture scans until the log is drained or the scans are used up.
func (s *Session) capture(maxTrans, maxScans int) {
	db := s.db
	for ; maxScans > 0 && db.state.Load().cdcEnabled; maxScans-- {
		batch := db.log.unread[:min(maxTrans, len(db.log.unread))]
		session := scanSession{began: s.engine.now()}
		if len(batch) > 0 {
			session.firstBegin = batch[0].begin
		}
		err := attempt(func() { s.scan(batch, &session) })
		if err != nil {
			session = scanSession{began: session.began, firstBegin: session.firstBegin, failed: 1}
		}
		session.ended = s.engine.now()
		db.changeAgent(func(a *agent) { a.record(session, err) })
		if check(err); len(batch) < maxTrans {
			return
		}
	}
}

// scan moves the log's oldest transactions into the change tables, all in one new state.
func (s *Session) scan(batch []committed, session *scanSession) {
	log, state, now := &s.db.log, s.db.state.Load(), s.engine.now()
	if len(batch) == 0 {
		if session.empty = 1; len(state.instances) == 0 || now.Sub(log.lastMapped) <= idleMappingInterval {
			return
		}
	}
	scan := &logScan{session: s, tally: session, state: state.clone(), editors: map[int]*tableEditor{}, writers: map[writerKey]*changeWriter{}}
	scan.mapping = state.tableNamed(cdcSchema, mappingTable).tableDef
	if len(batch) == 0 {
		scan.insert(scan.mapping, log.next().value(), now, now, []byte{0}, lsn{}.value())
	}
	for _, t := range batch {
		scan.transaction(t)
		now = t.ended
	}
	scan.flush()
	s.db.state.Store(scan.state)
	clear(batch)
	log.unread, log.lastMapped = log.unread[len(batch):], now
}

type logScan struct {
	session *Session
	tally   *scanSession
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
		for _, event := range st.ddl {
			scan.tally.schemaChanges++
			for _, ci := range scan.instances(event.def.id, t.commit) {
				scan.recordDDL(ci, event, t)
			}
		}
		if st.rows != nil {
			before := commands
			for _, ci := range scan.instances(st.rows.def.id, t.commit) {
				commands = scan.writer(ci, st.rows.def).statement(st.rows, t.commit, before)
			}
		}
	}
	scan.tally.transactions++
	scan.tally.commands += commands
	scan.tally.lastCommit, scan.tally.lastCommitTime = t.commit, t.ended
	// A transaction's id is six bytes of the log's own, and its begin record is as unique.
	scan.insert(scan.mapping, t.commit.value(), t.began, t.ended, slices.Concat(t.begin[2:4], t.begin[6:]), t.begin.value())
}

func (scan *logScan) recordDDL(ci *captureInstance, ddl *ddlEvent, t committed) {
	altered := ci.position(ddl.alteredColumn)
	if altered >= 0 {
		scan.flush()
		to := capturedType(ddl.def.columns[ddl.def.position(ddl.alteredColumn)].typ)
		scan.session.retype(scan.state, scan.state.table(ci.changeTableID), firstCapturedColumn+altered, to)
	}
	history := scan.state.tableNamed(cdcSchema, historyTable).tableDef
	scan.insert(history, ci.sourceID, ci.changeTableID, altered >= 0, ddl.text, ddl.lsn.value(), t.ended)
}
