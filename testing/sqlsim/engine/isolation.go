package engine

import (
	"bytes"
	"slices"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

const (
	isolationDirty     = "ReadUncommitted"
	isolationCommitted = "ReadCommitted"
	isolationSnapshot  = "Snapshot"
)

// isolate decides which of other sessions' changes a stored source sees.
func (c *compiler) isolate(src *source, hints []ast.TableHintType) {
	level, locking := c.session.settings.isolation, !c.stateOf(src.db).isOn(optionReadSnapshot)
	for _, hint := range hints {
		if h, ok := hint.(*ast.TableHint); ok {
			switch h.HintKind {
			case "NoLock", "ReadUncommitted":
				level = isolationDirty
			case "ReadCommitted":
				level = isolationCommitted
			case "ReadCommittedLock":
				level, locking = isolationCommitted, true
			case "HoldLock", "Serializable", "RepeatableRead", "TabLock", "TabLockX":
				level = h.HintKind
			case "ReadPast":
				panic(unsupported("READPAST"))
			}
		}
	}
	if src.dirty = level == isolationDirty; src.dirty {
		src.table = c.session.withUncommitted(src.db, c.stateOf(src.db), src.table)
	}
	if src.dirty || level == isolationCommitted && locking {
		src.follows = c.bases[src.db]
	}
}

// withUncommitted returns a table with what other sessions' open transactions did to its rows.
func (s *Session) withUncommitted(db *database, state *dbState, t *table) *table {
	for owner, steps := range db.uncommitted.Range {
		for _, st := range steps.([]step) {
			if owner != s && st.rows != nil && st.rows.def == t.tableDef {
				// Where two writers conflict, one would be waiting and its change not yet made.
				_ = attempt(func() { t = s.withChanges(state, t, st.rows.changes) })
			}
		}
	}
	return t
}

// catchUp moves the loop to the latest state if its source follows commits, and
// reports whether that changed its rows.
func (l *loop) catchUp() bool {
	src := l.src
	return src.follows != nil && src.follows != src.db.state.Load() && l.reopen()
}

func (l *loop) reopen() bool {
	src, s := l.src, l.c.session
	src.follows = src.db.state.Load()
	state := s.view(src.db)
	t := state.table(src.table.id)
	// On a real server a change of definition would have waited for the scan.
	if t == nil || t.tableDef != src.table.tableDef {
		return false
	}
	if src.dirty {
		t = s.withUncommitted(src.db, state, t)
	}
	changed := l.seek.tree != t.trees[l.seek.position]
	l.seek.tree, l.seek.lastKey = t.trees[l.seek.position], nil
	return changed
}

// read visits a range in order. If the rows change meanwhile, it goes on from the same key among the new ones.
func (l *loop) read(r storage.Range, skip *int64, visit func(encoded []byte) bool) bool {
	for {
		changed := false
		finished := l.seek.tree.Entries(r, l.backward, skip, func(key, encoded []byte) bool {
			if !visit(encoded) {
				return false
			}
			if changed = l.catchUp(); changed {
				r = r.Beyond(key, l.backward)
			}
			return !changed
		})
		if !changed {
			return finished
		}
	}
}

// readShuffled visits the ranges a shuffled block at a time.
func (l *loop) readShuffled(ranges []storage.Range, visit func(encoded []byte) bool) bool {
	type entry struct{ key, encoded []byte }
	var block []entry
	var none int64
	for ranges = slices.Clone(ranges); ; {
		block = block[:0]
		rest := ranges
		for len(rest) > 0 && l.seek.tree.Entries(rest[0], false, &none, func(key, encoded []byte) bool {
			block = append(block, entry{key, encoded})
			return len(block) < shuffleBlock
		}) {
			rest = rest[1:]
		}
		if len(block) == 0 {
			return true
		}
		last := block[len(block)-1].key
		for bytes.Compare(ranges[0].High, last) <= 0 {
			ranges = ranges[1:]
		}
		ranges[0] = ranges[0].Beyond(last, false)
		l.c.random().Shuffle(len(block), func(i, j int) { block[i], block[j] = block[j], block[i] })
		stale := false
		for _, e := range block {
			if stale {
				e.encoded = l.seek.tree.Get(e.key)
			}
			if e.encoded != nil && !visit(e.encoded) {
				return false
			}
			stale = l.catchUp() || stale
		}
	}
}
