package source

import (
	"context"
	"fmt"
	"time"

	"github.com/sqlberg/sqlberg/source/tlog"
)

// LogPlace is what a Position needs beside its LSN to go on in the transaction log. It is zero for CDC.
type LogPlace struct {
	// From is where to read again, before any transaction that was open, and Last the newest record that had been seen.
	From LogMark `json:"from"`
	Last LogMark `json:"last"`
	// Settled means that no record up to the position is needed again.
	Settled bool `json:"settled,omitempty"`
	// Layout is a digest of how the table was stored.
	Layout string `json:"layout"`
}

// LogMark is a record, with a digest of it.
type LogMark struct {
	LSN  LSN    `json:"lsn"`
	Mark uint32 `json:"mark"`
}

func (p Position) place() tlog.Place {
	return tlog.Place{After: tlog.LSN(p.LSN), From: p.Log.From.anchor(), Last: p.Log.Last.anchor(), Settled: p.Log.Settled}
}

func (m LogMark) anchor() tlog.Anchor { return tlog.Anchor{LSN: tlog.LSN(m.LSN), Mark: m.Mark} }
func markOf(a tlog.Anchor) LogMark    { return LogMark{LSN(a.LSN), a.Mark} }

// LogReader is one table's changes, from the log. Start or Resume comes before all else. A
// change has the row as it is when it is read, so a key's changes between two reads come as one.
type LogReader struct {
	reader *Reader
	log    *Log
	// name tells the table's watch from the others.
	name   string
	layout logLayout
	// places says where the clustered key's columns are among the reader's.
	places []int
	watch  *watch
}

// Reader fails for a table that cannot be followed in the log. It makes r wait for locks, and not
// read row versions, which can miss a commit that is already in the log.
func (l *Log) Reader(name string, r *Reader) (*LogReader, error) {
	layout, err := r.Table.logLayout()
	if err != nil {
		return nil, err
	}
	places, err := layout.places(r)
	r.locking = true
	return &LogReader{reader: r, log: l, name: name, layout: layout, places: places}, err
}

// Start returns the position from which changes must be applied to chunks that are read after it returns.
func (r *LogReader) Start(ctx context.Context, head Head) (start Position, err error) {
	var whole bool
	err = r.log.locked(ctx, func() error {
		if r.watch = r.log.watches[r.name]; r.watch == nil || r.watch.began.log != head.log || r.watch.layout.digest != r.layout.digest {
			r.watch = r.log.watch(r.name, r.layout, Position{}, head)
		}
		r.watch.began = Head{}
		if err := r.advance(ctx, head); err != nil {
			return err
		}
		whole = r.watch.Whole()
		start, err = r.positionAt(head)
		return err
	})
	if err != nil {
		return start, err
	}
	// Had the table got other allocation units before the head, the feed would never see a record.
	if err := r.reader.Table.checkStorage(ctx); err != nil || whole {
		return start, err
	}
	// The read began later than it was asked to, because the log is truncated or the query passes over that record.
	now, err := r.log.sample(ctx)
	if err == nil && head.log.recovery.Before(now.log.oldest) {
		err = explainFeed(tlog.ErrTruncated)
	}
	return start, err
}

// Resume reads the log from a position up to head. It fails with ErrGap, ErrOtherHistory or ErrUnlogged if any change may be missing.
func (r *LogReader) Resume(ctx context.Context, from Position, head Head) error {
	if from.Log.Layout != r.layout.digest {
		return errUnlogged("the table was rebuilt or altered")
	}
	// Another runner may have committed since the head was sampled.
	if ahead := func() bool { return head.LSN.Before(from.LSN) || head.LSN.Before(from.Log.Last.LSN) }; ahead() {
		var err error
		if head, err = r.log.Head(ctx); err != nil {
			return err
		} else if ahead() {
			return explainFeed(fmt.Errorf("%w (the table is at LSN %s, and the log ends at %s)", tlog.ErrOtherLog, from.LSN, head.LSN))
		}
	}
	return r.log.locked(ctx, func() error {
		if r.watch = r.log.watches[r.name]; r.watch == nil || r.watch.committed != from || r.watch.Broken() != nil {
			if !head.continues(from) {
				r.log.forget(r.name)
				return explainFeed(tlog.Truncated(tlog.LSN(from.Log.From.LSN), tlog.LSN(head.log.oldest)))
			}
			r.watch = r.log.watch(r.name, r.layout, from, head)
		}
		return r.check(ctx, head)
	})
}

