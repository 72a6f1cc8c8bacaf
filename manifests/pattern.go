package manifests

import (
	"fmt"
	"regexp"
	"strings"
)

// Pattern names source tables: dbo.Orders, Orders (in dbo), [dbo].[Order Details],
// sales.*, or !dbo.tmp_* to leave tables out. Letter case does not matter, and
// * and ? are wildcards except within brackets or double quotes.
type Pattern struct {
	text string
	// Exclude is set by a leading !.
	Exclude bool
	// Wildcard is set if the pattern may match several tables.
	Wildcard bool

	schema, table namePattern
}

type namePattern struct {
	literal string
	matcher *regexp.Regexp
}

const namePart = `(\[(?:[^\]]|\]\])+\]|"(?:[^"]|"")+"|[^.\[\]"]+)`

var (
	patternSyntax = regexp.MustCompile(`^(!?)\s*(?:` + namePart + `\.)?` + namePart + `$`)
	listItem      = regexp.MustCompile(`(?:\[(?:[^\]]|\]\])*\]|"[^"]*"|[^,])+`)
)

// ParsePattern parses a table name or wildcard.
func ParsePattern(text string) (Pattern, error) {
	p := Pattern{text: strings.TrimSpace(text)}
	parts := patternSyntax.FindStringSubmatch(p.text)
	if parts == nil || p.text == "!" {
		return p, fmt.Errorf("%q is not a table name", text)
	}
	p.Exclude = parts[1] != ""
	switch {
	case parts[2] != "":
	case parts[3] == "*":
		parts[2] = "*"
	default:
		parts[2] = "dbo"
	}
	p.schema, p.table = p.parseName(parts[2]), p.parseName(parts[3])
	return p, nil
}

const patternForm = "write it as SCHEMA.TABLE, SCHEMA.*, or [SCHEMA].[TABLE] if it holds a dot"

func (p *Pattern) parseName(name string) namePattern {
	var expression string
	if closing := map[byte]string{'[': "]", '"': `"`}[name[0]]; closing != "" {
		name = strings.ReplaceAll(name[1:len(name)-1], closing+closing, closing)
		expression = regexp.QuoteMeta(name)
	} else {
		expression = strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(name))
		p.Wildcard = p.Wildcard || strings.ContainsAny(name, "*?")
	}
	return namePattern{name, regexp.MustCompile("(?is)^" + strings.ToValidUTF8(expression, "\uFFFD") + "$")}
}

// Matches reports whether the pattern names a table.
func (p Pattern) Matches(schema, table string) bool {
	return p.schema.matcher.MatchString(schema) && p.table.matcher.MatchString(table)
}

// Spells reports whether the pattern is a table's name down to its letter case,
// which tells tables apart in a case-sensitive database.
func (p Pattern) Spells(schema, table string) bool {
	return p.schema.literal == schema && p.table.literal == table
}

func (p Pattern) String() string { return p.text }
