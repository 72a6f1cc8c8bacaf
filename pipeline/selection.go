package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

func failed(name string, err error) *mirror {
	return &mirror{report: TableReport{Source: name, Err: err}}
}

// selectTables gives each database a described mirror for each table that the spec
// asks for, or only for the named ones, and a failed one for each entry that names nothing.
func (r *run) selectTables(ctx context.Context, databases []*database, only []string) error {
	var entries int
	for _, d := range databases {
		if d.db != nil {
			if err := d.selectOwn(); err != nil {
				return err
			}
		}
		entries += len(d.mirrors)
	}
	if entries == 0 {
		return problem.Usage.Because("no table is matched, or every one is left out").Fix("list the tables to mirror, such as dbo.*, beside those to leave out")
	}
	// Every table is described, since what the options mean for one can depend on the others.
	var (
		described []*mirror
		complete  = true
	)
	for _, d := range databases {
		mirrors := d.healthy()
		if len(mirrors) == 0 {
			complete = complete && d.db != nil
			continue
		}
		err := d.describe(ctx, mirrors)
		for _, m := range mirrors {
			m.report.Err = err
		}
		d.addHistories()
		described, complete = append(described, d.healthy()...), complete && err == nil
	}
	if complete {
		checkSharedNames(described, r.spec.Defaults)
	}
	if err := cmp.Or(checkTargets(databases), r.claimTargets(databases), keepOnly(databases, only)); err != nil {
		return err
	}
	for _, d := range databases { // A database's own trouble is every shard's.
		d.mirrors = slices.DeleteFunc(d.mirrors, func(m *mirror) bool { return d.db != nil && !r.Shard.has(cmp.Or(m.report.Target, m.report.Source)) })
	}
	return nil
}

// historySuffix ends the name of the lake's table for a temporal table's history.
const historySuffix = "_history"

// addHistories adds a mirror for the history of each described table that is to have one.
func (d *database) addHistories() {
	for _, m := range d.healthy() {
		shared := m.options.Pattern.Wildcard || d.spec.Defaults.TrackHistory
		if !m.options.TrackHistory || shared && !m.source.IsTemporal {
			continue
		}
		entry := m.options
		entry.Mode, entry.SoftDelete, entry.SplitUpdates = manifests.ModeMerge, false, false
		history := d.newMirror(m.source, entry, m.report.Source+" (history)", m.target.Table+historySuffix)
		history.isHistory, history.owner = true, m.target
		d.mirrors = slices.Insert(d.mirrors, slices.Index(d.mirrors, m)+1, history)
	}
}

func (d *database) selectOwn() error {
	var missing []*mirror
	entryOf := map[*source.Table]manifests.Table{}
	for _, entry := range d.spec.Tables {
		if !d.isMeantBy(entry.Pattern) {
			continue
		}
		matches := matching(entry.Pattern, d.tables)
		if len(matches) == 0 && !entry.Pattern.Exclude && !entry.Pattern.IsRegex() {
			m := failed(entry.Pattern.String(), problem.Usage.Because("database %s has no such table, or the login may not see it", d.db.Name).
				Fix("check the name, and that the login is in db_datareader"))
			m.options, missing = entry, append(missing, m)
		}
		for _, t := range matches {
			switch earlier, ok := entryOf[t]; {
			case ok && !earlier.Pattern.Wildcard && !entry.Pattern.Wildcard:
				return problem.Usage.Because("%s is listed twice", t).Fix("keep one entry")
			case !ok || overrides(entry.Pattern, earlier.Pattern):
				entryOf[t] = entry
			}
		}
	}

	for _, t := range d.tables {
		entry, ok := entryOf[t]
		if !ok || entry.Pattern.Exclude {
			continue
		}
		d.mirrors = append(d.mirrors, d.newMirror(t, entry, d.sourceName(t.Schema, t.Name), entry.TargetName(d.db.Name, t.Schema, t.Name)))
	}
	d.mirrors = append(d.mirrors, missing...)
	return nil
}

// sourceName is a table's name as the spec would have it.
func (d *database) sourceName(schema, table string) string {
	if d.isDefault {
		return manifests.QuoteName(schema, table)
	}
	return manifests.QuoteName(d.db.Name, schema, table)
}

func (d *database) newMirror(t *source.Table, entry manifests.Table, name, lakeName string) *mirror {
	target := catalog.Name{Namespace: d.spec.NamespaceOf(entry.Options, d.db.Name, t.Schema, t.Name), Table: lakeName}
	if entry.NoCapture = entry.NoCapture || d.spec.Source.NoCapture; entry.Snapshot == "" && entry.NoCapture {
		entry.Snapshot = manifests.SnapshotAlways
	}
	return &mirror{
		database: d, source: t, target: target, options: entry,
		mustCopy: entry.Snapshot == manifests.SnapshotAlways && !d.readOnly,
		report:   TableReport{Source: name, Target: target.String()},
		meter:    meter{report: d.Progress, now: Progress{Table: name}},
	}
}

// keepOnly drops the mirrors that no name means, as the source or the lake has it. No names keep all.
func keepOnly(databases []*database, names []string) error {
	meant := map[*mirror]bool{}
	for _, name := range names {
		var found bool
		for _, d := range databases {
			for _, m := range d.mirrors {
				// A database that could not be opened may be the table's.
				if d.db == nil || m.source != nil && (origin{Database: d.db.Name, Schema: m.source.Schema, Table: m.source.Name}).isMeantBy(name, m.target) {
					meant[m], found = true, true
				}
			}
		}
		if !found {
			return problem.Usage.Because("%s is %w", name, ErrNotListed).Fix("name it as the source or the lake does")
		}
	}
	for _, d := range databases {
		d.mirrors = slices.DeleteFunc(d.mirrors, func(m *mirror) bool { return len(names) > 0 && !meant[m] })
	}
	return nil
}
