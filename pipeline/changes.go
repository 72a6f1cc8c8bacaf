package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/sqlberg/sqlberg/source"
	"github.com/sqlberg/sqlberg/writers"
)

// idleCheckpointAge is the age at which a table with no changes commits its position,
// so that CDC cleanup never passes it.
const idleCheckpointAge = time.Hour

// catchUp applies the changes up to head in one commit, however many they are.
func (m *mirror) catchUp(ctx context.Context, head source.Head) (err error) {
	if err := m.reads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.reads.Release(1)

	var (
		u      *update // Begun late, since an idle table need not read its manifests.
		counts Changes
	)
	defer func() {
		if u != nil {
			u.tx.Close(ctx)
		}
	}()
	next := m.state
	next.Position, err = m.reader.ReadChanges(ctx, m.state.Position, head, func(changes source.Changes) (err error) {
		if u == nil {
			if u, err = m.begin(); err != nil {
				return err
			}
		}
		batch := changeBatch{Changes: changes}
		if err := u.Apply(ctx, changes.Rows, batch.describe); err != nil {
			return u.tx.Explain(err)
		}
		counts.add(batch.counts)
		m.meter.update(func(p *Progress) { p.Changes += batch.counts.Total() })
		return batch.err
	})
	if err != nil {
		return err
	}
	if next.Position != m.state.Position {
		next.ReachedAt = head.ServerTime.UTC()
	}

	if u == nil {
		if next.Load != nil || next.ReachedAt.Sub(m.committed.ReachedAt) < idleCheckpointAge {
			m.state, m.report.LSN = next, next.Position.LSN
			return nil
		}
		if u, err = m.begin(); err != nil {
			return err
		}
	}
	if err := m.commit(ctx, u, next); err != nil {
		return err
	}
	m.report.add(counts)
	return nil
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
	// The row before an update counts as a delete. The row after it wins if the key's
	// bytes are the same, and if only their case differs, the old key must go.
	described := writers.Change{Op: writers.Delete, LSN: b.commitText, CommittedAt: change.CommittedAt}
	switch change.Operation {
	case source.Insert:
		described.Op = writers.Insert
		b.counts.Inserts++
	case source.AfterUpdate:
		described.Op = writers.Update
		b.counts.Updates++
	case source.Delete:
		b.counts.Deletes++
	case source.BeforeUpdate:
	default:
		b.err = fmt.Errorf("the change table holds the unknown operation %d at LSN %s", change.Operation, change.Commit)
	}
	return described
}
