package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

// This file holds what differs when changes come from the transaction log instead of CDC.

func (m *mirror) followsLog() bool { return m.follows() && m.spec.Source.FollowsLog }

func (d *database) transactionLog() *source.Log {
	from := d.spec.Source
	return d.db.Log(source.LogOptions{
		BatchSize: from.LogBatchSize, MaxXactAge: from.MaxXactAge, MaxXactMemory: int64(from.MaxXactMemory), FetchTimeout: from.LOBFetchTimeout,
		Verified: d.spec.VerifyInterval > 0,
	})
}

func (d *database) timeline() source.Timeline {
	if d.spec.Source.FollowsLog {
		return d.transactionLog()
	}
	return d.db
}

// openLog takes the table's changes from the log.
func (s *session) openLog() (err error) {
	s.logged, err = s.transactionLog().Reader(s.target.String(), s.reader)
	s.stream = s.logged
	return err
}

// checkLog is the end of checkResume. The log does not say what a statement did, so any that may have changed rows
// means a reload. A copy has all that unread changes would give, so those are never applied first.
func (s *session) checkLog(ctx context.Context, saved origin, plan *plan) error {
	was, now := s.state.Identity, s.head.Identity
	switch {
	case s.state.Position.Log == (source.LogPlace{}):
		plan.reloadFor("changes were not followed in the log until now")
	case was.Family != "" && now.Family != "" && was.Family != now.Family:
		plan.stopFor("the database is another of the same name")
	case was.Contradicts(now):
		s.lostChanges(plan, source.ErrOtherHistory.Error()+" (its identity or restore history has changed)")
	case saved.ObjectID != s.source.ObjectID:
		s.lostChanges(plan, replacedTable)
	default:
		err := s.logged.Resume(ctx, s.state.Position, s.head)
		switch cause, _ := errors.AsType[*problem.Error](err); {
		case errors.Is(err, source.ErrUnlogged):
			plan.reloadFor("%s", cause.Cause)
		case errors.Is(err, source.ErrGap), errors.Is(err, source.ErrOtherHistory):
			s.lostChanges(plan, cause.Cause.Error())
		case err != nil:
			return err
		default:
			s.state.Identity = now
		}
	}
	return nil
}

// afterLogRead has the next attempt reload if the changes could not be read.
func (s *session) afterLogRead(err error) {
	if cause, ok := errors.AsType[*problem.Error](err); ok && errors.Is(err, source.ErrUnlogged) {
		s.doubt = cause.Cause.Error()
	}
	if limit, overdue := s.transactionLog().Overdue(s.target.String()); overdue {
		s.warn("a transaction that has changed the table has been open for over %s (max_xact_age); the log cannot be truncated, nor its rows be read, until it ends", limit)
	}
}

// mustKeepLogPosition reports whether a table with no changes commits its position all the same. A service has read what
// a log backup takes, and commits then, for its successor. Between two runs nothing reads, so each saves all that it can.
func (s *session) mustKeepLogPosition() bool {
	return s.followsLog() && s.state.Position != s.committed.Position && (!s.serving || !s.head.Keeps(s.committed.Position))
}

// expect tells the log where several tables stand before any reads it, so that one pass serves them all.
// Whatever goes wrong here, the table's own step meets again.
func (d *database) expect(ctx context.Context, mirrors []*mirror, head func() (source.Head, error)) {
	mirrors = slices.DeleteFunc(slices.Clone(mirrors), func(m *mirror) bool { return !m.followsLog() })
	if len(mirrors) < 2 {
		return
	}
	eachInParallel(mirrors, func(_ int, m *mirror) {
		if head, err := head(); err == nil {
			_ = d.transactionLog().Expect(ctx, m.target.String(), m.source, head, func() source.Position { return m.savedPosition(ctx) })
		}
	})
}

