package tlog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// The ways in which a read can fail to continue the last.
var (
	ErrTruncated = errors.New("the log was truncated past records that were not yet read")
	ErrOtherLog  = errors.New("the log is not the one that was being read")
)

// Tracker follows one database's log for any number of feeds, in one pass. Its
// user asks where to Resume, and has it See the records from there, again and again.
// All that it holds can be had again from the log, so when a feed joins, it goes back for that feed.
// Neither it nor its feeds are safe for concurrent use.
type Tracker struct {
	budget budget
	feeds  []*Feed
	units  map[int64][]unit
	open   map[ID]*transaction
	// unfilled holds the data pages that have been formatted and have no row yet.
	unfilled map[ID][]*part

	// cursor is the last record seen, and anchor the last that any query returns. Both are zero before a pass.
	cursor, anchor Anchor
	// ended is an LSN up to which no record follows the cursor.
	ended LSN
	// resumed means that the next record is a query's first.
	resumed bool
	// expected holds, in order, the records that the pass must come to.
	expected []expectation
	// clock is the last time that a record told.
	clock   time.Time
	scratch []byte
}

// unit is an allocation unit of a feed's table.
type unit struct {
	feed *Feed
	// key is nil for a unit of large values.
	key    []Column
	format KeyFormat
}

type expectation struct {
	Anchor
	feed *Feed
}

// NewTracker returns a tracker that keeps so many bytes of keys in memory, and the rest in temporary files.
func NewTracker(memory int64) *Tracker {
	return &Tracker{budget: budget{limit: memory}, open: map[ID]*transaction{}, unfilled: map[ID][]*part{}}
}

// Add starts a feed of the commits after a place. If the place has no Last, the log is taken to reach back to its From.
func (t *Tracker) Add(layout Layout, place Place) *Feed {
	t.rewind()
	f := &Feed{layout: layout, place: place, released: place.After, commits: spool{budget: &t.budget}}
	t.feeds = append(t.feeds, f)
	return f
}

// Remove ends a feed, and frees what it holds.
func (t *Tracker) Remove(f *Feed) {
	f.fail(ErrOtherLog)
	f.commits.close()
	if t.feeds = slices.DeleteFunc(t.feeds, func(other *Feed) bool { return other == f }); len(t.feeds) == 0 {
		t.rewind() // That frees what open transactions hold.
	}
}

// rewind ends the pass. Each feed keeps the place that it has come to.
func (t *Tracker) rewind() {
	if t.cursor == (Anchor{}) {
		return
	}
	reached := slices.MaxFunc([]LSN{t.cursor.LSN, t.ended}, LSN.Compare)
	for _, f := range t.feeds {
		if !t.cursor.LSN.Before(f.place.Last.LSN) && !t.cursor.LSN.Before(f.place.From.LSN) {
			f.place.From, f.place.Last = t.openFrom(f), t.anchor
		}
		if f.place.After.Before(reached) && !t.cursor.LSN.Before(f.place.From.LSN) {
			f.place.After, f.place.Settled = reached, t.noneOpen(f)
		}
	}
	for id := range t.open {
		t.end(id)
	}
	t.cursor, t.anchor, t.ended = Anchor{}, Anchor{}, LSN{}
}

// Resume returns the LSN at which the next query must start, and false if no feed needs one.
func (t *Tracker) Resume() (LSN, bool) {
	if !slices.ContainsFunc(t.feeds, func(f *Feed) bool { return f.broken == nil }) {
		t.rewind()
	}
	if t.resumed = true; t.cursor != (Anchor{}) {
		return t.cursor.LSN, true
	}
	t.units, t.expected, t.anchor = map[int64][]unit{}, nil, Anchor{LSN: endOfLog}
	for _, f := range t.feeds {
		if f.broken != nil {
			continue
		}
		for _, p := range f.layout.Partitions {
			t.units[p.Rows] = append(t.units[p.Rows], unit{f, p.Key, p.keyFormat()})
			for _, id := range p.Large {
				t.units[id] = append(t.units[id], unit{feed: f})
			}
		}
		if f.place.From.LSN.Before(t.anchor.LSN) {
			t.anchor = f.place.From
		}
		if f.place.Last != (Anchor{}) {
			t.expected = append(t.expected, expectation{f.place.From, f}, expectation{f.place.Last, f})
		}
	}
	slices.SortFunc(t.expected, func(a, b expectation) int { return a.LSN.Compare(b.LSN) })
	return t.anchor.LSN, len(t.units) > 0
}

// Units returns the allocation units whose records the queries of this pass must return.
func (t *Tracker) Units() []int64 { return slices.Sorted(maps.Keys(t.units)) }

