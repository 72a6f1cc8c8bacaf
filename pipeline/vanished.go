package pipeline

import (
	"context"
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

// findVanished reports the lake tables that the spec still asks for but whose source is
// gone. Under a wildcard they would otherwise go stale without a word.
func (d *database) findVanished(ctx context.Context, all []*database) {
	targets := map[catalog.Name]bool{}
	for _, other := range all {
		for _, m := range other.mirrors {
			targets[m.target] = true
		}
	}
	var names []catalog.Name
	err := d.retry(ctx, func() (err error) {
		names, err = d.catalog.List(ctx, d.spec.SoleNamespace())
		return err
	})
	if err != nil {
		d.Log.Warn("cannot look for lake tables whose source is gone", "cause", err)
	}
	for _, name := range slices.DeleteFunc(names, func(n catalog.Name) bool { return targets[n] || !d.Shard.has(n.String()) }) {
		var from origin
		// A table that cannot be read here may well be someone else's.
		if table, err := d.catalog.Load(ctx, name); err != nil || table.Origin(&from) != nil || !d.lost(from, name) {
			continue
		}
		// This says more than "no such table" does.
		d.mirrors = slices.DeleteFunc(d.mirrors, func(m *mirror) bool {
			return m.source == nil && m.report.Target == "" && from.matches(m.options.Pattern)
		})
		m := failed(d.sourceName(from.Schema, from.Table), d.errVanished(from, name))
		m.report.Target = name.String()
		d.mirrors = append(d.mirrors, m)
	}
}

// lost reports whether the spec asks for a table that the database no longer has.
func (d *database) lost(from origin, name catalog.Name) bool {
	exists := slices.ContainsFunc(d.tables, func(t *source.Table) bool {
		return strings.EqualFold(t.Schema, from.Schema) && strings.EqualFold(t.Name, from.Table)
	})
	if exists || !strings.EqualFold(from.Database, d.db.Name) {
		return false
	}
	entry, wanted := entryFor(d.spec, from, d.isMeantBy)
	return wanted && !from.History && name.Namespace == d.spec.NamespaceOf(entry.Options, from.Database, from.Schema, from.Table)
}

func (d *database) errVanished(from origin, target catalog.Name) error {
	leaveOut := "take it out of the tables, or add \"!" + d.sourceName(from.Schema, from.Table) + "\" to them, and " + target.String() + " stays as it is"
	i := slices.IndexFunc(d.tables, func(t *source.Table) bool { return t.ObjectID == from.ObjectID })
	if i < 0 {
		return problem.Decision.Because("the table was dropped, or the login may no longer see it").Fix("%s", leaveOut)
	}
	renamed := d.sourceName(d.tables[i].Schema, d.tables[i].Name)
	if n := slices.IndexFunc(d.mirrors, func(m *mirror) bool { return m.report.Source == renamed }); n >= 0 {
		return problem.Decision.Because("the table was renamed to %s, which is mirrored as %s", renamed, d.mirrors[n].target).Fix("%s", leaveOut)
	}
	return problem.Decision.Because("the table was renamed to %s", renamed).
		Fix("to go on, list it as {name: %q, target: %s}; or %s", renamed, target.Table, leaveOut)
}
