package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sqlberg/sqlberg/source"
	"github.com/sqlberg/sqlberg/writers"
)

// idleCheckpointAge is the age at which a table with no changes commits its position,
// to stay ahead of CDC cleanup.
const idleCheckpointAge = time.Hour

// A run with a time limit reads changes in windows, which grow from one transaction to this many events.
const maxWindowEvents = 1 << 18

// catchUp applies the changes up to the head in one commit, however many they are,
// and commits whatever else the session has to record.
func (s *session) catchUp(ctx context.Context) (err error) {
	if s.whole {
		return nil
	}
	reading, large := ticket{lane: s.changeReads}, ticket{lane: s.catchUps}
	defer large.leave()
	var u *update // Begun late, since an idle table need not read its manifests.
	begin := func() (err error) {
		if u == nil {
			u, err = s.begin()
		}
		return err
	}
	defer func() {
		if u != nil {
			u.close(ctx)
		}
	}()

	if s.follows() && s.takesChanges() {
		guard, rows := s.newKeyGuard(), int64(0)
		err := s.readChanges(ctx, &reading, func(changes source.Changes) error {
			// A few changes need little memory, and the store's latency should keep no other table from reading.
			if rows += changes.Rows.NumRows(); !large.taken && rows < largeChanges && sizeOf(changes.Rows) < smallBatchBytes {
				reading.leave()
			} else if err := cmp.Or(reading.enter(ctx), large.enter(ctx)); err != nil { // Always in this order.
				return err
			}
			if err := cmp.Or(guard.check(changes), begin()); err != nil {
				return err
			}
			batch := changeBatch{Changes: changes}
			if err := u.Apply(ctx, changes.Rows, batch.describe); err != nil {
				return s.explainWrite(u, err)
			}
			u.changes.add(batch.counts)
			s.meter.update(func(p *Progress) { p.Changes += batch.counts.Total() })
			return batch.err
		})
		if s.followsLog() {
			s.afterLogRead(err)
		}
		if err != nil {
			return err
		}
	}
	if s.successor != nil && s.successor.Covers(s.state.Position) {
		s.switchTo(s.successor)
	}

	// A load's next round commits anyway. A request is recorded at once, so that any runner honours it.
	idle := s.state.Load != nil && !s.mustReload ||
		len(s.events) == 0 && s.state.Shape == s.committed.Shape && !s.table.IsReshaped() &&
			s.state.ReachedAt.Sub(s.committed.ReachedAt) < idleCheckpointAge && !s.mustKeepLogPosition()
	if u == nil && idle {
		s.report.LSN = s.state.Position.LSN
		return nil
	}
	if err := begin(); err != nil {
		return err
	}
	if s.beganLoad { // These changes are older than whatever caused the reload.
		s.state.Load.Floor = u.NextSeq()
	}
	return s.commit(ctx, u, s.state)
}

func sizeOf(batch arrow.RecordBatch) (bytes uint64) {
	for _, column := range batch.Columns() {
		bytes += column.Data().SizeInBytes()
	}
	return bytes
}

// readChanges advances the state to the head, or as far as the run's limits let it.
// They apply between transactions, and always allow one.
func (s *session) readChanges(ctx context.Context, reading *ticket, use func(source.Changes) error) error {
	defer reading.leave()
	goal, applied := s.head, s.report.Total() > 0
	if s.options.MaxEvents > 0 && !s.unlimited {
		within, over, err := s.stream.Within(ctx, s.state.Position, goal, max(s.options.MaxEvents-s.report.Total(), 0))
		if s.report.Unfinished = within.LSN != goal.LSN || over && applied; err != nil || over && applied {
			return err
		}
		goal = within
	}
	for window := int64(0); ; window = min(8*window+8, maxWindowEvents) {
		through := goal
		if s.options.MaxDuration > 0 && !s.unlimited {
			within, _, err := s.stream.Within(ctx, s.state.Position, goal, window)
			if err != nil {
				return err
			}
			if (applied || window > 0) && s.timeIsUp() {
				_, changed, err := s.stream.Changed(ctx, s.state.Position, goal)
				if s.report.Unfinished = s.report.Unfinished || changed; changed || err != nil {
					return err
				}
			}
			through = within
		}
		if err := reading.enter(ctx); err != nil {
			return err
		}
		reached, err := s.stream.ReadChanges(ctx, s.state.Position, through, use)
		if err != nil {
			return err
		}
		if s.advance(reached); through.LSN == goal.LSN {
			return nil
		}
	}
}

func (s *session) advance(to source.Position) {
	if to != s.state.Position {
		s.state.Position, s.state.ReachedAt = to, s.head.ServerTime.UTC()
	}
}

// changeBatch translates change rows for the writers, and counts them.
type changeBatch struct {
	source.Changes
	counts Changes
	err    error

	commit     source.LSN
	commitText []byte
}

func (b *changeBatch) describe(row int) writers.Change {
	change := b.At(row)
	if change.Commit != b.commit {
		b.commit = change.Commit
		b.commitText, _ = b.commit.AppendText(b.commitText[:0]) // It never fails.
	}
	described := writers.Change{Op: writers.Delete, Outside: change.Outside, LSN: b.commitText, CommittedAt: change.CommittedAt}
	switch change.Operation {
	case source.Insert:
		described.Op = writers.Insert
		b.counts.Inserts++
	case source.AfterUpdate:
		described.Op = writers.Update
		b.counts.Updates++
	case source.Delete:
		b.counts.Deletes++
	case source.Gone:
		described.Op = writers.Gone
		b.counts.Deletes++
	case source.BeforeUpdate:
		described.Op = writers.Before
	default:
		b.err = fmt.Errorf("the change table holds the unknown operation %d at LSN %s", change.Operation, change.Commit)
	}
	return described
}
