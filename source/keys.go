package source

import (
	"context"
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/problem"
)

// uniqueIndex is an enabled, unfiltered unique index.
type uniqueIndex struct {
	id      int32
	columns []indexColumn
}

type indexColumn struct {
	id         int32
	descending bool
}

// findIndexes lists each table's unique indexes, best first: the primary key, then the clustered one.
func (db *DB) findIndexes(ctx context.Context, tables map[int32]*Table) error {
	var (
		tableID, indexID int32
		c                indexColumn
	)
	return db.each(ctx, `
		SELECT i.object_id, i.index_id, c.column_id, c.is_descending_key
		FROM sys.indexes AS i
		JOIN sys.tables AS t ON t.object_id = i.object_id
		JOIN sys.index_columns AS c ON c.object_id = i.object_id AND c.index_id = i.index_id
		WHERE t.is_tracked_by_cdc = 1 AND c.key_ordinal > 0
			AND i.is_unique = 1 AND i.is_disabled = 0 AND i.is_hypothetical = 0 AND i.has_filter = 0
		ORDER BY i.object_id, i.is_primary_key DESC, i.index_id, c.key_ordinal`,
		nil, []any{&tableID, &indexID, &c.id, &c.descending}, func() {
			t := tables[tableID]
			if t == nil {
				return
			}
			if n := len(t.indexes); n == 0 || t.indexes[n-1].id != indexID {
				t.indexes = append(t.indexes, &uniqueIndex{id: indexID})
			}
			index := t.indexes[len(t.indexes)-1]
			index.columns = append(index.columns, c)
		})
}

// chooseKey sets r.Key to the wanted column ids, or to the best index's if there
// are none, and r.order to the index that makes that key unique.
func (r *Reader) chooseKey(wanted []int32) error {
	for _, id := range wanted {
		if !r.canBeKey(id) {
			return problem.Usage.Because("the key's columns must be captured, NOT NULL, and neither computed nor sql_variant").
				Fix("correct the table's key option")
		}
		r.Key = append(r.Key, r.columnIndex(id))
	}
	best := slices.IndexFunc(r.Table.indexes, func(index *uniqueIndex) bool {
		return !slices.ContainsFunc(index.columns, func(c indexColumn) bool {
			return !r.canBeKey(c.id) || len(wanted) > 0 && !slices.Contains(wanted, c.id)
		})
	})
	switch {
	case best < 0 && len(wanted) > 0:
		return problem.Decision.Because("no unique index guarantees that the key (%s) is unique", r.names(r.Key)).
			Fix("create a unique index on those columns, or remove the key option")
	case best < 0:
		return problem.Decision.Because("the table has no usable key").
			Fix("give it a primary key or a unique index whose columns are captured, NOT NULL, and neither computed nor sql_variant")
	}
	index := r.Table.indexes[best]
	for _, c := range index.columns {
		// An index that opens with DESC is read backwards, which is the order that data files want.
		r.order = append(r.order, orderedColumn{r.Columns[r.columnIndex(c.id)], c.descending != index.columns[0].descending})
		if len(wanted) == 0 {
			r.Key = append(r.Key, r.columnIndex(c.id))
		}
	}
	for _, i := range r.Key {
		r.Columns[i].Distinct = true
	}
	return nil
}

// canBeKey refuses sql_variant, whose text form is the same for 1 and '1'.
func (r *Reader) canBeKey(id int32) bool {
	i := r.columnIndex(id)
	return i >= 0 && !r.Columns[i].nullable && r.Columns[i].Type.Name != "sql_variant"
}

func (r *Reader) columnIndex(id int32) int {
	return slices.IndexFunc(r.Columns, func(c Column) bool { return c.ID == id })
}

func (r *Reader) names(columns []int) string {
	names := make([]string, len(columns))
	for n, i := range columns {
		names[n] = r.Columns[i].Name
	}
	return strings.Join(names, ", ")
}
