package manifests

import (
	"cmp"
	"regexp"
	"strings"
)

const defaultTarget = "{schema}_{table}"

var (
	notInNames  = regexp.MustCompile(`[^\pL\p{Nd}_]+`)
	placeholder = regexp.MustCompile(`\{[^{}]*\}`)
)

// LakeName returns a name as the lake spells it: in lower case, with one _ for
// each run of characters other than letters, digits and _.
func LakeName(name string) string { return notInNames.ReplaceAllString(strings.ToLower(name), "_") }

// TargetName returns the lake's name for a source table.
func (o Options) TargetName(database, schema, table string) string {
	return LakeName(strings.NewReplacer("{database}", database, "{schema}", schema, "{table}", table).
		Replace(cmp.Or(o.Target, defaultTarget)))
}
