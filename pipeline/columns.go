package pipeline

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

// columnOptions is what the manifest says of a source table's columns.
type columnOptions struct {
	// table is SCHEMA.TABLE.
	database, table string
	columns         []source.Column
	options         manifests.Table
	// byID holds each column's settings, with Rename as the lake spells its name.
	byID map[int32]manifests.Column
}

func (m *mirror) optionsOf(columns []source.Column) columnOptions {
	options := m.options
	o := columnOptions{database: m.db.Name, table: m.source.String(), columns: columns, options: options, byID: map[int32]manifests.Column{}}
	for _, c := range columns {
		o.byID[c.ID] = manifests.Column{Rename: options.ColumnName(c.Name), Type: options.Types[c.Type.Name]}
	}
	// Renames come first, since an entry may name a column by its new name. Two entries for one column add up.
	for _, renames := range []bool{true, false} {
		for _, name := range slices.Sorted(maps.Keys(options.Columns)) {
			entry := options.Columns[name]
			if c, ok := o.find(name); ok && renames == (entry.Rename != "") {
				was := o.byID[c.ID]
				o.byID[c.ID] = manifests.Column{
					Rename: cmp.Or(manifests.LakeName(entry.Rename), was.Rename), Type: cmp.Or(entry.Type, was.Type), Mask: cmp.Or(entry.Mask, was.Mask),
				}
			}
		}
	}
	for _, c := range columns { // A mask decides its column's type, unless the column itself is given one.
		if settings := o.byID[c.ID]; settings.Mask != "" && settings.Type == options.Types[c.Type.Name] {
			settings.Type = ""
			o.byID[c.ID] = settings
		}
	}
	return o
}

func (m *mirror) columnOptions() columnOptions { return m.optionsOf(m.source.Columns) }

// find takes a column's name in the source's spelling or the lake's.
func (o columnOptions) find(name string) (source.Column, bool) {
	for _, matches := range []func(source.Column) bool{
		func(c source.Column) bool { return c.Name == name },
		func(c source.Column) bool { return strings.EqualFold(c.Name, name) },
		func(c source.Column) bool { return manifests.LakeName(c.Name) == strings.ToLower(name) },
		func(c source.Column) bool { return o.lakeName(c) == strings.ToLower(name) },
	} {
		if i := slices.IndexFunc(o.columns, matches); i >= 0 {
			return o.columns[i], true
		}
	}
	return source.Column{}, false
}

func (o columnOptions) lakeName(c source.Column) string { return o.byID[c.ID].Rename }

// isAmong reports whether any of some names and patterns fits a column.
func (o columnOptions) isAmong(c source.Column, patterns []string, inDoubt bool) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return manifests.MatchesColumn(pattern, o.table, inDoubt, c.Name, manifests.LakeName(c.Name), o.lakeName(c))
	})
}

// reads reports whether the lake is to have a column.
func (o columnOptions) reads(c source.Column) bool {
	return (len(o.options.Include) == 0 || o.isAmong(c, o.options.Include, false)) && !o.excludes(c, o.options.Exclude)
}

// excludes lets a regular expression start with the database too.
func (o columnOptions) excludes(c source.Column, patterns []string) bool {
	qualified := o
	qualified.table = o.database + "." + o.table
	return o.isAmong(c, patterns, true) || qualified.isAmong(c, slices.DeleteFunc(slices.Clone(patterns), func(p string) bool {
		return !strings.HasPrefix(strings.ToLower(p), "/"+strings.ToLower(o.database))
	}), true)
}

// maskID tells a column's mask from any that gives other values. It is empty for none.
func (o columnOptions) maskID(c source.Column) string {
	mask := o.byID[c.ID].Mask
	if mask != manifests.MaskHash {
		return string(mask)
	}
	fingerprint := hmac.New(sha256.New, []byte(o.options.MaskKey))
	fingerprint.Write([]byte("sqlberg mask key"))
	return fmt.Sprintf("%s:%.4x", mask, fingerprint.Sum(nil))
}

// namedColumn is a column's name in an option.
type namedColumn struct {
	option, name string
	// hides means that a misspelling would let values into the lake.
	hides bool
}

