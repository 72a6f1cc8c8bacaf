package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

// Plan is what a run would do with a table.
type Plan struct {
	// Action is load, resume, reload or follow.
	Action, Mode string
	Rows         int64
	Key          []string
	Columns      []PlannedColumn
}

// PlannedColumn is a column as the source and the lake have it.
type PlannedColumn struct{ Source, SourceType, Name, Type, Mask string }

// Check looks for every problem at once, plans each table, and changes nothing.
func Check(ctx context.Context, spec manifests.Pipeline, only []string, options Options) (Report, error) {
	r := newDryRun(spec, options)
	var (
		problems []error
		warnings []string
	)
	config := catalogConfig(spec.Sink)
	if checked, err := catalog.CheckWarehouse(ctx, config); err != nil {
		problems = append(problems, err)
	} else if !checked {
		warnings = append(warnings, "the right to write files was not checked, since the catalog grants it table by table")
	}
	// A catalog that cannot be read must not hide the source's problems.
	if err := r.openCatalog(ctx, true); err != nil && !slices.ContainsFunc(problems, func(e error) bool { return e.Error() == err.Error() }) {
		problems = append(problems, err)
	}
	r.withoutCatalog = r.catalog == nil
	report, err := r.do(ctx, only, func(d *database, ctx context.Context) {
		found := d.checkDatabase(ctx)
		problems, warnings = append(problems, found.problems...), append(warnings, found.warnings...)
		d.each(ctx, slices.DeleteFunc(slices.Clone(d.mirrors), func(m *mirror) bool { return m.source == nil }), func(m *mirror) error {
			return m.check(ctx, found)
		})
	})
	if errors.Is(err, ErrNotListed) {
		return report, err
	}
	report.Problems, report.Warnings, report.Unused = append(problems, problem.Split(err)...), warnings, slices.Clone(spec.Unused)
	for _, name := range catalog.UnknownProperties(config) {
		report.Unused = append(report.Unused, fmt.Sprintf("the sink's property %q: neither its catalog nor its store reads it", name))
	}
	return report, nil
}

// findings are a database's.
type findings struct {
	source.Facts
	problems []error
	warnings []string
	// now has no position. captured is zero unless capture is alive.
	now, captured source.Head
}

func (d *database) checkDatabase(ctx context.Context) (f findings) {
	if err := d.db.CheckVersion(ctx); err != nil {
		f.problems = append(f.problems, err)
	}
	var err error
	if f.Facts, err = d.db.Facts(ctx); err == nil {
		f.now, err = d.db.Now(ctx)
	}
	if err != nil {
		f.problems = append(f.problems, err)
		return f
	}
	warn := func(format string, args ...any) {
		f.warnings = append(f.warnings, "database "+d.db.Name+": "+fmt.Sprintf(format, args...))
	}
	if slices.ContainsFunc(d.mirrors, func(m *mirror) bool { return m.source != nil && m.followsLog() }) {
		return d.checkLogSource(ctx, f)
	}
	if !f.Versioned {
		warn("a load waits for the application's locks, and takes short ones of its own; to read row versions instead, have a DBA run: %s",
			d.db.Use("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON"))
	}
	if !slices.ContainsFunc(d.mirrors, func(m *mirror) bool { return m.source != nil && m.follows() }) {
		return f
	}
	switch {
	case d.db.CheckEdition() != nil: // Each table says so.
		return f
	case d.spec.Source.ManageCDC && !f.IsOwner:
		err := problem.Decision.Because("login %q may not manage CDC", f.Login).Fix("have a DBA run: %s", d.db.Use(source.RoleCall("db_owner", f.User)))
		if slices.ContainsFunc(d.mirrors, func(m *mirror) bool { return m.source != nil && !m.hasCapture() }) {
			f.problems = append(f.problems, err)
		} else {
			warn("new tables and columns will not be captured: %s", err)
		}
	case !f.HasCDC && !d.spec.Source.ManageCDC:
		f.problems = append(f.problems, problem.Decision.Because("CDC is not enabled for database %s", d.db.Name).
			Fix("have a DBA run: %s; or the whole script from: %s", d.db.Use("EXEC sys.sp_cdc_enable_db"), d.command("setup")))
	}
	if slices.ContainsFunc(d.mirrors, func(m *mirror) bool { return m.source != nil && m.follows() && m.hasCapture() }) {
		if f.captured, err = d.db.Head(ctx); err != nil {
			f.problems, f.captured = append(f.problems, err), source.Head{}
		}
	}
	retention, known, err := d.db.Retention(ctx)
	switch needed := neededRetention(d.spec.Schedule); {
	case err != nil:
		f.problems = append(f.problems, err)
	case needed > retention && known:
		f.problems = append(f.problems, problem.Decision.Because("CDC keeps changes for %s, and the schedule needs %s", retention, needed).
			Fix("run more often, or have a DBA run: %s", d.db.Use(d.db.RetentionCall(needed))))
	case needed > retention:
		warn("the schedule needs changes kept for %s, and the default is %s; unless that is done, have a DBA run: %s", needed, retention, d.db.Use(d.db.RetentionCall(needed)))
	}
	return f
}