// Committed lets go of the changes up to a position, from which the table will Resume.
func (r *LogReader) Committed(ctx context.Context, p Position) {
	// If ctx ends first, the next Resume reads the log again.
	_ = r.log.locked(ctx, func() error {
		r.watch.committed = p
		r.watch.Release(tlog.LSN(p.LSN))
		return nil
	})
}

// advance, check and positionAt need the Log's lock.
func (r *LogReader) advance(ctx context.Context, head Head) error {
	if err := r.log.advance(ctx, head); err != nil {
		return err
	}
	return explainFeed(r.watch.Broken())
}

func (r *LogReader) check(ctx context.Context, head Head) error {
	if err := r.advance(ctx, head); err != nil {
		return err
	}
	if doubt, found := r.watch.Doubt(tlog.LSN(head.LSN)); found {
		return errUnlogged("%s at LSN %s", doubt.Cause, LSN(doubt.LSN))
	}
	return nil
}

func (r *LogReader) positionAt(head Head) (Position, error) {
	place, err := r.log.tracker.Place(r.watch.Feed, tlog.LSN(head.LSN))
	return Position{LSN: head.LSN, Offset: head.Offset, Log: LogPlace{markOf(place.From), markOf(place.Last), place.Settled, r.layout.digest}}, explainFeed(err)
}

// commits returns the table's commits after from, up to head, and the position that they lead to.
func (r *LogReader) commits(ctx context.Context, from Position, head Head) (commits *tlog.Commits, reached Position, err error) {
	err = r.log.locked(ctx, func() error {
		if err := r.check(ctx, head); err != nil {
			return err
		}
		if commits, reached = r.watch.Commits(tlog.LSN(from.LSN), tlog.LSN(head.LSN)), from; from.LSN.Before(head.LSN) {
			reached, err = r.positionAt(head)
		}
		return err
	})
	return commits, reached, err
}

// ReadChanges passes on the present state of each key that was changed after from, up to head, and returns the position reached.
func (r *LogReader) ReadChanges(ctx context.Context, from Position, head Head, use func(Changes) error) (Position, error) {
	commits, reached, err := r.commits(ctx, from, head)
	if err != nil {
		return from, err
	}
	keys := &rereader{LogReader: r, use: use}
	defer keys.close()
	for commits.Next() {
		change := Change{Commit: LSN(commits.LSN)}
		// Where the server's offset from UTC has changed, nothing says on which side a commit is.
		if from.Offset == head.Offset && !commits.Time.IsZero() {
			change.CommittedAt = commits.Time.Add(-time.Duration(head.Offset) * time.Minute)
		}
		for kind, key := range commits.Keys() {
			if err := keys.add(ctx, key, kind, change); err != nil {
				return from, err
			}
		}
	}
	if err := explainFeed(commits.Err()); err != nil {
		return from, err
	}
	if err := keys.finish(ctx); err != nil {
		return from, err
	}
	return reached, nil
}

// Changed reports whether the table has changes after from, up to head, and returns the position of head.
func (r *LogReader) Changed(ctx context.Context, from Position, head Head) (_ Position, changed bool, err error) {
	commits, reached, err := r.commits(ctx, from, head)
	if err != nil {
		return from, false, err
	}
	changed = commits.Next()
	return reached, changed, explainFeed(commits.Err())
}

// Within is as a Reader's. It counts the log's records, of which an update may have two.
func (r *LogReader) Within(ctx context.Context, from Position, head Head, events int64) (within Head, over bool, err error) {
	commits, _, err := r.commits(ctx, from, head)
	if err != nil {
		return head, false, err
	}
	for first := true; commits.Next(); first = false {
		if events -= commits.Changes; events < 0 {
			if head.LSN = LSN(commits.LSN); !first {
				head.LSN = head.LSN.Previous()
			}
			return head, first, nil
		}
	}
	return head, false, explainFeed(commits.Err())
}

// Backlog returns the age of the oldest change after from, up to head, and whether there is one.
func (r *LogReader) Backlog(ctx context.Context, from Position, head Head) (age time.Duration, waiting bool, err error) {
	commits, _, err := r.commits(ctx, from, head)
	if err != nil {
		return 0, false, err
	}
	if waiting = commits.Next(); waiting && !commits.Time.IsZero() {
		age = max(localReading(head.ServerTime, head.Offset).Sub(commits.Time), 0)
	}
	return age, waiting, explainFeed(commits.Err())
}