// See takes a query's next record. It reports false if the query does not continue
// the last: the feeds that this concerns are then broken, and the others need a new one.
func (t *Tracker) See(r *Record) bool {
	first, anchor := t.resumed, r.anchor(&t.scratch)
	t.resumed = false
	switch {
	case t.cursor == (Anchor{}):
		for _, f := range t.feeds {
			if f.place.Last == (Anchor{}) {
				f.whole = !f.place.From.LSN.Before(r.LSN)
			}
		}
	case first && anchor == t.cursor:
		return true
	case first && t.cursor.LSN.Before(r.LSN) && r.LSN.justAbove(t.ended): // Only what had been read was truncated.
	case first && t.cursor.LSN.Before(r.LSN):
		return t.lose(Truncated(t.cursor.LSN, r.LSN))
	case first:
		return t.lose(errMissing(t.cursor.LSN))
	case !t.cursor.LSN.Before(r.LSN):
		return t.lose(fmt.Errorf("%w (LSN %s came after %s)", ErrOtherLog, r.LSN, t.cursor.LSN))
	}
	for ; len(t.expected) > 0 && !r.LSN.Before(t.expected[0].LSN); t.expected = t.expected[1:] {
		switch e := t.expected[0]; {
		case first && e.LSN != r.LSN && e.feed.place.Meets(r.LSN):
		case first && e.LSN != r.LSN:
			e.feed.fail(Truncated(e.LSN, r.LSN))
		case e.LSN != r.LSN || e.Mark != 0 && e.Mark != anchor.Mark:
			e.feed.fail(errMissing(e.LSN))
		}
	}
	if t.cursor = anchor; r.isAnchor() {
		t.anchor = anchor
	}
	if !r.Time.IsZero() {
		t.clock = r.Time
	}
	t.follow(r)
	return true
}

// End says that the log has no more records up to an LSN. Like See, it reports false if another query is needed.
func (t *Tracker) End(through LSN) bool {
	if t.resumed && t.cursor != (Anchor{}) && !through.Before(t.cursor.LSN) {
		return t.lose(errMissing(t.cursor.LSN))
	}
	for ; len(t.expected) > 0 && !through.Before(t.expected[0].LSN); t.expected = t.expected[1:] {
		t.expected[0].feed.fail(errMissing(t.expected[0].LSN))
	}
	if t.ended.Before(through) {
		t.ended = through
	}
	return true
}

// Shrunk says that the log now ends before an LSN that it once had. It breaks the feeds that have gone past its end.
func (t *Tracker) Shrunk(end LSN) {
	if end.Before(t.cursor.LSN) {
		t.lose(errMissing(t.cursor.LSN))
	}
	for _, f := range t.feeds {
		if end.Before(f.place.Last.LSN) {
			f.fail(errMissing(f.place.Last.LSN))
		}
	}
}

// Truncated returns an ErrTruncated that says where the log is needed from, and where it begins.
func Truncated(wanted, oldest LSN) error {
	return fmt.Errorf("%w (the table is at LSN %s, and the oldest one kept is %s)", ErrTruncated, wanted, oldest)
}

func errMissing(lsn LSN) error {
	return fmt.Errorf("%w (it no longer has the record at LSN %s)", ErrOtherLog, lsn)
}

// lose breaks the feeds that the pass had reached, and ends it.
func (t *Tracker) lose(cause error) bool {
	for _, f := range t.feeds {
		if !t.cursor.LSN.Before(f.place.From.LSN) {
			f.fail(cause)
		}
	}
	t.rewind()
	return false
}

// Place returns the place of a feed just after an LSN, up to which the log has been seen.
func (t *Tracker) Place(f *Feed, after LSN) (Place, error) {
	place := Place{After: after, From: t.openFrom(f), Last: t.anchor, Settled: !after.Before(f.newest) && t.noneOpen(f)}
	if place.Last.LSN.Before(place.From.LSN) {
		place.Last = place.From
	}
	if !after.Before(f.newest) {
		return place, nil
	}
	later := f.Commits(after, endOfLog)
	for later.Next() {
		place.From = earlier(place.From, later.from)
	}
	return place, later.Err()
}

// openFrom returns where to read again for the transactions that are still open.
func (t *Tracker) openFrom(f *Feed) Anchor {
	from := t.anchor
	for _, x := range t.open {
		if p := x.partFor(f); p != nil {
			from = earlier(from, p.from)
		}
		if x.begin != (Anchor{}) { // Without its Begin, it would be taken for a user's.
			from = earlier(from, x.begin)
		}
	}
	return f.notBeforeStart(from)
}

// noneOpen reports whether openFrom has no transaction to go back for.
func (t *Tracker) noneOpen(f *Feed) bool {
	for _, x := range t.open {
		if x.partFor(f) != nil || x.begin != (Anchor{}) {
			return false
		}
	}
	return true
}

func (f *Feed) notBeforeStart(a Anchor) Anchor {
	if a.LSN.Before(f.place.From.LSN) {
		return f.place.From
	}
	return a
}

func earlier(a, b Anchor) Anchor {
	if b.LSN.Before(a.LSN) {
		return b
	}
	return a
}

// OpenSince returns when, by the server's clock, the oldest open transaction that has changed a feed's table was at work.
func (t *Tracker) OpenSince(f *Feed) (since time.Time, found bool) {
	for _, x := range t.open {
		if p := x.partFor(f); p != nil && !p.since.IsZero() && (!found || p.since.Before(since)) {
			since, found = p.since, true
		}
	}
	return since, found
}
