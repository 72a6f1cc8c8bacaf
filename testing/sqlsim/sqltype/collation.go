package sqltype

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Collation fixes a code page and an order. There is one instance per name.
//
// The order keeps what clients trip over (case, accents, trailing spaces,
// hyphens, punctuation before digits before letters) but no language's own rules.
type Collation struct {
	Name     string
	CodePage int
	LCID     int
	Wire     [5]byte

	ignoreCase, ignoreAccents, binary bool
	// legacy marks the SQL_ collations, which order varchar and nvarchar differently.
	legacy bool
}

// UTF8 is the code page of the _UTF8 collations.
const UTF8 = 65001

var locales = map[string]struct{ lcid, codePage int }{
	"latin1_general": {0x409, 1252}, "french": {0x40c, 1252}, "modern_spanish": {0xc0a, 1252},
	"finnish_swedish": {0x40b, 1252}, "danish_norwegian": {0x406, 1252},
	"polish": {0x415, 1250}, "czech": {0x405, 1250}, "hungarian": {0x40e, 1250}, "croatian": {0x41a, 1250},
	"cyrillic_general": {0x419, 1251}, "ukrainian": {0x422, 1251}, "greek": {0x408, 1253},
	"turkish": {0x41f, 1254}, "hebrew": {0x40d, 1255}, "arabic": {0x401, 1256},
	"lithuanian": {0x427, 1257}, "latvian": {0x426, 1257}, "estonian": {0x425, 1257},
	"vietnamese": {0x42a, 1258}, "thai": {0x41e, 874}, "japanese": {0x411, 932},
	"chinese_prc": {0x804, 936}, "korean_wansung": {0x412, 949}, "korean": {0x412, 949},
	"chinese_taiwan_stroke": {0x404, 950},
}

// legacyOrders gives the sort ids of the SQL_Latin1_General_ collations.
var legacyOrders = map[string]struct {
	codePage int
	sortIDs  map[string]byte
}{
	"cp1":    {1252, map[string]byte{"cs_as": 51, "ci_as": 52, "ci_ai": 54}},
	"cp437":  {437, map[string]byte{"bin": 30, "bin2": 30, "cs_as": 31, "ci_as": 32, "ci_ai": 34}},
	"cp850":  {850, map[string]byte{"bin": 40, "bin2": 40, "cs_as": 41, "ci_as": 42, "ci_ai": 44}},
	"cp1250": {1250, map[string]byte{"cs_as": 81, "ci_as": 82}},
	"cp1251": {1251, map[string]byte{"cs_as": 105, "ci_as": 106}},
	"cp1253": {1253, map[string]byte{"cs_as": 113, "ci_as": 114}},
	"cp1254": {1254, map[string]byte{"cs_as": 129, "ci_as": 130}},
	"cp1255": {1255, map[string]byte{"cs_as": 137, "ci_as": 138}},
	"cp1256": {1256, map[string]byte{"cs_as": 145, "ci_as": 146}},
	"cp1257": {1257, map[string]byte{"cs_as": 153, "ci_as": 154}},
}

var (
	collationName = regexp.MustCompile(`^(.+?)(?:_(90|100|140))?_(bin2?|c[is]_a[is])(_ks)?(_ws)?(_sc)?(_utf8)?$`)
	collations    sync.Map // by lower-case name

	// DefaultCollation is the server's collation.
	DefaultCollation, _ = CollationNamed("SQL_Latin1_General_CP1_CI_AS")
)

// CollationNamed finds a collation, whatever the case of its name.
func CollationNamed(name string) (*Collation, bool) {
	name = strings.ToLower(name)
	found, ok := collations.Load(name)
	if !ok {
		c := parseCollation(name)
		if c == nil {
			return nil, false
		}
		found, _ = collations.LoadOrStore(name, c)
	}
	return found.(*Collation), true
}

func parseCollation(name string) *Collation {
	m := collationName.FindStringSubmatch(name)
	if m == nil {
		return nil
	}
	locale, version, style, isUTF8 := m[1], m[2], m[3], m[7] != ""
	c := &Collation{
		Name:          spellCollation(name),
		binary:        strings.HasPrefix(style, "bin"),
		ignoreCase:    strings.HasPrefix(style, "ci"),
		ignoreAccents: strings.HasSuffix(style, "ai"),
	}
	if page, ok := strings.CutPrefix(locale, "sql_latin1_general_"); ok {
		order := legacyOrders[page]
		c.legacy, c.LCID, c.CodePage, c.Wire[4] = true, 0x409, order.codePage, order.sortIDs[style]
		if c.Wire[4] == 0 || isUTF8 {
			return nil
		}
	} else if l, ok := locales[locale]; ok {
		c.LCID, c.CodePage = l.lcid, l.codePage
	} else {
		return nil
	}
	if isUTF8 {
		c.CodePage = UTF8
	}
	info := uint32(c.LCID) | map[string]uint32{"90": 1, "100": 2, "140": 3}[version]<<28
	ignoreKana, ignoreWidth := !c.binary && m[4] == "", !c.binary && m[5] == ""
	for bit, set := range []bool{c.ignoreCase, c.ignoreAccents, ignoreKana, ignoreWidth, style == "bin", style == "bin2", isUTF8} {
		if set {
			info |= 1 << (20 + bit)
		}
	}
	binary.LittleEndian.PutUint32(c.Wire[:], info)
	return c
}

