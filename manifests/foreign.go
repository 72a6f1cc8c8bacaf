package manifests

import (
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sqlberg/sqlberg/dsn"
)

// This file holds what the translations of other dialects share.

// rewriteScalars changes every key and value of a document.
func rewriteScalars(n *yaml.Node, rewrite func(string) string) {
	if n.Kind == yaml.ScalarNode {
		n.Value = rewrite(n.Value)
	}
	for _, child := range n.Content {
		rewriteScalars(child, rewrite)
	}
}

// mapLiterals changes the parts of a text that are not references.
func mapLiterals(text string, change func(string) string) string {
	literals, references := variable.Split(text, -1), variable.FindAllString(text, -1)
	var changed strings.Builder
	for i, literal := range literals {
		if changed.WriteString(change(literal)); i < len(references) {
			changed.WriteString(references[i])
		}
	}
	return changed.String()
}

var braces = regexp.MustCompile(`\$?\{(\w+)\}`)

// replaceBraces replaces each {NAME} and ${NAME}.
func replaceBraces(text string, replace func(name string) string) string {
	return braces.ReplaceAllStringFunc(text, func(match string) string { return replace(braces.FindStringSubmatch(match)[1]) })
}

// commaList returns the items of a list, or of a text with commas, trimmed. A comma within brackets of any kind, or after a backslash, is part of its item.
func (d *decoder) commaList(v value) (items []value) {
	spellNulls(v.Node)
	for _, entry := range d.list(v) {
		text, depth, start := d.scalar(entry)+",", 0, 0
		for i := 0; i < len(text); i++ {
			switch c := text[i]; {
			case c == '\\' && i+2 < len(text):
				i++
			case strings.IndexByte("([{", c) >= 0:
				depth++
			case strings.IndexByte(")]}", c) >= 0:
				depth--
			case c == ',' && (depth <= 0 || i+1 == len(text)):
				if item := strings.TrimSpace(text[start:i]); item != "" {
					items = append(items, value{v.key, d.scalarAt(entry, item)})
				}
				start = i + 1
			}
		}
	}
	return items
}

var inBrackets = regexp.MustCompile(`^(\[.+\]|".+")$`)

// bracketed takes a name out of its brackets or quotes, if it has any.
func bracketed(name string) string {
	if inBrackets.MatchString(name) {
		return unquote(name)
	}
	return name
}

// absolute makes a path independent of the file that it stands in, which a converted manifest is not.
func (d *decoder) absolute(at value, path string) string {
	if variable.MatchString(path) || isKeyText(path) {
		return path
	}
	absolute, _ := filepath.Abs(d.resolveAt(at, path))
	return absolute
}

// pathFrom returns the value of a native key or option, as an absolute path if it is one.
func (d *decoder) pathFrom(v value, native string) string {
	if dsn.IsPath(native) || native == "private_key" || native == "known_hosts" {
		return d.absolute(v, d.scalar(v))
	}
	return d.scalar(v)
}

func (d *decoder) texts(v value) (texts []string) {
	for _, item := range d.list(v) {
		texts = append(texts, d.text(item))
	}
	return texts
}

// vouchFor takes a key that the file's author has declared, as a list or with commas.
func (d *decoder) vouchFor(v value, table draft) {
	table.remove("key")
	for _, item := range d.commaList(v) {
		table.add("key", item, item.Value)
		table.set("key_is_unique", v, "true")
	}
}
