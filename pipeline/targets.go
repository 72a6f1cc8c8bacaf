package pipeline

import (
	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
)

func checkTargets(databases []*database) error {
	byTarget := map[catalog.Name]*mirror{}
	for _, d := range databases {
		for _, m := range d.mirrors {
			if other := byTarget[m.target]; other != nil && m.source != nil {
				return problem.Usage.Because("%s and %s would both become %s", other.report.Source, m.report.Source, m.target).
					Fix("give one of them another name with the manifest's target option, which may use {database}, {schema} and {table}")
			}
			byTarget[m.target] = m
		}
	}
	return nil
}

// claimTargets keeps two pipelines of one command from writing one table, each by its own options.
func (r *run) claimTargets(databases []*database) error {
	type target struct {
		warehouse string
		catalog   manifests.Catalog
		name      catalog.Name
	}
	for _, d := range databases {
		for _, m := range d.healthy() {
			owner, _ := r.owners.LoadOrStore(target{r.spec.Sink.Warehouse, r.spec.Sink.Catalog, m.target}, r.position)
			if owner != r.position {
				return problem.Usage.Because("pipelines %d and %d of the file would both write %s", owner.(int)+1, r.position+1, m.target).
					Fix("give them different names, namespaces or targets")
			}
		}
	}
	return nil
}

// wouldWrite reports whether an entry gives a source table the name that a lake table has.
func wouldWrite(spec manifests.Pipeline, entry manifests.Table, from origin, name catalog.Name) bool {
	target := entry.TargetName(from.Database, from.Schema, from.Table)
	if from.History {
		target += historySuffix
	}
	return name == catalog.Name{Namespace: spec.NamespaceOf(entry.Options, from.Database, from.Schema, from.Table), Table: target}
}
