package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
)

// Upkeep counts what a table's maintenance did.
type Upkeep struct {
	// Compaction replaced so many data and delete files by so many, of so many bytes.
	FilesCompacted, FilesWritten int
	BytesWritten                 int64
	catalog.Tidied
}

// tending is one table's maintenance.
type tending struct {
	*run
	name    catalog.Name
	source  string
	options manifests.Maintenance
	// thorough does all that can be done, and not only what is due.
	thorough bool
	// timeIsUp, unless nil, ends compaction after its first rewrite.
	timeIsUp func() bool

	// table is nil if it must be loaded.
	table *catalog.Table
	done  Upkeep
}

// tendAll maintains the tables that the run has committed to. Their rows are safe by then, so a failure is only a warning.
func (d *database) tendAll(ctx context.Context) {
	d.each(ctx, slices.DeleteFunc(d.healthy(), func(m *mirror) bool { return m.written == nil }), func(m *mirror) error {
		t := &tending{run: m.run, name: m.target, source: m.report.Source, options: m.options.Maintenance, table: m.written, timeIsUp: m.timeIsUp}
		if err := t.tend(ctx, &m.report); err != nil && ctx.Err() == nil {
			m.warn("the table's maintenance failed: %s", err)
		}
		return nil
	})
}

// tend goes on with the other half if compaction fails.
func (t *tending) tend(ctx context.Context, report *TableReport) (err error) {
	if !t.options.NoCompaction {
		if err = t.compact(ctx); err != nil {
			t.table = nil
		}
	}
	err = errors.Join(err, t.untilUncontested(ctx, func() error {
		defer t.commitAlone(t.name)()
		if err := t.load(ctx); err != nil {
			return err
		}
		tidied, err := t.table.Tidy(ctx, catalog.Housekeeping{
			KeepSnapshots: t.options.NoExpiry, KeepOrphans: t.options.NoOrphanRemoval, KeepMetadata: t.options.NoMetadataCleanup,
			SnapshotAge: t.options.SnapshotMaxAge, SnapshotCount: t.options.SnapshotMaxCount, OrphanAge: t.options.OrphanMinAge, Now: t.thorough,
		})
		t.done.Snapshots, t.done.Files, t.done.Orphans = t.done.Snapshots+tidied.Snapshots, t.done.Files+tidied.Files, t.done.Orphans+tidied.Orphans
		return err
	}))
	t.noteTable(t.source, func(g *TableGauges) {
		if err != nil {
			g.MaintenanceErrors++
		} else {
			_, g.DataFiles, g.DeleteFiles = t.table.Totals()
		}
	})
	if t.done != (Upkeep{}) {
		report.Upkeep = &t.done
		t.Log.Info("maintained", "table", t.name.String(), "compacted_files", t.done.FilesCompacted,
			"expired_snapshots", t.done.Snapshots, "removed_files", t.done.Files+t.done.Orphans)
	}
	return err
}

func (t *tending) load(ctx context.Context) (err error) {
	if t.table == nil {
		t.table, err = t.catalog.Load(ctx, t.name)
	}
	return err
}

// untilUncontested repeats a commit that another writer's got ahead of, on the table as it then is.
func (t *tending) untilUncontested(ctx context.Context, commit func() error) error {
	for b := (backoff{run: t.run, about: []any{"table", t.name.String()}}); ; {
		err := commit()
		if err != nil {
			t.table = nil
		}
		if !errors.Is(err, catalog.ErrConflict) || !b.allows(ctx, err) {
			return err
		}
	}
}

// Maintain compacts and tidies the spec's tables, or only the named ones, as far as it can. The source is not contacted.
func Maintain(ctx context.Context, spec manifests.Pipeline, only []string, options Options) (report Report, err error) {
	r := newRun(spec, options)
	defer r.close()
	if err := r.openCatalog(ctx, true); err != nil { // It creates nothing.
		return report, err
	}
	var own []ownTable
	if err := r.retry(ctx, func() (err error) {
		own, err = r.findOwnTables(ctx, only)
		return err
	}); err != nil {
		return report, err
	}
	report.Tables = make([]TableReport, len(own))
	eachInParallel(own, func(i int, table ownTable) {
		result, t := &report.Tables[i], &tending{run: r, name: table.name, source: table.report.Source, options: table.entry.Maintenance, thorough: true}
		if *result = table.report; result.Err != nil {
			return
		}
		started := time.Now()
		if result.Err = r.retry(ctx, func() error { return t.tend(ctx, result) }); result.Err != nil && ctx.Err() != nil {
			result.Err = errInterrupted
		}
		result.Elapsed = time.Since(started)
	})
	return report, nil
}
