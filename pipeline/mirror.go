package pipeline

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
	"github.com/sqlberg/sqlberg/writers"
)

// mirror keeps one lake table equal to one source table. One goroutine drives it.
type mirror struct {
	*run
	source  *source.Table
	target  catalog.Name
	options manifests.Table

	reader *source.Reader
	table  *catalog.Table
	layout *writers.Layout

	// state is true of the table's rows. It runs ahead of committed while no change arrives.
	state, committed checkpoint
	nextSeq          int64
	// copied is set once this run has read chunks.
	copied bool

	report TableReport
	meter  meter
}

func (m *mirror) healthy() bool { return m.report.Err == nil }

// sync brings the table at least to head. A load goes in rounds, applying changes
// between them, so that it may last longer than the source keeps its changes.
func (m *mirror) sync(ctx context.Context, head source.Head) (err error) {
	if err := m.open(ctx, head); err != nil {
		return err
	}
	for {
		if err := m.catchUp(ctx, head); err != nil || m.state.Load == nil {
			return err
		}
		if err := m.db.Settle(ctx, head); err != nil {
			return err
		}
		if err := m.loadRound(ctx); err != nil || m.state.Load == nil {
			return err
		}
		if head, err = m.db.Head(ctx); err != nil {
			return err
		}
	}
}

// update is one commit in the making.
type update struct {
	*writers.Delta
	tx *catalog.Transaction
}

func (m *mirror) begin() (*update, error) {
	tx, err := m.table.Begin()
	if err != nil {
		return nil, err
	}
	return &update{writers.NewDelta(m.layout, tx, tx.Files(), m.nextSeq), tx}, nil
}

// commit stores an update's files together with the state that they bring the table to.
func (m *mirror) commit(ctx context.Context, u *update, next checkpoint) error {
	files, err := u.Finish(ctx)
	if err != nil {
		return u.tx.Explain(err)
	}
	progress, err := json.Marshal(next)
	if err != nil {
		return err
	}
	err = u.tx.Commit(ctx, catalog.Change{
		Added: files.Added, Removed: files.Removed,
		Checkpoint: catalog.Checkpoint{Progress: progress, NextSeq: files.NextSeq},
	})
	if err != nil {
		return err
	}
	m.state, m.committed, m.nextSeq = next, next, files.NextSeq
	m.report.Commits++
	m.report.LSN = next.Position.LSN
	return nil
}

// explain gives the way out of the errors that only the pipeline can.
func (m *mirror) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return problem.Transient.Because("interrupted").Fix("run again to continue from the last commit")
	case errors.Is(err, source.ErrGap), errors.Is(err, source.ErrOtherHistory), errors.Is(err, source.ErrInstanceGone):
		return m.mustCopyAgain(err)
	}
	return err
}

func (m *mirror) mustCopyAgain(cause error) error {
	return problem.Decision.Because("%w", cause).Fix("drop %s, or give the table a new target, so that it is copied again", m.target)
}
