package sqltype

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/unicode/norm"
)

var singleBytePages = map[int]*charmap.Charmap{
	437: charmap.CodePage437, 850: charmap.CodePage850, 874: charmap.Windows874,
	1250: charmap.Windows1250, 1251: charmap.Windows1251, 1252: charmap.Windows1252,
	1253: charmap.Windows1253, 1254: charmap.Windows1254, 1255: charmap.Windows1255,
	1256: charmap.Windows1256, 1257: charmap.Windows1257, 1258: charmap.Windows1258,
}

var doubleBytePages = map[int]encoding.Encoding{
	932: japanese.ShiftJIS, 936: simplifiedchinese.GBK, 949: korean.EUCKR, 950: traditionalchinese.Big5,
}

func isASCII[T ~string | ~[]byte](s T) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// UTF16 encodes s as an nvarchar value.
func UTF16(s string) Value {
	v := make(Value, 0, 2*len(s))
	for _, r := range s {
		if high, low := utf16.EncodeRune(r); high != utf8.RuneError {
			v = append(v, byte(high), byte(high>>8))
			r = low
		}
		v = append(v, byte(r), byte(r>>8))
	}
	return v
}

// Units returns the UTF-16 code units of a string value.
func Units(v Value, t *Type) []uint16 {
	v = ToUTF16(v, t)
	units := make([]uint16, len(v)/2)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(v[2*i:])
	}
	return units
}

// FromUnits is the inverse of Units.
func FromUnits(units []uint16, t *Type) Value {
	if !t.Kind.IsUnicode() {
		return EncodeString(string(utf16.Decode(units)), t)
	}
	v := make(Value, 2*len(units))
	for i, unit := range units {
		binary.LittleEndian.PutUint16(v[2*i:], unit)
	}
	return v
}

// ToUTF16 re-encodes a string value as nvarchar.
func ToUTF16(v Value, t *Type) Value {
	if t.Kind.IsUnicode() {
		return v
	}
	return UTF16(DecodeString(v, t))
}

// DecodeUTF16 returns the text of an nvarchar value.
func DecodeUTF16(v Value) string { return DecodeString(v, Of(NVarChar)) }

// DecodeString returns the text of a string value. Lone surrogates become U+FFFD.
func DecodeString(v Value, t *Type) string {
	if t.Kind.IsUnicode() {
		return string(utf16.Decode(Units(v, t)))
	}
	if isASCII(v) || t.Collation.CodePage == UTF8 {
		return string(v)
	}
	page, ok := singleBytePages[t.Collation.CodePage]
	if !ok {
		// The decoders substitute U+FFFD and never fail.
		text, _ := doubleBytePages[t.Collation.CodePage].NewDecoder().Bytes(v)
		return string(text)
	}
	runes := make([]rune, len(v))
	for i, b := range v {
		// Windows maps a page's unassigned bytes to the C1 controls.
		if runes[i] = page.DecodeByte(b); runes[i] == utf8.RuneError && b < 0xA0 {
			runes[i] = rune(b)
		}
	}
	return string(runes)
}

// EncodeString encodes s for a string type, whatever its length. A character
// outside the code page loses its accent or becomes '?'.
func EncodeString(s string, t *Type) Value {
	if t.Kind.IsUnicode() {
		return UTF16(s)
	}
	v := make(Value, 0, len(s))
	if isASCII(s) || t.Collation.CodePage == UTF8 {
		return append(v, s...)
	}
	for _, r := range s {
		encoded := encodeRune(r, t.Collation.CodePage)
		if encoded == nil {
			if base := norm.NFD.String(string(r))[0]; base < utf8.RuneSelf {
				encoded = []byte{base}
			} else {
				encoded = bytes.Repeat([]byte{'?'}, utf16.RuneLen(r))
			}
		}
		v = append(v, encoded...)
	}
	return v
}

func encodeRune(r rune, codePage int) []byte {
	page, ok := singleBytePages[codePage]
	if !ok {
		encoded, err := doubleBytePages[codePage].NewEncoder().Bytes([]byte(string(r)))
		if err != nil {
			return nil
		}
		return encoded
	}
	if b, ok := page.EncodeRune(r); ok {
		return []byte{b}
	}
	if r < 0xA0 && page.DecodeByte(byte(r)) == utf8.RuneError {
		return []byte{byte(r)}
	}
	return nil
}

// TrimSpaces drops the trailing spaces of a string value.
func TrimSpaces(v Value, t *Type) Value {
	if t.Kind.IsUnicode() {
		for len(v) >= 2 && v[len(v)-2] == ' ' && v[len(v)-1] == 0 {
			v = v[:len(v)-2]
		}
		return v
	}
	for len(v) > 0 && v[len(v)-1] == ' ' {
		v = v[:len(v)-1]
	}
	return v
}

func recode(v Value, from, to *Type) Value {
	switch {
	case to.Kind.IsUnicode():
		return ToUTF16(v, from)
	case !from.Kind.IsUnicode() && from.Collation.CodePage == to.Collation.CodePage:
		return v
	}
	return EncodeString(DecodeString(v, from), to)
}

// fit truncates or pads a string or binary value to its type's length.
func fit(v Value, t *Type, how Conversion) (Value, error) {
	if t.IsMax() || t.Kind.IsLegacyLOB() {
		return v, nil
	}
	size := t.Size()
	if len(v) > size {
		if how.Assignment && (!t.Kind.IsString() || len(TrimSpaces(v, t)) > size) {
			return nil, Errorf(8152, "String or binary data would be truncated.")
		}
		v = truncate(v, t, size)
	}
	if len(v) == size || t.Kind == t.Kind.Varying() {
		return v, nil
	}
	padded := make(Value, size)
	n := copy(padded, v)
	for step := size / max(t.Length, 1); t.Kind.IsString() && n < size; n += step {
		padded[n] = ' '
	}
	return padded, nil
}

// truncate cuts v to at most size bytes without splitting a multi-byte character.
func truncate(v Value, t *Type, size int) Value {
	if t.Kind != Char && t.Kind != VarChar {
		return v[:size]
	}
	switch page := t.Collation.CodePage; {
	case page == UTF8:
		for size > 0 && !utf8.RuneStart(v[size]) {
			size--
		}
	case doubleBytePages[page] != nil:
		for i := 0; i < size; i++ {
			halfWidthKana := page == 932 && v[i] >= 0xA0 && v[i] < 0xE0
			if v[i] > 0x80 && !halfWidthKana {
				if i++; i == size {
					return v[:size-1]
				}
			}
		}
	}
	return v[:size]
}
