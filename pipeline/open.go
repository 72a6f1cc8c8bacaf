package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
	"github.com/sqlberg/sqlberg/writers"
)

// open finds or creates the lake's table, makes sure that it mirrors this source
// table as it now is, and takes up its checkpoint.
func (m *mirror) open(ctx context.Context, head source.Head) (err error) {
	m.table, err = m.catalog.Load(ctx, m.target)
	if err != nil && !errors.Is(err, catalog.ErrNoTable) {
		return err
	}
	var saved origin
	instance, resumed := m.source.Instances[len(m.source.Instances)-1], false
	if m.table != nil {
		if saved, resumed, err = m.readState(); err != nil {
			return err
		}
	}
	if resumed {
		i := slices.IndexFunc(m.source.Instances, func(i *source.Instance) bool { return i.Is(m.state.Instance) })
		if i < 0 {
			return fmt.Errorf("%w (%s)", source.ErrInstanceGone, m.state.Instance.Name)
		}
		instance = m.source.Instances[i]
	}

	columns, err := m.prepareReader(instance)
	if err != nil {
		return err
	}
	if !resumed {
		m.state = checkpoint{Instance: *instance, ReachedAt: head.ServerTime.UTC(), Load: &loadState{Order: m.reader.Order()}}
		if m.state.Position, err = m.reader.Start(ctx, head); err != nil {
			return err
		}
	}
	if m.table == nil {
		saved, m.nextSeq = m.origin(), 1
		schema, order, err := writers.NewSchema(columns, m.reader.Key)
		if err != nil {
			return err
		}
		if m.table, err = m.catalog.Create(ctx, m.target, schema, order, saved); err != nil {
			return err
		}
	}
	return m.prepareLayout(saved, columns)
}

// readState reads what an existing table mirrors, and its checkpoint if it has one.
func (m *mirror) readState() (saved origin, resumed bool, err error) {
	if err := m.table.Origin(&saved); errors.Is(err, catalog.ErrForeign) {
		return saved, false, problem.Decision.Because("%w", err).Fix("choose another target or namespace, or drop that table")
	} else if err != nil {
		return saved, false, err
	}
	was, is := saved.Database+"."+saved.Schema+"."+saved.Table, m.db.Name+"."+m.source.String()
	if !strings.EqualFold(was, is) {
		return saved, false, problem.Decision.Because("%s already mirrors %s", m.target, was).Fix("choose another target or namespace")
	}
	stored, err := m.table.Checkpoint()
	if m.nextSeq = stored.NextSeq; err != nil || stored.Progress == nil {
		return saved, false, err
	}
	if err := json.Unmarshal(stored.Progress, &m.state); err != nil {
		return saved, false, m.mustCopyAgain(fmt.Errorf("the checkpoint is damaged: %w", err))
	}
	m.committed = m.state
	return saved, true, nil
}

func (m *mirror) prepareReader(instance *source.Instance) ([]arrow.Field, error) {
	names, err := lakeNames(m.source, m.options)
	if err != nil {
		return nil, err
	}
	key, err := keyIDs(m.source, m.options, names)
	if err != nil {
		return nil, err
	}
	if m.reader, err = m.source.Reader(instance, key); err != nil {
		return nil, err
	}
	if len(m.reader.LeftOut) > 0 {
		m.Log.Warn("columns that are computed or not captured are left out", "table", m.report.Source, "columns", strings.Join(m.reader.LeftOut, ", "))
	}
	return lakeColumns(m.reader, names)
}

// origin describes a table that would be created now.
func (m *mirror) origin() origin {
	o := origin{Database: m.db.Name, Schema: m.source.Schema, Table: m.source.Name, Mode: modeMerge}
	for i, c := range m.reader.Columns {
		o.Columns = append(o.Columns, mappedColumn{ID: c.ID, Name: c.Name, Type: c.Type.String(), Field: i + 1})
	}
	for _, i := range m.reader.Key {
		o.Key = append(o.Key, m.reader.Columns[i].ID)
	}
	return o
}

func (m *mirror) prepareLayout(saved origin, columns []arrow.Field) (err error) {
	now := m.origin()
	switch {
	case saved.Mode != now.Mode || !slices.Equal(saved.Key, now.Key):
		return m.mustCopyAgain(fmt.Errorf("the key or mode is not the one that %s was created with", m.target))
	case m.state.Load != nil && m.state.Load.Order != m.reader.Order():
		return m.mustCopyAgain(errors.New("the key's index changed during the load"))
	}
	fields := make([]int, len(now.Columns))
	for i, was := range saved.Columns {
		if i >= len(now.Columns) || now.Columns[i].ID != was.ID || now.Columns[i].Type != was.Type {
			return m.mustCopyAgain(fmt.Errorf("column %s %s was dropped or altered", was.Name, was.Type))
		}
		fields[i] = was.Field
		if name, ok := m.table.Schema().FindColumnName(was.Field); ok && name != columns[i].Name {
			return problem.Decision.Because("column %s is called %s in %s, not %s", was.Name, name, m.target, columns[i].Name).
				Fix("make them agree with columns: {%q: {rename: %s}}, or give the table a new target", was.Name, name)
		}
	}
	if m.layout, err = writers.NewLayout(m.table.Schema(), columns, fields, m.reader.Key); err != nil {
		return m.mustCopyAgain(fmt.Errorf("%s does not fit the source: %w", m.target, err))
	}
	return nil
}
