package manifests

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// name is text that cannot be empty.
func (d *decoder) name(v value) string {
	faults := len(d.faults)
	text := d.text(v)
	if text == "" && len(d.faults) == faults {
		d.fault(v.Node, v.key+" is empty", "give it a value")
	}
	return text
}

func (d *decoder) scalar(v value) string {
	n := d.visit(v.Node)
	switch {
	case n == nil:
	case n.Kind != yaml.ScalarNode:
		d.fault(v.Node, v.key+" is not a single value", "put quotes around a value that starts with [ or {")
	case !strings.HasPrefix(n.Tag, "!!"):
		d.fault(v.Node, "the value of "+v.key+" starts with !", "put quotes around it")
	default:
		return n.Value
	}
	return ""
}

func (d *decoder) count(v value) int64 {
	text := d.text(v)
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil || n < 1 {
		d.fault(v.Node, fmt.Sprintf("%s is %q", v.key, text), "give a whole number above 0")
	}
	return n
}

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d`)

func (d *decoder) duration(v value) time.Duration {
	text := d.text(v)
	// Go has no unit for days, but adds up a unit that is repeated.
	inHours := leadingDays.ReplaceAllString(strings.ToLower(strings.ReplaceAll(text, " ", "")), strings.Repeat("${1}h", 24))
	length, err := time.ParseDuration(inHours)
	if err != nil || length <= 0 {
		d.fault(v.Node, fmt.Sprintf("%s is %q", v.key, text), "give a length of time such as 90s, 10m, 1h30m or 7d")
	}
	return length
}

func (d *decoder) instant(v value) time.Time {
	text := d.text(v)
	instant, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	if err != nil {
		d.fault(v.Node, fmt.Sprintf("%s is %q", v.key, text), "give an instant with its offset, such as 2026-06-01T00:00:00Z")
	}
	return instant.UTC()
}

// choice returns, in lower case, a value that must be one of valid.
func (d *decoder) choice(v value, valid ...string) string {
	text := d.text(v)
	if !slices.Contains(valid, strings.ToLower(text)) {
		d.fault(v.Node, fmt.Sprintf("%s: %s is not supported", v.key, text), fmt.Sprintf("use %s: %s", v.key, strings.Join(valid, " or ")))
	}
	return strings.ToLower(text)
}

func (d *decoder) flag(v value) bool {
	if meant, ok := map[string]bool{"yes": true, "on": true, "no": false, "off": false}[strings.ToLower(d.text(v))]; ok {
		return meant
	}
	return d.choice(v, "true", "false") == "true"
}

// only is the field of a key that has a single valid value.
func (d *decoder) only(valid string) func(value) { return func(v value) { d.choice(v, valid) } }

// Size is a number of bytes.
type Size int64

var sizeForm = regexp.MustCompile(`(?i)^(\d{1,15}) ?(?:([kmg])i?)?b?$`)

func (d *decoder) size(v value) Size {
	text := d.text(v)
	if m := sizeForm.FindStringSubmatch(strings.ReplaceAll(text, "_", "")); m != nil {
		shift := map[string]int{"k": 10, "m": 20, "g": 30}[strings.ToLower(m[2])]
		if n, _ := strconv.ParseInt(m[1], 10, 64); 0 < n && n < 1<<(62-shift) { // The form has only digits.
			return Size(n << shift)
		}
	}
	d.fault(v.Node, fmt.Sprintf("%s is %q", v.key, text), "give a size such as 512KB, 64MB or 1GB")
	return 0
}