func namedColumns(o manifests.Options) (named []namedColumn) {
	for _, name := range slices.Sorted(maps.Keys(o.Columns)) {
		named = append(named, namedColumn{"columns", name, o.Columns[name].Mask != ""})
	}
	for option, names := range map[string][]string{"include": o.Include, "exclude": o.Exclude} {
		for _, name := range names {
			if !manifests.IsPattern(name) {
				named = append(named, namedColumn{option, name, option == "exclude"})
			}
		}
	}
	return named
}

func errNoColumn(option, name string) error {
	return problem.Usage.Because("the %s option names %q, which is not a column of the table", option, name).Fix("correct the manifest")
}

// checkNames refuses a name that the table's own entry gives to no column. It may be one that only the lake still has.
func (m *mirror) checkNames(saved origin) error {
	known, inherited := m.optionsOf(slices.Concat(m.source.Columns, saved.keptColumns())), namedColumns(m.spec.Defaults)
	for _, named := range namedColumns(m.options.Options) {
		if _, ok := known.find(named.name); !ok && !m.options.Pattern.Wildcard && !slices.Contains(inherited, named) {
			return errNoColumn(named.option, named.name)
		}
	}
	return nil
}

// warnOfIdlePatterns names each pattern of columns to exclude that fits none. Unlike a name, it may be meant for columns to come.
func warnOfIdlePatterns(mirrors []*mirror) {
	fits := map[string]bool{}
	for _, m := range mirrors {
		for _, pattern := range m.options.Exclude {
			if !fits[pattern] && manifests.IsPattern(pattern) {
				o := m.columnOptions()
				fits[pattern] = slices.ContainsFunc(o.columns, func(c source.Column) bool { return o.excludes(c, []string{pattern}) })
			}
		}
	}
	for _, m := range mirrors {
		for _, pattern := range m.options.Exclude {
			if fit, tried := fits[pattern]; tried && !fit {
				fits[pattern] = true
				m.warn("exclude: %s fits no column of any table, and so hides nothing", pattern)
			}
		}
	}
}

// checkSharedNames fails the tables whose wildcard or defaults hide a column that none of them has.
func checkSharedNames(mirrors []*mirror, defaults manifests.Options) {
	warnOfIdlePatterns(mirrors)
	type use struct {
		namedColumn
		entry string
	}
	users, fits, inherited := map[use][]*mirror{}, map[use]bool{}, namedColumns(defaults)
	for _, m := range mirrors {
		for _, named := range namedColumns(m.options.Options) {
			u := use{namedColumn: named}
			if !slices.Contains(inherited, named) {
				u.entry = m.options.Pattern.String()
			}
			if named.hides && (m.options.Pattern.Wildcard || u.entry == "") {
				_, ok := m.columnOptions().find(named.name)
				users[u], fits[u] = append(users[u], m), fits[u] || ok
			}
		}
	}
	for u, mirrors := range users {
		for _, m := range mirrors {
			if !fits[u] {
				m.report.Err = problem.Usage.Because("the %s option names %q, which is not a column of any table that it applies to", u.option, u.name).
					Fix("correct the name, or remove it")
			}
		}
	}
}

// keyIDs returns the ids of the columns that the key option names.
func (o columnOptions) keyIDs() (ids []int32, err error) {
	for _, name := range o.options.Key {
		c, ok := o.find(name)
		if !ok {
			return nil, errNoColumn("key", name)
		}
		if !slices.Contains(ids, c.ID) {
			ids = append(ids, c.ID)
		}
	}
	return ids, nil
}

// selection says which of the source's rows and columns are read, and how.
func (m *mirror) selection(o columnOptions) (selection source.Selection, err error) {
	selection = source.Selection{Treatments: map[int32]source.Treatment{}, WholeImages: m.keepsRows(), History: m.isHistory}
	for _, c := range o.columns {
		if settings := o.byID[c.ID]; !o.reads(c) {
			selection.Without = append(selection.Without, c.ID)
		} else if settings.Type != "" || settings.Mask != "" {
			selection.Treatments[c.ID] = source.Treatment{As: settings.Type, Mask: string(settings.Mask), MaskKey: []byte(m.options.MaskKey)}
		}
	}
	if m.options.Where != "" {
		selection.Filter, err = source.ParseFilter(m.options.Where, o.find, !m.follows())
	}
	return selection, err
}
