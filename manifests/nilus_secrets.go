package manifests

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// resource finds a DataOS resource among the documents. A name may start with its tenant and a colon.
func (d *decoder) resource(name string, kinds ...string) (value, bool) {
	name = name[strings.LastIndex(name, ":")+1:]
	for _, document := range d.documents {
		top := value{"the resource", document}
		if kind := d.kindOf(document); slices.Contains(kinds, kind) && strings.EqualFold(d.valueOf(top, "name").Value, name) {
			own := d.copyOf(document)
			rewriteScalars(own, referToDataOSVariables)
			return value{kind + " " + name, own}, true
		}
	}
	return value{}, false
}

// secret returns a secret resource's values, each under its own key.
func (d *decoder) secret(name string) (values []value, found bool) {
	resource, found := d.resource(name, "secret", "instance-secret")
	if found {
		known := d.envelope()
		for _, key := range []string{"secret", "instance_secret", "spec"} {
			known[key] = func(v value) { values = d.secretValues(v) }
		}
		d.mapping(resource, known)
	}
	return values, found
}

func (d *decoder) secretValues(v value) (values []value) {
	d.mapping(v, fields{
		"type": func(value) {}, "acl": func(value) {},
		"data": func(v value) {
			for _, entry := range d.entries(v, 0) {
				values = append(values, value{entry[0].Value, entry[1]})
			}
		},
		"files": func(v value) {
			for _, entry := range d.entries(v, 0) {
				file := value{entry[0].Value, entry[1]}
				values = append(values, value{file.key, d.scalarAt(file, "${file:"+d.absolute(file, d.scalar(file))+"}")})
			}
		},
	})
	return values
}

// secretsFor returns the values of the one of a depot's secrets that fits best: for a writer one that may write, and for a reader one that may not.
func (d *decoder) secretsFor(lists []value, writes bool) (best []value) {
	bestFit, missing := -1, value{}
	for _, list := range lists {
		for _, item := range d.list(list) {
			text := func(key string) string {
				if n := d.valueOf(item, key); n != item.Node {
					return d.text(value{key, n})
				}
				return ""
			}
			name := text("id") + text("name")
			fit := 0
			if writes == (text("purpose") == "rw" || text("acl") == "rw" || strings.HasSuffix(name, "-rw")) {
				fit = 1
			}
			if fit <= bestFit {
				continue
			}
			if name == "" {
				best, bestFit = d.secretValues(item), fit
			} else if values, found := d.secret(name); found {
				best, bestFit = values, fit
			} else {
				missing = value{name, item.Node}
			}
		}
	}
	if bestFit < 0 && missing.Node != nil {
		d.fault(missing.Node, fmt.Sprintf("no secret is named %q", missing.key), "add its resource to the file, or name its file with --with")
	}
	return best
}

// define gives a variable a plain value.
func (n *nilus) define(v value) {
	switch n.literals[v.key] = n.scalar(v); {
	case v.key == "SCHEMA_NAMING" && strings.EqualFold(n.scalar(v), "direct"):
		n.defaults.remove("naming")
	case v.key == "SCHEMA_NAMING":
		n.choice(v, "direct", "snake_case")
	default:
		n.unread = append(n.unread, v)
	}
}

// optionVariable matches the variables from which Nilus takes an option that decides what its tables hold.
var optionVariable = regexp.MustCompile(`^(NILUS_|INGESTR_)?(MASK|TYPE_HINTS|COLUMNS|SQL_EXCLUDE_COLUMNS|PRIMARY_KEY|INCREMENTAL_STRATEGY|` +
	`INTERVAL_START|INTERVAL_END|SQL_LIMIT|YIELD_LIMIT|FULL_REFRESH|PARTITION_BY)$`)

func (n *nilus) reportUnread() {
	for _, v := range n.unread {
		if optionVariable.MatchString(v.key) {
			n.fault(v.Node, "the variable "+v.key+" sets an option", "give it under the source's or the sink's options instead")
		} else {
			n.noteUnused(v, "no address or option that is read refers to this variable")
		}
	}
}

// project gives a variable a secret value, which stays a reference.
func (n *nilus) project(name string, secret value) {
	if text := n.scalar(secret); variable.MatchString(text) {
		n.literals[name] = text
	} else {
		n.projected[name] = text
	}
}

// exposeSecrets makes a variable of each of some secrets' keys. A secret that is not at hand is left to the environment.
func (n *nilus) exposeSecrets(v value) {
	for _, item := range n.list(v) {
		n.mapping(item, n.ignore(fields{
			"name": func(v value) {
				values, _ := n.secret(n.text(v))
				for _, secret := range values {
					n.project(secret.key, secret)
				}
			},
			"allkeys": func(value) {}, "keys": func(value) {}, "consumptiontype": func(value) {},
		}, forPlatform, "workspace"))
	}
}

var secretTemplate = regexp.MustCompile(`^\s*\{\{\s*secrets\[['"]([^'"]+)['"]\](?:\.(\w+)|\[['"]([^'"]+)['"]\])\s*(?:\|\s*base64_decode\s*)?\}\}\s*$`)

func (n *nilus) use(v value) {
	var secrets, variables []value
	n.mapping(v, n.ignore(fields{"projection": func(v value) {
		n.mapping(v, fields{
			"secrets":     func(v value) { secrets = n.list(v) },
			"projections": func(v value) { n.mapping(v, fields{"envvars": func(v value) { variables = n.list(v) }}) },
		})
	}}, forPlatform, "volumes"))

	byAlias := map[string][]value{}
	for _, item := range secrets {
		var id, alias string
		n.mapping(item, fields{"id": func(v value) { id = n.text(v) }, "contextalias": func(v value) { alias = n.text(v) }})
		byAlias[alias], _ = n.secret(id)
	}
	for _, item := range variables {
		var (
			name     string
			template = value{"template", &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str"}}
		)
		n.require(item, n.mapping(item, fields{"key": func(v value) { name = n.text(v) }, "template": func(v value) { template = v }}), "key", "template")
		m := secretTemplate.FindStringSubmatch(n.scalar(template))
		switch {
		case m != nil:
			for _, secret := range byAlias[m[1]] {
				if secret.key == m[2]+m[3] {
					n.project(name, secret)
				}
			}
		case strings.Contains(n.scalar(template), "{{"):
			n.noteUnused(value{name, template.Node}, "sqlberg cannot evaluate this template, and takes the variable from the environment")
		default:
			n.define(value{name, template.Node})
		}
	}
}

// withVariables replaces each {NAME} by its plain value, or by a reference. In an address, a login's plain values are escaped.
func (n *nilus) withVariables(text string, isAddress bool) string {
	fill := func(text string, escape func(string) string) string {
		return replaceBraces(text, func(name string) string {
			if literal, ok := n.literals[name]; ok {
				n.unread = slices.DeleteFunc(n.unread, func(v value) bool { return v.key == name })
				return mapLiterals(literal, escape)
			}
			return envReference(name)
		})
	}
	same := func(s string) string { return s }
	if !isAddress {
		return fill(text, same)
	}
	scheme, login, rest := splitLogin(braces.ReplaceAllString(text, "$${$1}"))
	return fill(scheme, same) + fill(login, escapeLogin) + fill(rest, same)
}
