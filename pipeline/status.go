package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/source"
)

// Standing is where a table stands. What only the source can tell is nil or empty while that is down.
type Standing struct {
	// State is missing, loading, current, behind, copied (it follows no changes), reload (one is due), or unknown.
	State string
	// CommittedAt is the time of the lake's last commit, and ReachedAt when its position was the newest.
	CommittedAt, ReachedAt time.Time
	// Load is nil unless one is under way.
	Load *LoadStanding
	// Lag is the age of the oldest change that waits.
	Lag *time.Duration
	// Headroom is the time until CDC cleanup may pass the table's position. RetentionAssumed means that it goes by the default.
	Headroom         *time.Duration
	RetentionAssumed bool
	// Drift is what the next run would do about differences between the source, the manifest and the lake.
	Drift []string
	// Recent is the last gaps, reloads and schema changes, oldest first.
	Recent                 []catalog.Event
	DataFiles, DeleteFiles int64
}

// LoadStanding is how far a load has come. Estimate and Left are 0 if unknown.
type LoadStanding struct {
	Rows, Estimate int64
	Left           time.Duration
	took           time.Duration
}

// lateCapture is over the five minutes after which an idle database notes a commit.
const lateCapture = 6 * time.Minute

// Status reports on the spec's tables, or only the named ones, and changes nothing. If the source is down it says what the lake knows.
func Status(ctx context.Context, spec manifests.Pipeline, only []string, options Options) (Report, error) {
	r := newDryRun(spec, options)
	var warnings []string
	report, sourceErr := r.do(ctx, only, func(d *database, ctx context.Context) {
		retention, known, err := d.db.Retention(ctx)
		if pulse, err := d.db.Pulse(ctx, !spec.Source.FollowsLog); err == nil && pulse.CaptureAge > lateCapture {
			warnings = append(warnings, fmt.Sprintf("database %s: the newest captured commit is %s old, and lag counts only captured ones", d.db.Name, pulse.CaptureAge.Round(time.Second)))
		}
		d.atOneHead(ctx, d.healthy(), func(m *mirror, ctx context.Context) error {
			m.report.Standing = &Standing{State: "missing", RetentionAssumed: !known}
			return cmp.Or(m.stand(ctx, retention), err)
		})
	})
	if report.Warnings = warnings; errors.Is(sourceErr, ErrNotListed) {
		return report, sourceErr
	}
	if sourceErr == nil && report.Err() == nil {
		return report, nil
	}

	// The lake alone tells the rest.
	r = newDryRun(spec, options)
	defer r.close()
	if err := r.openCatalog(ctx, true); err != nil || r.catalog == nil {
		return report, cmp.Or(sourceErr, err)
	}
	own, _ := r.findOwnTables(ctx, only) // An empty lake is no news.
	for _, t := range own {
		i := slices.IndexFunc(report.Tables, func(r TableReport) bool { return r.Target == t.report.Target })
		if i < 0 {
			i, report.Tables = len(report.Tables), append(report.Tables, t.report)
		}
		if table := t.table; table != nil && (report.Tables[i].Standing == nil || report.Tables[i].Err != nil) {
			report.Tables[i].Standing = &Standing{RetentionAssumed: true}
			report.Tables[i].LSN = report.Tables[i].Standing.readLake(table, source.DefaultRetention)
		}
	}
	return report, sourceErr
}

// readLake fills in what a table says of itself, and returns its position.
func (st *Standing) readLake(table *catalog.Table, retention time.Duration) source.LSN {
	state := peekCheckpoint(table)
	st.State, st.ReachedAt, st.Recent = "unknown", state.ReachedAt, table.Events()
	st.CommittedAt, st.DataFiles, st.DeleteFiles = table.Totals()
	if state.Instance != nil {
		st.Headroom = new(retention - time.Since(state.ReachedAt))
	}
	if load := state.Load; load != nil {
		st.State, st.Load = "loading", &LoadStanding{Rows: load.Rows, took: load.Took}
	}
	return state.Position.LSN
}

func (m *mirror) stand(ctx context.Context, retention time.Duration) error {
	s, _, err := m.foresee(ctx)
	if err != nil || s.table == nil {
		return err
	}
	st := m.report.Standing
	m.report.LSN, st.Drift = st.readLake(s.table, retention), s.events
	if st.Load != nil {
		if st.Load.Estimate = max(s.reader.EstimatedRows(), st.Load.Rows); st.Load.Rows > 0 {
			st.Load.Left = time.Duration(float64(st.Load.took) * float64(st.Load.Estimate-st.Load.Rows) / float64(st.Load.Rows))
		}
	}
	switch {
	case s.committed.ReachedAt.IsZero():
		st.State = "missing"
	case s.beganLoad:
		st.State = "reload"
	case !s.follows():
		if st.Load == nil {
			st.State = "copied"
		}
	default:
		lag, waiting, err := s.stream.Backlog(ctx, s.committed.Position, s.head)
		if st.Lag = &lag; st.Load == nil && waiting {
			st.State = "behind"
		} else if st.Load == nil {
			st.State = "current"
		}
		return err
	}
	return nil
}
