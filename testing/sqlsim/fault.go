package sqlsim

import (
	"cmp"
	"slices"
)

// fault is a pause if it has something to do, and otherwise a failure.
type fault struct {
	match       func(sql string) bool
	afterRows   int
	do          func()
	errorNumber int
}

// FailNextResult makes the first result of the next matching query fail after
// that many rows, or at its end if it has fewer. The client gets the error with
// that number, or for 0 a closed socket. Each call arms one failure, and a query
// takes only one. Armed from an OnQuery hook, it applies to that very query.
func (s *Server) FailNextResult(match func(sql string) bool, afterRows int, errorNumber int) {
	s.arm(&fault{match: match, afterRows: afterRows, errorNumber: errorNumber})
}

// DuringNextResult makes the first result of the next matching query pause
// after that many rows, or at its end if it has fewer, and call do. No locks are
// held, so do may call Exec. A query takes every pause that matches it.
//
// Under locking READ COMMITTED, or with NOLOCK, the rest of the scan reads what
// do committed: deleted rows go missing, and a row whose key moves is seen twice
// or never. A statement under READ_COMMITTED_SNAPSHOT or SNAPSHOT keeps its
// snapshot, and one that had to sort has read its rows already.
func (s *Server) DuringNextResult(match func(sql string) bool, afterRows int, do func()) {
	s.arm(&fault{match: match, afterRows: afterRows, do: do})
}

// ClearFaults drops the failures and pauses that no query has taken yet.
func (s *Server) ClearFaults() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
}

func (s *Server) arm(f *fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, f)
}

// disarm reports whether the fault was still armed.
func (s *Server) disarm(f *fault) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.faults, f)
	if i >= 0 {
		s.faults = slices.Delete(s.faults, i, i+1)
	}
	return i >= 0
}

// takeFaults disarms what a query is to suffer. The pauses come soonest first.
func (s *Server) takeFaults(sql string) (pauses []*fault, failure *fault) {
	s.mu.Lock()
	armed := slices.Clone(s.faults)
	s.mu.Unlock()
	for _, f := range armed {
		switch {
		case f.do == nil && failure != nil, !f.match(sql), !s.disarm(f):
		case f.do == nil:
			failure = f
		default:
			pauses = append(pauses, f)
		}
	}
	slices.SortStableFunc(pauses, func(a, b *fault) int { return cmp.Compare(a.afterRows, b.afterRows) })
	return pauses, failure
}