func spellCollation(lower string) string {
	words := strings.Split(lower, "_")
	for i, word := range words {
		if len(word) <= 3 || word == "bin2" || word == "utf8" || strings.HasPrefix(word, "cp") {
			words[i] = strings.ToUpper(word)
		} else {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "_")
}

// CollationOnWire finds a collation in use by its wire form, or returns the default.
func CollationOnWire(wire []byte) *Collation {
	found := DefaultCollation
	collations.Range(func(_, c any) bool {
		if c := c.(*Collation); bytes.Equal(c.Wire[:], wire) {
			found = c
			return false
		}
		return true
	})
	return found
}

// OrdersUnicodeAlike reports whether varchar and nvarchar sort the same way, so
// that an index on one can be searched with the other.
func (c *Collation) OrdersUnicodeAlike() bool { return !c.legacy && !c.binary }

// Fold maps characters that the collation holds equal to one of them.
func (c *Collation) Fold(r rune) rune {
	if c.ignoreAccents && r >= utf8.RuneSelf {
		r, _ = utf8.DecodeRuneInString(norm.NFD.String(string(r)))
	}
	if c.ignoreCase {
		r = unicode.ToLower(r)
	}
	return r
}

// asciiWeights ranks control characters, then punctuation, digits and letters.
var asciiWeights = func() (weights [utf8.RuneSelf]byte) {
	next := byte(1)
	for _, inClass := range []func(rune) bool{
		func(r rune) bool { return !unicode.IsDigit(r) && !unicode.IsLetter(r) }, unicode.IsDigit, unicode.IsLower,
	} {
		for r := range rune(utf8.RuneSelf) {
			if inClass(r) {
				weights[r], weights[unicode.ToUpper(r)] = next, next
				next++
			}
		}
	}
	return weights
}()

// appendStringKey appends base letters, then accents, then case, so that each
// level only breaks the ties of the one before.
func appendStringKey(key []byte, v Value, t *Type) []byte {
	c, wide := t.Collation, t.Kind.IsUnicode()
	v = TrimSpaces(v, t)
	if c.binary {
		if wide {
			v = bytes.Clone(v)
			for i := 0; i+1 < len(v); i += 2 {
				v[i], v[i+1] = v[i+1], v[i]
			}
		}
		return appendEscaped(key, v)
	}
	var runeSpace [64]rune
	var accentSpace, caseSpace [64]byte
	accents, cases := accentSpace[:0], caseSpace[:0]
	wordSort := wide || !c.legacy
	for _, r := range appendDecomposed(runeSpace[:0], v, t) {
		isAccent := r >= 0x300 && r < 0x370
		if isAccent || wordSort && (r == '-' || r == '\'') {
			if !isAccent || !c.ignoreAccents {
				position := ^uint16(len(cases))
				accents = append(accents, 1, byte(position>>8), byte(position), byte(r>>8), byte(r))
			}
			continue
		}
		lower := unicode.ToLower(r)
		if lower < utf8.RuneSelf {
			key = append(key, asciiWeights[lower])
		} else {
			key = append(key, 0xE0|byte(lower>>16), byte(lower>>8), byte(lower))
		}
		// Windows collations put lower case first, the legacy ones upper case.
		if (lower == r) == wordSort {
			cases = append(cases, 1)
		} else {
			cases = append(cases, 2)
		}
	}
	key = append(append(append(key, 0), accents...), 0)
	if !c.ignoreCase {
		key = append(key, cases...)
	}
	return key
}

// appendDecomposed appends v's characters with their accents split off. Lone
// surrogates stay distinct.
func appendDecomposed(runes []rune, v Value, t *Type) []rune {
	if !t.Kind.IsUnicode() && isASCII(v) {
		for _, b := range v {
			runes = append(runes, rune(b))
		}
		return runes
	}
	v = ToUTF16(v, t)
	for i := 0; i+1 < len(v); i += 2 {
		r := rune(binary.LittleEndian.Uint16(v[i:]))
		if r < 0xC0 || utf16.IsSurrogate(r) {
			runes = append(runes, r)
		} else {
			runes = append(runes, []rune(norm.NFD.String(string(r)))...)
		}
	}
	return runes
}
