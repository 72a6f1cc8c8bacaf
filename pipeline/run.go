// Package pipeline decides the order of things: which tables to mirror, and for
// each one when to copy rows, apply changes and commit.
//
// A table's rows and its position in the source are committed together, and only
// between source transactions. Every step starts from what the lake's table says,
// so a step that fails, or a run that is killed, is continued by doing it again.
// One table's trouble never stops another.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/source"
)

// Options are how a run reports and waits. The zero value is silent.
type Options struct {
	Log *slog.Logger
	// Progress is called from many goroutines, at most a few times a second by each.
	Progress func(Progress)
	// Tick is the unit of every wait and back-off. The default is 250 ms.
	Tick time.Duration
	// Command is how the user would start sqlberg's other commands on this pipeline, with %s for their name.
	Command string
	// Intercept is for catalog.Config.
	Intercept catalog.Interceptor
	// Shard chooses a share of the tables.
	Shard Shard
	// Board, unless nil, is kept up to date.
	Board *Board

	// process is nil for a single pipeline's run, and position is a pipeline's among several.
	*process
	position int
}

// run is what the tables of one command share.
type run struct {
	Options
	spec manifests.Pipeline
	// catalog is nil only for a dry run's lake that is missing, or withoutCatalog.
	catalog *catalog.Catalog
	// connected holds the open databases, by the name that the spec gives them.
	connected map[string]*source.DB
	// outage means that something has used up its attempts, and nothing has been committed since.
	outage atomic.Bool
	// readOnly means that neither the source nor a table's shape may be changed. dry also means that nothing is tried twice.
	readOnly, dry, withoutCatalog bool
	// serving means that the run is a service's, and polls until it is stopped.
	serving bool
}

// Run loads what is missing, applies the changes captured so far, and returns.
// Its error is for what stopped all tables; their own are in the Report.
func Run(ctx context.Context, spec manifests.Pipeline, options Options) (Report, error) {
	return newRun(spec, options).do(ctx, nil, (*database).mirrorAll)
}

// Reload copies the named tables again, in place, whatever has stopped them.
func Reload(ctx context.Context, spec manifests.Pipeline, tables []string, options Options) (Report, error) {
	return newRun(spec, options).do(ctx, tables, func(d *database, ctx context.Context) {
		for _, m := range d.mirrors {
			m.mustReload = true
		}
		d.mirrorAll(ctx)
	})
}

func newRun(spec manifests.Pipeline, options Options) *run {
	r := &run{Options: options, spec: spec, connected: map[string]*source.DB{}}
	if r.process == nil {
		r.process = newProcess()
	}
	r.Log = cmp.Or(r.Log, slog.New(slog.DiscardHandler))
	r.Tick = cmp.Or(r.Tick, 250*time.Millisecond)
	r.Command = cmp.Or(r.Command, "sqlberg %s FILE")
	if r.Progress == nil {
		r.Progress = func(Progress) {}
	}
	return r
}

// newDryRun changes nothing, takes a lake that is missing for an empty one, and does not wait for an outage to end.
func newDryRun(spec manifests.Pipeline, options Options) *run {
	r := newRun(spec, options)
	r.readOnly, r.dry = true, true
	return r
}

// do selects the spec's tables, or only the named ones, and gives each database's to work.
func (r *run) do(ctx context.Context, only []string, work func(*database, context.Context)) (report Report, err error) {
	defer r.close()
	databases, err := r.openDatabases(ctx)
	if err == nil {
		err = r.selectTables(ctx, databases, only)
	}
	if err != nil {
		return report, err
	}

	// A run with nothing that it can mirror creates no warehouse.
	hasWork := slices.ContainsFunc(databases, func(d *database) bool {
		return slices.ContainsFunc(d.healthy(), func(m *mirror) bool { return m.hasCapture() || m.mayManage() })
	})
	if err := r.openCatalog(ctx, r.readOnly || !hasWork); err != nil && hasWork {
		return report, err
	}
	for _, d := range databases {
		d.enableAll(ctx)
		if d.db != nil && (r.catalog != nil || r.dry) {
			work(d, ctx)
		}
		if d.db != nil && r.catalog != nil && len(only) == 0 && ctx.Err() == nil {
			d.findVanished(ctx, databases)
		}
	}
	if report = reportOn(databases); ctx.Err() != nil && report.Err() == nil {
		return report, errInterrupted
	}
	return report, nil
}

func reportOn(databases []*database) (report Report) {
	for _, d := range databases {
		for _, m := range d.mirrors {
			report.Tables = append(report.Tables, m.report)
		}
	}
	return report
}

func (r *run) openCatalog(ctx context.Context, readOnly bool) error {
	if r.catalog != nil || r.withoutCatalog {
		return nil
	}
	config := catalogConfig(r.spec.Sink)
	config.ReadOnly, config.Intercept = readOnly, r.Intercept
	err := r.retry(ctx, func() (err error) {
		r.catalog, err = catalog.Open(ctx, config)
		return err
	})
	if r.dry && errors.Is(err, catalog.ErrNoCatalog) {
		return nil
	}
	return err
}

// close ends the connections. All that they have done is done, so their errors mean nothing.
func (r *run) close() {
	for _, db := range r.connected {
		_ = db.Close()
	}
	if r.catalog != nil {
		_ = r.catalog.Close()
	}
}

func catalogConfig(sink manifests.Sink) catalog.Config {
	return catalog.Config{
		Warehouse: sink.Warehouse, Properties: sink.Properties,
		Type: sink.Catalog.Type, URI: sink.Catalog.URI, Name: sink.Catalog.Name,
	}
}

func (r *run) command(name string) string { return strings.Replace(r.Command, "%s", name, 1) }
