package manifests

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/sqlberg/sqlberg/problem"
)

const (
	// maxNodes bounds the work that aliases can multiply.
	maxNodes = 1_000_000
	// maxMergeDepth bounds how deeply << may refer to other mappings.
	maxMergeDepth = 16
	// maxFaults is how many are reported.
	maxFaults = 50
	// maxListedKeys is how many valid keys a fault names.
	maxListedKeys = 12
)

// decoder walks YAML nodes and gathers their faults.
type decoder struct {
	Request
	// documents are those of all the files, among which a pipeline's connections and secrets are looked for.
	documents []*yaml.Node
	// files holds the file of each node, and keyLines the line of each value's key.
	files    map[*yaml.Node]string
	keyLines map[*yaml.Node]int
	// projected holds the secrets that the files give to variables: during a translation, only those of its pipeline.
	projected map[string]string
	// scopes holds what was projected for each translated manifest.
	scopes map[*yaml.Node]map[string]string
	// converting means that references need not resolve.
	converting bool

	// translationFailed keeps quiet about missing keys.
	translationFailed bool

	faults []error
	// excused holds the values whose further faults are not reported.
	excused map[*yaml.Node]bool
	unused  []string
}

func newDecoder(r Request) *decoder {
	return &decoder{
		Request: r, files: map[*yaml.Node]string{}, keyLines: map[*yaml.Node]int{}, excused: map[*yaml.Node]bool{}, scopes: map[*yaml.Node]map[string]string{},
	}
}

func (d *decoder) fileOf(n *yaml.Node) string { return cmp.Or(d.files[n], d.File) }
func (d *decoder) lineOf(n *yaml.Node) int    { return cmp.Or(d.keyLines[n], n.Line) }
func (d *decoder) needsSource() bool          { return d.Source == "" && !d.SinkOnly }

func (d *decoder) fault(at *yaml.Node, cause, wayOut string) {
	fault := problem.Usage.Because("%s:%d: %s", d.fileOf(at), at.Line, cause).Fix("%s", wayOut)
	// An alias shows the same node again.
	if !d.excused[at] && len(d.faults) < maxFaults && !slices.ContainsFunc(d.faults, func(e error) bool { return e.Error() == fault.Error() }) {
		d.faults = append(d.faults, fault)
	}
}

// value is a node and the key under which it stands.
type value struct {
	key string
	*yaml.Node
}

// visit follows an alias, and returns nil for a null.
func (d *decoder) visit(n *yaml.Node) *yaml.Node {
	if n = followAlias(n); n.Tag == "!!null" {
		return nil
	}
	return n
}

func followAlias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// spellNulls makes the word null, as a key, value or item of n, the text that it is. YAML
// would read it as nothing, and a column that is to be masked or left out would then be copied.
func spellNulls(n *yaml.Node) {
	for _, child := range followAlias(n).Content {
		if child = followAlias(child); child.Tag == "!!null" && strings.EqualFold(child.Value, "null") {
			child.Tag = "!!str"
		}
	}
}

// isCutOpen reports whether YAML ended an unquoted value, within [] or {}, at a comma between its parentheses.
func isCutOpen(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Style == 0 && strings.Count(n.Value, "(") > strings.Count(n.Value, ")")
}

// entries returns a mapping's keys and values, those merged with << first.
func (d *decoder) entries(v value, depth int) (entries [][2]*yaml.Node) {
	n := d.visit(v.Node)
	if n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode || depth > maxMergeDepth {
		d.fault(v.Node, v.key+" is not a mapping", "give it lines of the form key: value, indented below it")
		return nil
	}
	var own [][2]*yaml.Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		switch key := pair[0]; {
		case d.visit(key) == nil:
		case key.Tag == "!!merge":
			for _, merged := range slices.Backward(d.list(value{v.key, pair[1]})) {
				entries = append(entries, d.entries(merged, depth+1)...)
			}
		case seen[strings.ToLower(key.Value)]:
			d.fault(key, fmt.Sprintf("%s appears twice in %s", quoteKey(key.Value), v.key), "keep one of them")
		default:
			seen[strings.ToLower(key.Value)], own = true, append(own, [2]*yaml.Node(pair))
		}
	}
	return append(entries, own...)
}

