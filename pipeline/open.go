package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

// foresee reads the lake's table and decides how to go on: from its checkpoint, by copying it again, or
// not at all. It returns the shape that the table is to have, and after an error the session as far as it came.
func (m *mirror) foresee(ctx context.Context) (s *session, shape catalog.Shape, err error) {
	s = &session{mirror: m, nextSeq: 1}
	var plan plan
	saved, resumed, err := s.readTable(ctx, &plan)
	if err != nil {
		return s, shape, err
	}
	if err := s.prepareReader(ctx, saved, &plan); err != nil {
		return s, shape, err
	}
	now, err := s.fitColumns(saved, &plan)
	if err != nil {
		return s, shape, err
	}
	if resumed {
		if err := s.checkResume(ctx, saved, &plan); err != nil {
			return s, shape, err
		}
	}
	if err := s.decide(ctx, resumed, plan); err != nil {
		return s, shape, err
	}
	s.state.Shape, s.readFrom = now.Shape, s.state.Position.LSN

	return s, catalog.Shape{
		Schema: s.layout.Schema, Order: s.layout.Order, FormatVersion: s.spec.Sink.FormatVersion, Origin: now,
		Partitioning: s.layout.Partitioning, KeepPartitioning: !now.Partitioned && !saved.Partitioned,
	}, nil
}

// open is foresee, and readies the table for a commit. It creates one that is missing, and commits nothing else.
func (m *mirror) open(ctx context.Context) (*session, error) {
	s, shape, err := m.foresee(ctx)
	if err != nil {
		return nil, err
	}
	if s.table == nil {
		if s.table, err = m.catalog.Create(ctx, m.target, shape); err != nil {
			return nil, err
		}
	}
	if err := s.table.Reshape(shape); err != nil {
		return nil, err
	}
	if err := s.layout.Bind(s.table.Metadata()); err != nil {
		return nil, problem.Decision.Because("%s cannot be written: %w", s.target, err).Fix("undo that change, or give the table a new target")
	}
	return s, nil
}

// readTable reads what an existing table mirrors, and its checkpoint if it has one.
func (s *session) readTable(ctx context.Context, plan *plan) (saved origin, resumed bool, err error) {
	s.table, err = s.loadTarget(ctx)
	switch {
	case errors.Is(err, catalog.ErrNoTable) && s.readOnly && !s.dry:
		return saved, false, problem.Decision.Because("the lake has no table %s", s.target).Fix("load it with: %s", s.command("run"))
	case errors.Is(err, catalog.ErrNoTable):
		return saved, false, nil
	case err != nil:
		return saved, false, err
	}
	if err := s.table.Origin(&saved); errors.Is(err, catalog.ErrForeign) {
		return saved, false, problem.Decision.Because("%w", err).Fix("choose another target or namespace, or drop that table")
	} else if err != nil {
		return saved, false, err
	}
	sameName := strings.EqualFold(saved.Schema, s.source.Schema) && strings.EqualFold(saved.Table, s.source.Name)
	switch {
	case saved.Mode != s.mode():
		return saved, false, problem.Decision.Because("%s is in mode %s, and the manifest asks for %s", s.target, saved.Mode, s.mode()).
			Fix("go back to that mode, or give the table a new target")
	case saved.History != s.isHistory:
		return saved, false, problem.Decision.Because("%s already mirrors another table", s.target).Fix("choose another target or namespace")
	case !strings.EqualFold(saved.Database, s.db.Name) || !sameName && saved.ObjectID != s.source.ObjectID:
		was := manifests.QuoteName(saved.Database, saved.Schema, saved.Table)
		if !s.mustReload {
			return saved, false, problem.Decision.Because("%s already mirrors %s", s.target, was).
				Fix("choose another target or namespace, or replace its rows with: %s", s.reloadCommand())
		}
		s.note("the source was %s", was)
		saved.ObjectID = 0
	case !sameName:
		s.note("the source was renamed from %s", manifests.QuoteName(saved.Schema, saved.Table))
	}

	stored, err := s.table.Checkpoint()
	s.nextSeq = stored.NextSeq
	if err == nil && stored.Progress != nil {
		if err = json.Unmarshal(stored.Progress, &s.state); err != nil {
			s.state, err = checkpoint{}, fmt.Errorf("%w: %w", catalog.ErrNoCheckpoint, err)
		}
	}
	if errors.Is(err, catalog.ErrNoCheckpoint) {
		plan.reloadFor("%s", err)
		plan.whole, err = true, nil
	}
	s.committed = s.state
	return saved, stored.Progress != nil || plan.whole, err
}