// neededRetention outlasts a run that fails, and the hour by which an idle table's position can lag.
func neededRetention(schedule manifests.Schedule) time.Duration {
	const times = 1000 // Enough to meet a schedule's weekends and months' ends.
	var longest time.Duration
	for i, at := 0, schedule.Next(time.Now()); i < times && !at.IsZero(); i++ {
		next := schedule.Next(at)
		if !next.IsZero() {
			longest = max(longest, next.Sub(at))
		}
		at = next
	}
	return 2*longest + 2*idleCheckpointAge
}

// check goes on past a table's problems as far as it can.
func (m *mirror) check(ctx context.Context, found findings) error {
	problems := []error{m.report.Err}
	withCDC := m.follows() && !m.followsLog()
	if withCDC && m.db.CheckEdition() == nil {
		large := m.source.CheckLargeValues(ctx)
		if !m.hasCapture() && m.spec.Source.ManageCDC {
			problems = []error{large}
			m.warn("CDC will be enabled for the table")
		} else if large != nil {
			m.warn("%s", large)
		}
	}
	if instance := m.source.Newest(); withCDC && instance != nil && instance.Role() != "" {
		if member, err := m.db.IsMember(ctx, instance.Role()); err == nil && !member {
			m.warn("the login is not in the gating role of the table's changes; have a DBA run: %s", m.db.Use(source.RoleCall(instance.Role(), found.User)))
		}
	}
	// Without working capture, the rest is planned as for a copy.
	logged := m.followsLog()
	if m.head = found.captured; !m.hasCapture() || m.head.LSN == (source.LSN{}) || !m.follows() {
		m.head, m.options.NoCapture, m.options.Snapshot, m.options.ReplayFrom = found.now, true, manifests.SnapshotInitial, time.Time{}
	}
	s, _, err := m.foresee(ctx)
	if problems = append(problems, err); s != nil && s.layout != nil {
		m.report.Plan, m.report.Events = s.describePlan(), s.events
		if err = s.reader.CheckReadable(ctx); err == nil {
			err = s.reader.CheckUnique(ctx)
		}
		problems = append(problems, err)
		if logged && s.logged == nil {
			problems = append(problems, s.openLog())
		}
		if logged { // With CDC, only a load can tell.
			problems = append(problems, s.reader.CheckUnfiltered(ctx, 0))
		}
	}
	if len(problems) > 1 && problems[0] != nil && err != nil && problems[0].Error() == err.Error() {
		problems = problems[1:]
	}
	return errors.Join(problems...)
}

func (s *session) describePlan() *Plan {
	p := &Plan{Action: "follow", Mode: string(s.mode()), Rows: s.reader.EstimatedRows()}
	switch {
	case s.beganLoad && s.committed.ReachedAt.IsZero():
		p.Action = "load"
	case s.beganLoad:
		p.Action = "reload"
	case s.state.Load != nil:
		p.Action = "resume"
	}
	losses := map[string][]string{}
	for i, c := range s.reader.Columns {
		field, _ := s.layout.Schema.FindFieldByID(s.layout.Field(i))
		p.Columns = append(p.Columns, PlannedColumn{c.Name, c.Type.String(), field.Name, strings.ReplaceAll(field.Type.String(), " ", ""), c.Mask})
		if loss := c.Loss(); loss != "" {
			losses[loss] = append(losses[loss], c.Name)
		}
	}
	for _, c := range s.reader.Columns {
		if names := losses[c.Loss()]; len(names) > 0 {
			s.warn("%s: %s", strings.Join(names, ", "), c.Loss())
		}
	}
	for _, i := range s.reader.Key {
		p.Key = append(p.Key, p.Columns[i].Name)
	}
	return p
}