// fields says what to do with each key that a mapping may have.
type fields map[string]func(value)

// mapping calls the field for each key, whatever its letter case and with - for _, and returns the keys that have a value.
func (d *decoder) mapping(v value, known fields) map[string]bool {
	return d.mappingBy(v, known, func(key string) string { return strings.ReplaceAll(strings.ToLower(key), "-", "_") })
}

// mappingBy is mapping with another way to spell a key as known has it.
func (d *decoder) mappingBy(v value, known fields, spell func(string) string) map[string]bool {
	last := map[string]*yaml.Node{}
	entries := d.entries(v, 0)
	for _, entry := range entries {
		last[spell(entry[0].Value)], d.keyLines[entry[1]] = entry[1], entry[0].Line
	}
	given := map[string]bool{}
	for _, entry := range entries {
		key := spell(entry[0].Value)
		switch read, ok := known[key]; {
		case !ok:
			meant, wayOut := suggest(key, known)
			d.fault(entry[0], fmt.Sprintf("unknown key %s in %s", quoteKey(entry[0].Value), v.key), wayOut)
			given[meant] = true // One slip is one fault.
		case last[key] == entry[1] && d.visit(entry[1]) != nil:
			given[key] = true
			read(value{entry[0].Value, entry[1]})
		case last[key] != entry[1] && isTwin(entries, entry, spell):
			d.fault(entry[0], fmt.Sprintf("%s appears twice in %s, in two spellings", quoteKey(entry[0].Value), v.key), "keep one of them")
		}
	}
	return given
}

// isTwin reports whether another key differs from this one by more than letter case, and yet means the same.
func isTwin(entries [][2]*yaml.Node, entry [2]*yaml.Node, spell func(string) string) bool {
	return slices.ContainsFunc(entries, func(other [2]*yaml.Node) bool {
		return !strings.EqualFold(other[0].Value, entry[0].Value) && spell(other[0].Value) == spell(entry[0].Value)
	})
}

var plainKey = regexp.MustCompile(`^[\w. -]{0,60}`)

// quoteKey stops at the first odd character, because a missing space turns a key and its secret value into one key.
func quoteKey(key string) string {
	plain := plainKey.FindString(key)
	if plain != key {
		plain += "..."
	}
	return strconv.Quote(plain)
}

func suggest(key string, known fields) (meant, wayOut string) {
	keys := slices.Sorted(maps.Keys(known))
	key = plainKey.FindString(key)
	nearest := slices.MinFunc(keys, func(a, b string) int {
		return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
	})
	if levenshtein.ComputeDistance(key, nearest) <= 1+len(key)/4 {
		return nearest, fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(keys) > maxListedKeys {
		return "", fmt.Sprintf("remove it; the nearest valid key is %q", nearest)
	}
	return "", "remove it, or use one of: " + strings.Join(keys, ", ")
}

func (d *decoder) require(v value, given map[string]bool, keys ...string) {
	for _, key := range keys {
		if !given[key] && !d.translationFailed {
			d.fault(v.Node, fmt.Sprintf("%s has no %s", v.key, key), "add it")
		}
	}
}

// list takes a single value for a list of one.
func (d *decoder) list(v value) (items []value) {
	n := d.visit(v.Node)
	switch {
	case n == nil:
	case n.Kind != yaml.SequenceNode:
		items = append(items, v)
	default:
		for _, item := range n.Content {
			if item = d.visit(item); item != nil {
				items = append(items, value{v.key, item})
			}
		}
	}
	return items
}

// valueOf returns the value that counts for a mapping's key, even if it is null, or else the mapping itself.
func (d *decoder) valueOf(v value, key string) *yaml.Node {
	if followAlias(v.Node).Kind != yaml.MappingNode {
		return v.Node
	}
	for _, entry := range slices.Backward(d.entries(v, 0)) {
		if strings.EqualFold(entry[0].Value, key) {
			return entry[1]
		}
	}
	return v.Node
}