// savedPosition is zero if the table has none.
func (m *mirror) savedPosition(ctx context.Context) source.Position {
	table, err := m.loadTarget(ctx)
	if err != nil || m.mustReload || m.mustCopy {
		return source.Position{}
	}
	return peekCheckpoint(table).Position
}

// keepReadingLog does for a run what a service's polls do, so that a log backup during a long step takes nothing unread.
func (d *database) keepReadingLog(ctx context.Context, mirrors []*mirror) (stop func()) {
	if !slices.ContainsFunc(mirrors, (*mirror).followsLog) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for log := d.transactionLog(); source.Sleep(ctx, d.spec.Polls()) == nil; {
			if pulse, err := log.Pulse(ctx, true); err == nil && !pulse.MayBeStalled() {
				_, _ = log.ChangedSince(ctx, nil, pulse.LSN) // The tables meet any error themselves.
			}
		}
	})
	return func() { cancel(); reading.Wait() }
}

// watchLog gives a turn to each table that has yet to warn of an open transaction.
func (w *watch) watchLog(posts []*post) {
	for _, p := range posts {
		_, overdue := w.transactionLog().Overdue(p.name)
		p.wanted, p.overdue = p.wanted || overdue && !p.overdue, overdue
	}
}

// forgetRetired ends the log's interest in the tables that have left the pipeline.
func (s *service) forgetRetired(ctx context.Context, w *watch) {
	names := map[string]bool{}
	for _, p := range s.posts {
		names[p.name] = true
	}
	_ = w.transactionLog().KeepOnly(ctx, func(name string) bool { return names[name] }) // Else the next survey does it.
}

// reconcile copies again the tables that a verification, and then a second, has found to differ. The log's formats are
// not documented, so a difference means a change that it did not show, and there may be more of the kind.
func (r *run) reconcile(ctx context.Context, first Report, options Options) {
	differing := func(report Report) (targets []string) {
		for _, t := range report.Tables {
			if problem.KindOf(t.Err) == problem.Difference {
				targets = append(targets, t.Target)
			}
		}
		return targets
	}
	targets := differing(first)
	if len(targets) == 0 {
		return
	}
	second, _ := Verify(ctx, r.spec, targets, false, options) // An error leaves no table differing.
	if targets = differing(second); len(targets) == 0 {
		return
	}
	options.Board = r.Board
	report, err := newRun(r.spec, options).do(ctx, targets, func(d *database, ctx context.Context) {
		d.mirrors = slices.DeleteFunc(d.mirrors, func(m *mirror) bool {
			return !m.followsLog() || m.options.StopOnGap || m.options.Snapshot == manifests.SnapshotNever
		})
		for _, m := range d.mirrors {
			m.doubt, m.options.SnapshotDuration, m.options.MaxDuration = "verification found rows that differ from the source", 0, 0
		}
		d.mirrorAll(ctx)
	})
	if err = errors.Join(err, report.Err()); err != nil && ctx.Err() == nil {
		r.Log.Error("the tables that differ cannot be copied again: " + err.Error())
	}
}

// checkLogSource is the end of checkDatabase.
func (d *database) checkLogSource(ctx context.Context, f findings) findings {
	var problems []error
	f.captured, problems = d.transactionLog().Check(ctx)
	f.problems = append(f.problems, problems...)
	warn := func(text string) { f.warnings = append(f.warnings, "database "+d.db.Name+": "+text) }
	warn("a log backup while sqlberg is not running can take changes that it has not read, and the tables are then copied again; use run --follow, without a schedule")
	warn("rows are read under short shared locks, and wait for the application's")
	if d.spec.VerifyInterval == 0 {
		warn("with verify_interval off, only verify finds a change that the log does not show")
	}
	return f
}

// logReadAt is for the Board, and zero unless the log is followed.
func (w *watch) logReadAt(was time.Time) time.Time {
	if !w.spec.Source.FollowsLog || !w.captured {
		return time.Time{}
	}
	return cmp.Or(w.transactionLog().ReadAt(), was, time.Now())
}
