package manifests

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// variable is a reference to the environment, or to a file.
var variable = regexp.MustCompile(`\$\{(env|file):([^{}]*)\}`)

// maxSecretBytes is far above the size of a key file.
const maxSecretBytes = 1 << 20

// text returns a scalar with each reference replaced.
func (d *decoder) text(v value) string {
	return d.expand(v, d.scalar(v), func(s string) string { return s })
}

func (d *decoder) expand(v value, text string, escape func(string) string) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		m := variable.FindStringSubmatch(reference)
		if m[1] == "file" {
			content, err := readAtMost(d.resolveAt(v, m[2]), maxSecretBytes+1)
			if err != nil || len(content) > maxSecretBytes {
				d.unresolved(v, fmt.Sprintf("%s needs the file %s", v.key, m[2]), "make it readable, and no larger than 1 MiB")
			}
			content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content) // What is not text is replaced, and is no error.
			return escape(strings.TrimRight(string(content), "\r\n"))
		}
		content, ok := d.lookUp(m[2])
		if !ok {
			d.unresolved(v, fmt.Sprintf("%s needs the environment variable %s", v.key, m[2]), "set it")
		}
		return escape(content)
	})
}

func (d *decoder) lookUp(name string) (string, bool) {
	if content, ok := d.projected[name]; ok {
		return content, true
	}
	return os.LookupEnv(name)
}

// unresolved is the value's only fault, since what else is wrong with it cannot be known. A conversion needs no values.
func (d *decoder) unresolved(v value, cause, wayOut string) {
	if !d.converting {
		d.fault(v.Node, cause, wayOut)
	}
	d.excused[v.Node] = true
}

func envReference(name string) string { return "${env:" + name + "}" }

// joinScopes puts all the pipelines' projected variables together, as a conversion has them in one
// environment. One that does not mean the same to every pipeline gets a name of its own.
func (d *decoder) joinScopes(manifests []*yaml.Node) {
	d.projected = map[string]string{}
	for i, manifest := range manifests {
		for name, secret := range d.scopes[manifest] {
			own := name
			if slices.ContainsFunc(manifests, func(other *yaml.Node) bool {
				theirs, ok := d.scopes[other][name]
				return !ok || theirs != secret
			}) {
				own = fmt.Sprintf("SQLBERG_%d_%s", i+1, name)
				rewriteScalars(manifest, strings.NewReplacer(envReference(name), envReference(own)).Replace)
			}
			d.projected[own] = secret
		}
	}
}
