package pipeline

import (
	"cmp"
	"slices"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

// selectTables returns a mirror for each table that the spec asks for, and a
// failed one for each entry that names nothing.
func (r *run) selectTables(spec manifests.Pipeline, tables []*source.Table) ([]*mirror, error) {
	var missing []*mirror
	// A table's own entry beats any wildcard, and a later wildcard an earlier one.
	entryOf := map[*source.Table]manifests.Table{}
	for _, entry := range spec.Tables {
		matches := matching(entry.Pattern, tables)
		if len(matches) == 0 && !entry.Pattern.Exclude {
			missing = append(missing, &mirror{report: TableReport{
				Source: entry.Pattern.String(),
				Err: problem.Usage.Because("database %s has no such table, or the login may not see it", r.db.Name).
					Fix("check the name, and that the login is in db_datareader"),
			}})
		}
		for _, t := range matches {
			earlier, named := entryOf[t]
			switch named = named && !earlier.Pattern.Wildcard; {
			case named && !entry.Pattern.Wildcard:
				return nil, problem.Usage.Because("%s is listed twice", t).Fix("keep one entry")
			case !named:
				entryOf[t] = entry
			}
		}
	}

	var mirrors []*mirror
	byTarget := map[catalog.Name]*source.Table{}
	for _, t := range tables {
		entry, ok := entryOf[t]
		if !ok || entry.Pattern.Exclude {
			continue
		}
		target := catalog.Name{
			Namespace: cmp.Or(spec.Sink.Namespace, manifests.LakeName(r.db.Name)),
			Table:     entry.TargetName(r.db.Name, t.Schema, t.Name),
		}
		if other := byTarget[target]; other != nil {
			return nil, problem.Usage.Because("%s and %s would both become %s", other, t, target).
				Fix("give one of them another name with the manifest's target option")
		}
		byTarget[target] = t
		mirrors = append(mirrors, r.newMirror(t, target, entry))
	}
	if len(mirrors)+len(missing) == 0 {
		return nil, problem.Usage.Because("every table is left out").Fix("list the tables to mirror, such as dbo.*, before those to leave out")
	}
	return append(mirrors, missing...), nil
}

func matching(p manifests.Pattern, tables []*source.Table) (matches []*source.Table) {
	for _, t := range tables {
		if p.Matches(t.Schema, t.Name) {
			matches = append(matches, t)
		}
	}
	if i := slices.IndexFunc(matches, func(t *source.Table) bool { return p.Spells(t.Schema, t.Name) }); i >= 0 && !p.Wildcard {
		return matches[i : i+1]
	}
	return matches
}

func (r *run) newMirror(t *source.Table, target catalog.Name, entry manifests.Table) *mirror {
	m := &mirror{
		run: r, source: t, target: target, options: entry,
		report: TableReport{Source: t.String(), Target: target.String()},
		meter:  meter{report: r.Progress, now: Progress{Table: t.String()}},
	}
	if len(t.Instances) == 0 {
		wayOut := "have a DBA run: " + t.EnableCDC()
		if entry.Pattern.Wildcard {
			wayOut = "leave it out by adding \"!" + t.String() + "\" to the tables, or " + wayOut
		}
		m.report.Err = problem.Decision.Because("CDC is not enabled for the table").Fix("%s", wayOut)
	}
	return m
}
