package arrowconv

import "fmt"

// Collation is the five bytes that accompany text on the wire ([MS-TDS] 2.2.5.1.2).
type Collation [5]byte

const codePageUTF8 = 65001

// sortOrders gives the code pages of the SQL_ collations, by ranges of sort id.
var sortOrders = []struct {
	first, last byte
	codePage    int
}{
	{30, 35, 437}, {40, 49, 850}, {50, 54, 1252}, {55, 62, 850}, {71, 75, 1252}, {80, 98, 1250},
	{104, 108, 1251}, {112, 124, 1253}, {128, 130, 1254}, {136, 138, 1255}, {144, 146, 1256},
	{152, 160, 1257}, {183, 186, 1252}, {192, 193, 932}, {194, 195, 949}, {196, 197, 950},
	{198, 199, 936}, {200, 200, 932}, {201, 201, 949}, {202, 202, 950}, {203, 203, 936},
	{204, 206, 874}, {210, 217, 1252},
}

// locales gives the code pages of the Windows collations, by primary language,
// or by whole locale id for languages that are written in several scripts.
var locales = map[int][]uint16{
	874:  {0x1E},
	932:  {0x11},
	936:  {0x0804, 0x1004},
	949:  {0x12},
	950:  {0x0404, 0x0C04, 0x1404, 0x7C04},
	1250: {0x05, 0x0E, 0x15, 0x18, 0x1B, 0x1C, 0x24, 0x42, 0x041A, 0x081A, 0x101A, 0x141A, 0x181A},
	1251: {0x02, 0x19, 0x22, 0x23, 0x28, 0x2F, 0x3F, 0x40, 0x44, 0x6D, 0x85, 0x0C1A, 0x1C1A, 0x201A, 0x082C, 0x0843},
	1252: {
		0x03, 0x06, 0x07, 0x09, 0x0A, 0x0B, 0x0C, 0x0F, 0x10, 0x13, 0x14, 0x16, 0x17, 0x1D, 0x21, 0x2D,
		0x2E, 0x36, 0x37, 0x38, 0x3B, 0x3E, 0x52, 0x56, 0x5F, 0x62, 0x6F, 0x7A, 0x7C, 0x7E, 0x83,
	},
	1253: {0x08},
	1254: {0x1F, 0x042C, 0x0443},
	1255: {0x0D},
	1256: {0x01, 0x20, 0x29, 0x80, 0x8C},
	1257: {0x25, 0x26, 0x27},
	1258: {0x2A},
}

var codePageByLocale = func() map[uint16]int {
	byLocale := map[uint16]int{}
	for codePage, ids := range locales {
		for _, id := range ids {
			byLocale[id] = codePage
		}
	}
	return byLocale
}()

// codePage fails on a collation that it does not know: a guess would garble text silently.
func (c Collation) codePage() (int, error) {
	const utf8Flag, primaryLanguage = 1 << 26, 0x3FF
	if le.Uint32(c[:])&utf8Flag != 0 {
		return codePageUTF8, nil
	}
	for _, r := range sortOrders {
		if r.first <= c[4] && c[4] <= r.last {
			return r.codePage, nil
		}
	}
	locale := le.Uint16(c[:])
	for _, id := range [...]uint16{locale, locale & primaryLanguage} {
		if codePage, ok := codePageByLocale[id]; ok {
			return codePage, nil
		}
	}
	return 0, fmt.Errorf("the code page of collation 0x%X is unknown", c[:])
}
