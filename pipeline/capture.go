package pipeline

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

func (m *mirror) checkCaptured() error {
	if !m.follows() || m.source.Newest() != nil {
		return nil
	}
	wayOut := "have a DBA run: " + m.source.EnableCDC()
	if m.options.Pattern.Wildcard {
		wayOut = "leave it out by adding \"!" + m.report.Source + "\" to the tables, or " + wayOut
	}
	return problem.Decision.Because("CDC is not enabled for the table").Fix("%s", wayOut)
}

// enableCapture starts CDC for a table that needs it.
func (m *mirror) enableCapture(ctx context.Context) error {
	if m.checkCaptured() == nil {
		return nil
	}
	if err := m.source.AddInstance(ctx, m.instanceName(), nil, nil); err != nil {
		return err
	}
	m.Log.Info("enabled CDC", "table", m.report.Source, "instance", m.instanceName())
	return m.describe(ctx)
}

// instancePrefix marks the capture instances that this pipeline made, the only ones that it may disable.
func (m *mirror) instancePrefix() string {
	return fmt.Sprintf("sqlberg_%.4x_", sha256.Sum256([]byte(m.target.String())))
}

// instanceName is the same for any runner that sees the same columns, so that of two only one succeeds.
func (m *mirror) instanceName() string {
	var lastColumn int32
	for _, c := range m.source.Columns {
		lastColumn = max(lastColumn, c.ID)
	}
	return fmt.Sprintf("%s%d_%d", m.instancePrefix(), uint32(m.source.ObjectID), lastColumn)
}

func (m *mirror) owns(instance *source.Instance) bool {
	return strings.HasPrefix(instance.Name, m.instancePrefix())
}

// followColumns deals with columns that were added to the source, which its capture instance
// will never have: it makes an instance that has them if it may, and else says how to.
func (m *mirror) followColumns(ctx context.Context) error {
	if !m.follows() {
		return nil
	}
	if err := m.checkCaptured(); err != nil {
		return err
	}
	added, err := m.source.AddedColumns(ctx)
	if err != nil || len(added) == 0 {
		return err
	}
	// A table has two instances at most. The new columns mean a reload, so neither is still needed.
	var replacing *source.Instance
	full := len(m.source.Instances) > 1
	if i := slices.IndexFunc(m.source.Instances, m.owns); full && i >= 0 {
		replacing = m.source.Instances[i]
	}
	if !m.spec.Source.ManageCDC || full && replacing == nil {
		names := make([]string, len(added))
		for i, c := range added {
			names[i] = c.Name
		}
		m.warn("columns were added to the source, and are not captured", "columns", strings.Join(names, ", "),
			"to_capture_them", m.source.CaptureColumns(m.instanceName(), added))
		return nil
	}
	if err := m.source.AddInstance(ctx, m.instanceName(), added, replacing); err != nil {
		return err
	}
	return m.describe(ctx)
}

// chooseInstance prefers the newest instance once it can take over without losing a change,
// or has columns that call for a reload anyway.
func (s *session) chooseInstance(saved origin) *source.Instance {
	newest := s.source.Newest()
	if s.spec.Source.NoCapture {
		return nil
	}
	i := slices.IndexFunc(s.source.Instances, s.state.Instance.Is)
	if i < 0 || s.mustReload || newest.Covers(s.state.Position) || slices.ContainsFunc(s.source.Columns, func(c source.Column) bool {
		return newest.Captures(c) && !slices.ContainsFunc(saved.Columns, func(was mappedColumn) bool { return was.ID == c.ID })
	}) {
		return newest
	}
	return s.source.Instances[i]
}

// retireInstance disables this pipeline's older instance, once the table is committed to the newer.
func (s *session) retireInstance(ctx context.Context) error {
	if !s.spec.Source.ManageCDC || len(s.source.Instances) < 2 || !s.owns(s.source.Instances[0]) || !s.source.Newest().Is(s.committed.Instance) {
		return nil
	}
	return s.source.DropInstance(ctx, s.source.Instances[0])
}
