package pipeline

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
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
	// isHistory means that the target mirrors the history of the source, a temporal table, whose own mirror has the target owner.
	isHistory bool
	owner     catalog.Name

	// source was described before head was sampled.
	source *source.Table
	head   source.Head
	// leftHead means that the table has read rows newer than the head that the others have.
	leftHead bool

	// mustReload is the user's request, and mustCopy the snapshot option's. Each lasts until a commit records it.
	mustReload, mustCopy bool
	// doubt is a cause for a reload that was found among the changes.
	doubt string
	// reloads counts those that this run has begun and committed.
	reloads int
	// written is the lake's table as this run last committed it.
	written *catalog.Table
	// onlyCopied means that the table takes no changes, and so is copied again instead.
	onlyCopied bool
	// checkpointAge is that of the committed position, at the last step's head.
	checkpointAge time.Duration
	// fileRows is how many rows make a good file, going by the last chunk, or 0.
	fileRows atomic.Int64
	// warned holds the warnings that are in the log.
	warned  []string
	started time.Time

	report TableReport
	meter  meter
}

// session is a mirror with its lake table open, from which one catch-up and one round of a load are made.
type session struct {
	*mirror
	table  *catalog.Table
	reader *source.Reader
	// stream is the reader, or else logged, which is nil unless changes come from the log.
	stream source.Stream
	logged *source.LogReader
	filter *source.Filter
	layout *writers.Layout
	terms  captureTerms
	// successor is a newer capture instance, to be moved to once the position reaches it.
	successor *source.Instance

	// state is true of the table's rows, and differs from committed by what is yet to be recorded.
	state, committed checkpoint
	// readFrom is the position after which the changes of the next commit were read.
	readFrom source.LSN
	nextSeq  int64
	events   []string
	// beganLoad means that the load in state is not yet committed.
	beganLoad bool
	// unlimited lifts the run's limits, for changes that are right only together with all that followed.
	unlimited bool
	// whole means that the load must be one commit, because its rows cannot be matched to the table's.
	whole bool
}

func (m *mirror) follows() bool {
	return !m.options.NoCapture && m.options.Snapshot != manifests.SnapshotOnly
}

// sync brings the table at least to its head. A load goes in rounds, applying changes
// between them, so that it may last longer than the source keeps its changes.
func (m *mirror) sync(ctx context.Context) error {
	for awaited := 0; ; {
		s, err := m.step(ctx)
		switch {
		case err != nil:
			return err
		case s.state.Load != nil && m.loadTimeIsUp():
			m.report.Unfinished = true
			return nil
		case s.state.Load != nil:
		// A table that keeps rows reads the older capture instance to its end, and only then takes the newer one's columns.
		case !m.keepsRows() || s.successor == nil || m.report.Unfinished:
			return nil
		case s.successor.Is(s.state.Instance):
		case awaited == 2:
			m.warn("capture instance %s takes over in a later run, once capture has reached its start", s.successor.Name)
			return nil
		default:
			awaited++
		}
		if err := m.refresh(ctx); err != nil {
			return err
		}
	}
}

// step makes one catch-up and one round of a load, from the lake's table as it is now.
func (m *mirror) step(ctx context.Context) (s *session, err error) {
	defer m.commitAlone(m.target)()
	err = m.turns.do(ctx, func() (err error) {
		if s, err = m.open(ctx); err != nil {
			return err
		}
		s.showStanding(ctx)
		return s.catchUp(ctx)
	})
	if err == nil && s.state.Load != nil {
		err = s.loadRound(ctx)
	}
	if err != nil {
		return nil, err
	}
	m.checkpointAge = m.head.ServerTime.Sub(s.committed.ReachedAt)
	return s, s.retireInstance(ctx)
}

// showStanding puts what the table has committed on the Board.
func (s *session) showStanding(ctx context.Context) {
	if s.Board == nil {
		return
	}
	var expiresAt time.Time
	if s.committed.Instance != nil {
		retention, _, _ := s.db.Retention(ctx) // The default will do.
		expiresAt = s.committed.ReachedAt.Add(retention)
	}
	s.noteTable(s.report.Source, func(g *TableGauges) {
		if !g.seen && !s.committed.ReachedAt.IsZero() { // A restart must not hide a lag.
			g.CurrentAt = s.head.SeenAt().Add(-s.head.ServerTime.Sub(s.committed.ReachedAt))
		}
		g.ExpiresAt, g.Loading, g.seen = expiresAt, s.state.Load != nil, true
		g.CopiedWhole = !s.follows() || !s.takesChanges()
		_, g.DataFiles, g.DeleteFiles = s.table.Totals()
	})
}

// describe looks the source table up again.
func (m *mirror) describe(ctx context.Context) error {
	t, err := m.db.Table(ctx, m.source.Schema, m.source.Name)
	if err == nil && t == nil {
		err = problem.Decision.Because("the table was dropped or renamed during the run").Fix("run again to learn which")
	}
	if err == nil {
		m.source = m.narrow(t)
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
		sample = m.timeline().Head
		if err := m.enableCapture(ctx); err != nil {
			return err
		}
	}
	m.head, err = sample(ctx)
	m.leftHead = true
	return err
}

// warn logs a message once in a run, and puts it in the report.
func (m *mirror) warn(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !slices.Contains(m.report.Warnings, message) {
		m.report.Warnings = append(m.report.Warnings, message)
		if !slices.Contains(m.warned, message) && !m.dry {
			m.warned = append(m.warned, message)
			m.Log.Warn(message, "table", m.report.Source)
		}
	}
}

// mustDecide stops the table for a cause that copying it again resolves.
func (m *mirror) mustDecide(cause error) error {
	return problem.Decision.Because("%w", cause).Fix("to copy the table again, run: %s", m.reloadCommand())
}

func (m *mirror) reloadCommand() string {
	name := m.report.Source
	if m.isHistory {
		name = m.target.Table
	}
	return m.command("reload") + " " + manifests.ShellWord(name)
}

// note keeps an event for the next commit to record.
func (s *session) note(format string, args ...any) {
	s.events = append(s.events, fmt.Sprintf(format, args...))
}
