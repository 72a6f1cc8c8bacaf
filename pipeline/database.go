package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

// database is the part of a run that reads one database.
type database struct {
	*run
	db *source.DB
	// isDefault marks the one that the address names.
	isDefault bool
	tables    []*source.Table
	mirrors   []*mirror
}

// openDatabases opens each database that the spec's tables are in, and lists its
// tables. One that fails stands as a failed table, unless all do.
func (r *run) openDatabases(ctx context.Context) (databases []*database, err error) {
	var names []string
	for _, entry := range r.spec.Tables {
		name := entry.Pattern.Database
		if !entry.Pattern.Exclude && !slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) }) {
			names = append(names, name)
		}
	}
	slices.Sort(names) // The address's own comes first, so that naming it too does not open it twice.
	var opened bool
	for _, name := range names {
		if opened && strings.EqualFold(name, databases[0].name()) {
			continue
		}
		d := &database{run: r, isDefault: name == ""}
		openErr := r.retry(ctx, func() (err error) {
			d.db, err = r.connect(ctx, name)
			if err == nil {
				d.tables, err = d.db.Tables(ctx)
			}
			return err
		})
		if openErr != nil {
			d.db, d.mirrors = nil, []*mirror{failed(cmp.Or(name, "the address's database"), openErr)}
		}
		databases, opened, err = append(databases, d), opened || openErr == nil, cmp.Or(err, openErr)
	}
	if opened {
		err = nil
	}
	return databases, err
}

// connect opens a database once. An empty name is the address's own.
func (r *run) connect(ctx context.Context, name string) (db *source.DB, err error) {
	if db = r.connected[name]; db == nil {
		if db, err = source.Open(ctx, r.sourceConfig(name)); err == nil {
			r.connected[name] = db
		}
	}
	return db, err
}

func (r *run) sourceConfig(database string) source.Config {
	from := r.spec.Source
	return source.Config{
		Address: from.Address, User: from.User, Password: from.Password, Options: from.Options, SSH: source.SSH(from.SSH),
		Database: cmp.Or(database, from.Database), Connections: maxConnections(), Tick: r.Tick, FollowsLog: from.FollowsLog,
	}
}

func (d *database) name() string {
	if d.db == nil {
		return ""
	}
	return d.db.Name
}

func (d *database) healthy() []*mirror {
	return slices.DeleteFunc(slices.Clone(d.mirrors), func(m *mirror) bool { return m.report.Err != nil })
}

func (d *database) describe(ctx context.Context, mirrors []*mirror) error {
	byID := map[int32]*source.Table{}
	var tables []*source.Table
	for _, m := range mirrors {
		if byID[m.source.ObjectID] == nil { // A table and its history have one source.
			byID[m.source.ObjectID], tables = m.source, append(tables, m.source)
		}
		m.source = byID[m.source.ObjectID]
	}
	err := d.retry(ctx, func() error { return d.db.Describe(ctx, tables) })
	for _, m := range mirrors {
		m.source = m.narrow(m.source)
	}
	return err
}

// enableAll starts CDC where it is needed, first for the tables and then for the histories, which depend on theirs.
func (d *database) enableAll(ctx context.Context) {
	for _, histories := range []bool{false, true} {
		d.each(ctx, slices.DeleteFunc(d.healthy(), func(m *mirror) bool { return m.isHistory != histories }), func(m *mirror) error {
			if histories && !m.hasCapture() {
				if err := m.persist(ctx, m.describe, m.describe); err != nil {
					return err
				}
			}
			return m.persist(ctx, m.describe, m.enableCapture)
		})
	}
	all := len(d.mirrors)
	d.mirrors = slices.DeleteFunc(d.mirrors, func(m *mirror) bool {
		if !errors.Is(m.report.Err, errPassedOver) {
			return false
		}
		d.Log.Warn(errPassedOver.Error(), "table", m.report.Source)
		return true
	})
	if all > 0 && len(d.mirrors) == 0 && d.Shard.Count == 0 {
		d.mirrors = []*mirror{failed(d.name(), problem.Decision.Because("none of the tables has CDC").Fix("have a DBA enable it with sys.sp_cdc_enable_table"))}
	}
}

func (d *database) mirrorAll(ctx context.Context) {
	defer d.tendAll(ctx)
	d.atOneHead(ctx, d.healthy(), (*mirror).sync)

	// Chunks are read at different moments, and agree with each other only once the
	// changes made meanwhile are applied. The other tables follow, to the same commit.
	following := slices.DeleteFunc(d.healthy(), func(m *mirror) bool { return !m.follows() || m.report.Unfinished })
	if ctx.Err() == nil && slices.ContainsFunc(following, func(m *mirror) bool { return m.leftHead }) {
		if err := d.describe(ctx, following); err != nil {
			d.each(ctx, following, func(*mirror) error { return err })
			return
		}
		d.atOneHead(ctx, following, (*mirror).sync)
	}
}

// atOneHead gives described tables one head, and then a step.
func (d *database) atOneHead(ctx context.Context, mirrors []*mirror, step func(*mirror, context.Context) error) {
	captured, now := d.headOnce(ctx, d.timeline().Head), d.headOnce(ctx, d.db.Now)
	d.expect(ctx, mirrors, captured)
	defer d.keepReadingLog(ctx, mirrors)()
	d.each(ctx, mirrors, func(m *mirror) (err error) {
		head := now
		if m.follows() {
			head = captured
		}
		if m.head, err = head(); err != nil {
			return err
		}
		return m.persist(ctx, m.refresh, func(ctx context.Context) error { return step(m, ctx) })
	})
}

// headOnce samples a head when the first table asks for it.
func (r *run) headOnce(ctx context.Context, sample func(context.Context) (source.Head, error)) func() (source.Head, error) {
	return sync.OnceValues(func() (head source.Head, err error) {
		err = r.retry(ctx, func() (err error) {
			head, err = sample(ctx)
			return err
		})
		return head, err
	})
}

// each runs a step for several tables at once, and notes its error in their reports.
func (d *database) each(ctx context.Context, mirrors []*mirror, step func(*mirror) error) {
	eachInParallel(mirrors, func(_ int, m *mirror) {
		m.started = time.Now().Add(-m.report.Elapsed)
		if m.report.Err = step(m); m.report.Err != nil && ctx.Err() != nil {
			m.report.Err = errInterrupted
		}
		m.report.Elapsed = time.Since(m.started)
		m.meter.finish(m.report.Err)
	})
}
