package pipeline

import (
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/source"
)

func (d *database) isMeantBy(p manifests.Pattern) bool {
	return p.Database == "" && (d.isDefault || p.Exclude) || strings.EqualFold(p.Database, d.name())
}

// matching lets no wildcard match the history of a temporal table, which cannot be captured.
func matching(p manifests.Pattern, tables []*source.Table) (matches []*source.Table) {
	for _, t := range tables {
		if p.Matches(t.Schema, t.Name) && (!p.Wildcard || !t.IsHistory) {
			matches = append(matches, t)
		}
	}
	if i := slices.IndexFunc(matches, func(t *source.Table) bool { return p.Spells(t.Schema, t.Name) }); i >= 0 && !p.Wildcard {
		return matches[i : i+1]
	}
	return matches
}

// overrides reports whether a later entry replaces an earlier one. A table's own beats any wildcard, and one that leaves out beats the other wildcards.
func overrides(later, earlier manifests.Pattern) bool {
	return earlier.Wildcard && (!later.Wildcard || !earlier.Exclude)
}

// entryFor returns the entry that asks for the source of a lake table, if any does.
func entryFor(spec manifests.Pipeline, from origin, applies func(manifests.Pattern) bool) (found manifests.Table, ok bool) {
	for _, entry := range spec.Tables {
		if applies(entry.Pattern) && from.matches(entry.Pattern) && (!ok || overrides(entry.Pattern, found.Pattern)) {
			found, ok = entry, true
		}
	}
	return found, ok && !found.Pattern.Exclude
}

// matches reports whether a pattern names the source table, in any database if it names none.
func (o origin) matches(p manifests.Pattern) bool {
	return (p.Database == "" || strings.EqualFold(p.Database, o.Database)) && p.Matches(o.Schema, o.Table)
}

// isMeantBy reports whether a name from the command line is that of the source table, or of its target.
func (o origin) isMeantBy(name string, target catalog.Name) bool {
	pattern, err := manifests.ParsePattern(name)
	return strings.EqualFold(name, target.String()) || strings.EqualFold(name, target.Table) || err == nil && o.matches(pattern)
}
