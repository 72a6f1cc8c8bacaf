// Package pipeline decides the order of things: which tables to mirror, and for
// each one when to copy rows, apply changes and commit.
//
// A table's rows and its position in the source are committed together, and only
// between source transactions, so a run that is killed at any moment is continued
// by the next from the table alone. One table's trouble never stops another.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/source"
)

// parallelTables is how many tables are under way at once.
const parallelTables = 4

// parallelReads is how many chunks and change tables are read at once. Each holds a batch, so it bounds memory.
var parallelReads = min(max(runtime.GOMAXPROCS(0), 2), 4)

// Options are a run's outputs besides its Report. The zero value is silent.
type Options struct {
	Log *slog.Logger
	// Progress is called from many goroutines, at most a few times a second by each.
	Progress func(Progress)
}

// run is what the tables of one Run share.
type run struct {
	Options
	db      *source.DB
	catalog *catalog.Catalog
	reads   *semaphore.Weighted
}

// Run loads what is missing, applies the changes captured so far, and returns.
// Its error is for what stopped all tables; their own are in the Report.
func Run(ctx context.Context, spec manifests.Pipeline, options Options) (report Report, err error) {
	r := &run{Options: options, reads: semaphore.NewWeighted(int64(parallelReads))}
	r.Log = cmp.Or(r.Log, slog.New(slog.DiscardHandler))
	if r.Progress == nil {
		r.Progress = func(Progress) {}
	}
	if r.db, err = source.Open(ctx, spec.Source.Address, parallelReads+parallelTables); err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, r.db.Close()) }()

	tables, err := r.db.Tables(ctx)
	if err != nil {
		return report, err
	}
	mirrors, err := r.selectTables(spec, tables)
	if err != nil {
		return report, err
	}
	if slices.ContainsFunc(mirrors, (*mirror).healthy) {
		if r.catalog, err = catalog.Open(ctx, catalogConfig(spec.Sink)); err != nil {
			return report, err
		}
		defer func() { err = errors.Join(err, r.catalog.Close()) }()
		r.mirrorAll(ctx, mirrors)
	}
	for _, m := range mirrors {
		report.Tables = append(report.Tables, m.report)
	}
	return report, nil
}

func (r *run) mirrorAll(ctx context.Context, mirrors []*mirror) {
	r.each(ctx, mirrors, (*mirror).sync)
	// Chunks are read at different moments, and agree with each other only once the
	// changes made meanwhile are applied. The other tables follow, to the same commit.
	if slices.ContainsFunc(mirrors, func(m *mirror) bool { return m.copied }) {
		r.each(ctx, mirrors, (*mirror).catchUp)
	}
}

// each takes every healthy table to one head.
func (r *run) each(ctx context.Context, mirrors []*mirror, step func(*mirror, context.Context, source.Head) error) {
	head, headErr := r.db.Head(ctx)
	var group errgroup.Group
	group.SetLimit(parallelTables)
	for _, m := range mirrors {
		if !m.healthy() {
			continue
		}
		group.Go(func() error {
			started := time.Now()
			if m.report.Err = headErr; headErr == nil {
				m.report.Err = m.explain(ctx, step(m, ctx, head))
			}
			m.report.Elapsed += time.Since(started)
			m.meter.finish(m.report.Err)
			return nil
		})
	}
	_ = group.Wait() // Errors are in the reports.
}

func catalogConfig(sink manifests.Sink) catalog.Config {
	return catalog.Config{Warehouse: sink.Warehouse, URI: sink.Catalog.URI, Name: sink.Catalog.Name, Properties: sink.Properties}
}
