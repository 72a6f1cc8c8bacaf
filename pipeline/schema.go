package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sqlberg/sqlberg/arrowconv"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
	"github.com/sqlberg/sqlberg/writers"
)

// fitColumns lays the reader's columns out in the table, adds to the plan what their
// changes call for, and returns the origin that the table then has.
func (s *session) fitColumns(saved origin, plan *plan) (now origin, err error) {
	names, err := lakeNames(s.source, s.options)
	if err != nil {
		return now, err
	}
	columns, err := lakeColumns(s.reader, names)
	if err != nil {
		return now, err
	}
	schema, lastID := iceberg.NewSchema(0), 0
	var dropped []int
	if s.table != nil {
		schema, lastID = s.table.Schema(), s.table.LastFieldID()
		dropped = s.matchColumns(saved, columns, plan)
	}
	if s.layout, err = writers.NewLayout(schema, lastID, columns, s.reader.Key, dropped); err != nil {
		return now, problem.Decision.Because("%s does not fit the source: %w", s.target, err).Fix("drop that column from it")
	}

	now = origin{
		Database: s.db.Name, Schema: s.source.Schema, Table: s.source.Name, ObjectID: s.source.ObjectID,
		Mode: modeMerge, Shape: saved.Shape, Capture: s.terms,
	}
	for i, c := range s.reader.Columns {
		now.Columns = append(now.Columns, mappedColumn{c.ID, c.Name, c.Type.String(), c.Collation, s.layout.Field(i)})
	}
	for _, i := range s.reader.Key {
		now.Key = append(now.Key, s.layout.Field(i))
	}
	switch {
	case s.table == nil || slices.Equal(saved.Key, now.Key):
	case len(saved.Key) == 0:
		plan.reloadFor("the table has gained a key")
		plan.whole = true
	default:
		plan.stopFor("the key is not the one that %s was built on", s.target)
		plan.whole = true
	}
	if !slices.Equal(saved.Key, now.Key) || !slices.Equal(saved.Columns, now.Columns) {
		now.Shape++
	}
	return now, nil
}

// matchColumns gives each column the field that it can keep, and returns the fields that none keeps.
func (s *session) matchColumns(saved origin, columns []writers.Column, plan *plan) (dropped []int) {
	schema := s.table.Schema()
	matched := make([]bool, len(saved.Columns))
	for i, c := range s.reader.Columns {
		// A column that was dropped and added again is another column. In another table, only names can tell.
		n := slices.IndexFunc(saved.Columns, func(was mappedColumn) bool {
			return saved.ObjectID == s.source.ObjectID && was.ID == c.ID || saved.ObjectID != s.source.ObjectID && was.Name == c.Name
		})
		if n < 0 {
			plan.reloadFor("column %s was added", c.Name)
			continue
		}
		was := saved.Columns[n]
		matched[n], columns[i].Field = true, was.Field
		change := fmt.Sprintf("column %s went from %s to %s", c.Name, was.Type, c.Type)
		switch {
		case !columns[i].Fits(schema):
			if was.Type == c.Type.String() {
				change = fmt.Sprintf("column %s no longer fits its field in %s", c.Name, s.target)
			}
			plan.stopFor("%s", change)
			columns[i].Field, dropped = 0, append(dropped, was.Field)
			continue
		case !c.Type.Keeps(was.sourceType()):
			plan.reloadFor("%s", change)
		case was.Collation != c.Collation && was.sourceType().UsesCodePage() && c.Type.UsesCodePage():
			plan.reloadFor("column %s went from collation %s to %s", c.Name, was.Collation, c.Collation)
		case was.Type != c.Type.String():
			s.note("%s", change)
		}
		if name, _ := schema.FindColumnName(was.Field); name != columns[i].Name {
			s.note("column %s was renamed to %s", name, columns[i].Name)
		}
	}
	for n, was := range saved.Columns {
		if !matched[n] {
			s.note("column %s was dropped", was.Name)
			dropped = append(dropped, was.Field)
		}
	}
	return dropped
}

// sourceType is zero if the stored text is damaged, and no type keeps that one's values.
func (c mappedColumn) sourceType() arrowconv.Type {
	t, _ := arrowconv.ParseType(c.Type)
	return t
}

// checkDDL looks among the statements since the checkpoint for one that changed rows without
// change rows. The types alone would not show a column that was altered and altered back.
func (s *session) checkDDL(ctx context.Context, saved origin, plan *plan) error {
	if !s.state.Position.LSN.Before(s.head.LSN) {
		return nil
	}
	statements, err := s.source.DDLBetween(ctx, s.reader.Instance, s.state.Position.LSN, s.head.LSN)
	for _, statement := range statements {
		if statement.MovesRows() {
			plan.reloadFor("rows were switched or truncated at LSN %s", statement.LSN)
		}
		if slices.ContainsFunc(statement.Alterations(), func(a source.Alteration) bool { return s.converts(saved, a) }) {
			plan.reloadFor("an ALTER COLUMN at LSN %s may have converted values", statement.LSN)
		}
	}
	return err
}

func (s *session) converts(saved origin, a source.Alteration) bool {
	i := slices.IndexFunc(s.reader.Columns, func(c source.Column) bool { return strings.EqualFold(c.Name, a.Column) })
	n := slices.IndexFunc(saved.Columns, func(c mappedColumn) bool { return strings.EqualFold(c.Name, a.Column) })
	if i < 0 || n < 0 {
		return a.Column == ""
	}
	return !a.Type.Keeps(saved.Columns[n].sourceType()) || !s.reader.Columns[i].Type.Keeps(a.Type) || a.Collation != "" && a.Type.UsesCodePage()
}
