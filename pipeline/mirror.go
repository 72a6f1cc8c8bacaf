package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
	"github.com/sqlberg/sqlberg/writers"
)

// mirror keeps one lake table equal to one source table. One goroutine drives it.
type mirror struct {
	*database
	target  catalog.Name
	options manifests.Table

	// source was described before head was sampled.
	source *source.Table
	head   source.Head
	// leftHead means that the table has read rows newer than the head that the others have.
	leftHead bool

	// mustReload is the user's request, and mustCopy the snapshot option's. Each lasts until a commit records it.
	mustReload, mustCopy bool
	// reloads counts those that this run has begun and committed.
	reloads int
	warned  map[string]bool
	started time.Time

	report TableReport
	meter  meter
}

// session is a mirror with its lake table open, from which one catch-up and one round of a load are made.
type session struct {
	*mirror
	table  *catalog.Table
	reader *source.Reader
	layout *writers.Layout

	// state is true of the table's rows, and differs from committed by what is yet to be recorded.
	state, committed checkpoint
	nextSeq          int64
	events           []string
	// beganLoad means that the load in state is not yet committed.
	beganLoad bool
	// whole means that the load must be one commit, because its rows cannot be matched to the table's.
	whole bool
}

func (m *mirror) follows() bool {
	return !m.spec.Source.NoCapture && m.options.Snapshot != manifests.SnapshotOnly
}

// sync brings the table at least to its head. A load goes in rounds, applying changes
// between them, so that it may last longer than the source keeps its changes.
func (m *mirror) sync(ctx context.Context) error {
	for {
		if err := m.followColumns(ctx); err != nil {
			return err
		}
		s, err := m.open(ctx)
		if err == nil {
			err = s.catchUp(ctx)
		}
		if err == nil && s.state.Load != nil {
			err = s.loadRound(ctx)
		}
		if err == nil {
			err = s.retireInstance(ctx)
		}
		if err != nil || s.state.Load == nil {
			return err
		}
		if m.loadTimeIsUp() {
			m.report.Unfinished = true
			return nil
		}
		if err := m.refresh(ctx); err != nil {
			return err
		}
	}
}

// describe looks the source table up again.
func (m *mirror) describe(ctx context.Context) error {
	t, err := m.db.Table(ctx, m.source.Schema, m.source.Name)
	if err == nil && t == nil {
		err = problem.Decision.Because("the table was dropped or renamed during the run").Fix("run again to learn which")
	}
	if err == nil {
		m.source = t
	}
	return err
}

// refresh is describe, and then a head of the table's own.
func (m *mirror) refresh(ctx context.Context) (err error) {
	if err := m.describe(ctx); err != nil {
		return err
	}
	sample := m.db.Now
	if m.follows() {
		sample = m.db.Head
		if err := m.checkCaptured(); err != nil && (!m.spec.Source.ManageCDC || m.readOnly) {
			return err
		} else if err := m.enableCapture(ctx); err != nil {
			return err
		}
	}
	m.head, err = sample(ctx)
	m.leftHead = true
	return err
}

// warn logs a message once in a run.
func (m *mirror) warn(message string, args ...any) {
	if m.warned == nil {
		m.warned = map[string]bool{}
	}
	if !m.warned[message] {
		m.warned[message] = true
		m.Log.Warn(message, append([]any{"table", m.report.Source}, args...)...)
	}
}

// mustDecide stops the table for a cause that copying it again resolves.
func (m *mirror) mustDecide(cause error) error {
	return problem.Decision.Because("%w", cause).Fix("to copy the table again, run: %s %s", m.command("reload"), manifests.ShellWord(m.report.Source))
}

func (r *run) command(name string) string { return strings.Replace(r.Command, "%s", name, 1) }

// note keeps an event for the next commit to record.
func (s *session) note(format string, args ...any) {
	s.events = append(s.events, fmt.Sprintf(format, args...))
}

// update is one commit in the making.
type update struct {
	*writers.Delta
	tx *catalog.Transaction
}

func (s *session) begin() (*update, error) {
	tx, err := s.table.Begin()
	if err != nil {
		return nil, err
	}
	return &update{writers.NewDelta(s.layout, tx, tx.Files(), s.nextSeq), tx}, nil
}

// commit stores an update's files together with the state that they bring the table to.
func (s *session) commit(ctx context.Context, u *update, next checkpoint) error {
	files, err := u.Finish(ctx)
	if err != nil {
		return u.tx.Explain(err)
	}
	progress, err := json.Marshal(next)
	if err != nil {
		return err
	}
	notes := map[string]string{}
	if next.Instance != nil {
		notes[lsnNote] = next.Position.LSN.String()
	}
	if len(s.events) > 0 {
		notes[eventNote] = strings.Join(s.events, "; ")
	}
	err = u.tx.Commit(ctx, catalog.Change{
		Added: files.Added, Removed: files.Removed, Notes: notes,
		Checkpoint: catalog.Checkpoint{Progress: progress, NextSeq: files.NextSeq},
	})
	if err != nil {
		return err
	}

	for _, event := range s.events {
		s.Log.Info(event, "table", s.report.Source)
	}
	if s.beganLoad {
		s.reloads++
	}
	s.report.Events = append(s.report.Events, s.events...)
	s.report.Commits, s.report.LSN = s.report.Commits+1, next.Position.LSN
	s.state, s.committed, s.nextSeq = next, next, files.NextSeq
	s.events, s.beganLoad, s.mustReload, s.mustCopy = nil, false, false, false
	return nil
}
