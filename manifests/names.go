package manifests

import (
	"cmp"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const defaultTarget = "{schema}_{table}"

var (
	notInNames  = regexp.MustCompile(`[^\pL\pM\p{Nd}_]+`)
	placeholder = regexp.MustCompile(`\{[^{}]*\}`)
)

// LakeName returns a name as the lake spells it: in lower case, with one _ for
// each run of characters other than letters (with their marks), digits and _.
func LakeName(name string) string {
	return notInNames.ReplaceAllString(norm.NFC.String(strings.ToLower(name)), "_")
}

// TargetName returns the lake's name for a source table.
func (o Options) TargetName(database, schema, table string) string {
	return LakeName(strings.NewReplacer("{database}", database, "{schema}", schema, "{table}", table).
		Replace(cmp.Or(o.Target, defaultTarget)))
}

var plainWord = regexp.MustCompile(`^[\w./:@=+-]+$`)

// ShellWord quotes text, if need be, for a command that is shown to the user.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
