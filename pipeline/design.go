package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/writers"
)

func (m *mirror) mode() writers.Mode {
	if m.options.SoftDelete {
		return writers.SoftDelete
	}
	return writers.Mode(m.options.Mode.String())
}

// keepsRows reports whether the table holds what the source no longer does, which no reload could bring back.
func (m *mirror) keepsRows() bool { return m.mode() != writers.Merge }

func (m *mirror) fill(template string) string {
	return manifests.Fill(template, m.db.Name, m.source.Schema, m.source.Name)
}

// design describes what the manifest wants of the table, without the fields that it already has.
func (s *session) design() (design writers.Design, err error) {
	design = writers.Design{Mode: s.mode(), SplitUpdates: s.options.SplitUpdates, Key: s.reader.Key}
	options, taken := s.columnOptions(), map[string]string{}
	for _, c := range s.reader.Columns {
		name := options.lakeName(c)
		wayOut := fmt.Sprintf("rename it in the manifest with columns: {%q: {rename: NEW_NAME}}", c.Name)
		switch other, collides := taken[name]; {
		case collides:
			return design, problem.Usage.Because("columns %q and %q would both become %s", other, c.Name, name).Fix("%s", wayOut)
		case writers.IsStamp(name) || name == "" || design.Mode == writers.Changelog && writers.IsImage(name):
			return design, problem.Usage.Because("column %q would become %q, a name that it cannot have", c.Name, name).Fix("%s", wayOut)
		}
		hasValues := options.byID[c.ID].Mask != manifests.MaskNull
		taken[name], design.Columns = c.Name, append(design.Columns, writers.Column{
			Name: name, Type: c.ArrowType(), Large: hasValues && c.Type.IsLarge(), NotNull: hasValues && !c.Nullable(),
		})
	}
	for _, extra := range s.options.Extra {
		if _, collides := taken[extra.Name]; collides || writers.IsStamp(extra.Name) || writers.IsImage(extra.Name) || extra.Name == "" {
			s.warn("the extra column %s is left out, because the table has a column of that name", extra.Name)
			continue
		}
		for i, text := range extra.Texts {
			extra.Texts[i] = s.fill(text)
		}
		design.Extra = append(design.Extra, writers.Extra(extra))
	}
	for _, term := range s.options.PartitionBy {
		name := strings.ToLower(term.Column)
		if c, ok := options.find(term.Column); ok {
			name = options.lakeName(c)
		}
		transform, err := iceberg.ParseTransform(term.Transform)
		if term.Width > 0 {
			transform, err = iceberg.ParseTransform(fmt.Sprintf("%s[%d]", term.Transform, term.Width))
		}
		if err != nil || slices.ContainsFunc(design.PartitionBy, func(p writers.Partition) bool { return p.Column == name && p.Transform.Equals(transform) }) {
			return design, problem.Usage.Because("partition_by has %s(%s) twice, or in a form that Iceberg lacks", term.Transform, name).Fix("correct the manifest")
		}
		design.PartitionBy = append(design.PartitionBy, writers.Partition{Column: name, Transform: transform})
	}
	return design, nil
}