// peekCheckpoint is for those that can do without one. It is zero if the table has none.
func peekCheckpoint(table *catalog.Table) (state checkpoint) {
	if stored, err := table.Checkpoint(); err == nil {
		_ = json.Unmarshal(stored.Progress, &state)
	}
	return state
}

// prepareReader keeps the table's key while that is still one, unless the manifest names another.
func (s *session) prepareReader(ctx context.Context, saved origin, plan *plan) error {
	instance, err := s.chooseInstance(ctx, saved)
	if err != nil {
		return err
	}
	if err := s.checkNames(saved); err != nil {
		return err
	}
	options := s.columnOptions()
	selection, err := s.selection(options)
	if err != nil {
		return err
	}
	s.filter = selection.Filter
	key := source.Key{Vouched: s.options.KeyIsUnique}
	if key.Columns, err = options.keyIDs(); err != nil {
		return err
	}
	if len(key.Columns) == 0 && (!s.mustReload || s.keepsRows()) && saved.ObjectID == s.source.ObjectID && !s.isHistory {
		s.reader, err = s.source.Reader(instance, source.Key{Columns: saved.keyIDs()}, selection)
	}
	if s.reader == nil || err != nil {
		if s.reader, err = s.source.Reader(instance, key, selection); err != nil {
			return err
		}
	}
	if s.mode().IsHistory() && s.table != nil && len(saved.Key) == 0 && len(key.Columns) == 0 {
		s.reader.Key = nil // Its earlier rows need not have the key that the source has gained.
	}
	if s.stream = s.reader; s.followsLog() {
		if err := s.openLog(); err != nil {
			return err
		}
	}
	if len(s.reader.Key) > len(key.Columns) && len(key.Columns) > 0 && !s.isHistory {
		s.warn("the manifest's key is only a part of the table's own, which is used instead")
	}
	if len(s.reader.LeftOut) > 0 {
		s.warn("columns that are computed or not captured are left out: %s", strings.Join(s.reader.LeftOut, ", "))
	}
	switch {
	case len(s.reader.Key) > 0:
	case s.mode().IsHistory():
		s.warn("the table has no usable key, so a copied row cannot be tied to its changes")
	case s.keepsRows():
		return problem.Decision.Because("soft_delete needs a key, and the table has no usable one").Fix("name one with the key option, or remove soft_delete")
	default:
		s.warn("the table has no usable key, so it is copied whole whenever it has changed")
		plan.whole = true
	}
	if s.follows() && !s.followsLog() {
		if garbled := s.reader.Garbled(); len(garbled) > 0 && s.table == nil {
			s.warn("CDC may corrupt non-ASCII text, which verify would find, in the columns whose collation is not the database's: %s", strings.Join(garbled, ", "))
		}
		if err := s.reader.CheckTypes(); err != nil {
			return err
		}
	}
	return s.reader.CheckUnmasked(ctx)
}

func (o origin) keyIDs() (ids []int32) {
	for _, field := range o.Key {
		if i := slices.IndexFunc(o.Columns, func(c mappedColumn) bool { return c.Field == field }); i >= 0 {
			ids = append(ids, o.Columns[i].ID)
		}
	}
	return ids
}
