package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
)

// ownTable is a lake table that a spec would write. Its report has the error of one that cannot be read.
type ownTable struct {
	name   catalog.Name
	table  *catalog.Table
	entry  manifests.Table
	report TableReport
}

// findOwnTables goes by the lake alone. A spec without tables means all of sqlberg's.
func (r *run) findOwnTables(ctx context.Context, only []string) (own []ownTable, err error) {
	names, err := r.catalog.List(ctx, r.spec.SoleNamespace())
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(n catalog.Name) bool { return !r.Shard.has(n.String()) })
	tables, errs := make([]*catalog.Table, len(names)), make([]error, len(names))
	eachInParallel(names, func(i int, name catalog.Name) { tables[i], errs[i] = r.catalog.Load(ctx, name) })

	missing := slices.Clone(only)
	for i, name := range names {
		var from origin
		table, err := tables[i], errs[i]
		if err == nil {
			err = table.Origin(&from)
		}
		entry, listed := entryFor(r.spec, from, func(manifests.Pattern) bool { return true })
		isMeant := func(wanted string) bool { return from.isMeantBy(wanted, name) }
		switch {
		case errors.Is(err, catalog.ErrNoTable), errors.Is(err, catalog.ErrForeign), len(only) > 0 && !slices.ContainsFunc(only, isMeant):
			continue
		case err != nil:
			own = append(own, ownTable{name, nil, entry, TableReport{Source: name.String(), Target: name.String(), Err: err}})
		case len(r.spec.Tables) == 0 || listed && wouldWrite(r.spec, entry, from, name):
			own = append(own, ownTable{name, table, entry, TableReport{Source: manifests.QuoteName(from.Schema, from.Table), Target: name.String()}})
		default:
			continue
		}
		missing = slices.DeleteFunc(missing, isMeant)
	}
	if len(own) == 0 && r.Shard.Count == 0 {
		missing = append(missing, "of this pipeline")
	}
	if len(missing) > 0 {
		return nil, problem.Usage.Because("%w", notInLake(missing[0])).Fix("name it as the source or the lake does, or load it with: %s", r.command("run"))
	}
	return own, nil
}
