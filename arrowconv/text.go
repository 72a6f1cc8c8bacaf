package arrowconv

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sqlberg/sqlberg/reuse"
)

// appendFunc appends the lake's form of one wire value to dst.
type appendFunc func(dst, value []byte) ([]byte, error)

func appendBytes(dst, b []byte) ([]byte, error) { return append(dst, b...), nil }

// transcoder turns the server's text into valid UTF-8.
type transcoder struct {
	page     *codePage
	distinct bool
}

func textAppender(w Wire, distinct bool) (appendFunc, error) {
	t := transcoder{distinct: distinct}
	if w.isUTF16() {
		return t.appendUTF16, nil
	}
	number, err := w.Collation.codePage()
	switch {
	case err != nil:
		return nil, err
	case number == codePageUTF8:
		return t.appendUTF8, nil
	}
	t.page = codePages[number]()
	return t.appendCodePage, nil
}

// appendUnmappable stands in for a code with no Unicode form. Where values must
// stay distinct, the code itself follows in hexadecimal.
func (t transcoder) appendUnmappable(dst []byte, code uint16) []byte {
	dst = utf8.AppendRune(dst, utf8.RuneError)
	if t.distinct {
		return fmt.Appendf(dst, "%04X", code)
	}
	return dst
}

// looksEscaped reports whether text of the given unit size opens with four hexadecimal digits.
// A real U+FFFD before them would pass for an unmappable code, so it is written as one.
func looksEscaped(text []byte, unit int) bool {
	for i := 0; i < 4*unit; i += unit {
		if i+unit > len(text) || !strings.ContainsRune("0123456789ABCDEF", rune(text[i])) || unit == 2 && text[i+1] != 0 {
			return false
		}
	}
	return true
}

func (t transcoder) appendCodePage(dst, b []byte) ([]byte, error) {
	if isASCII(b) {
		return append(dst, b...), nil
	}
	for i := 0; i < len(b); i++ {
		if encoded := t.page.encoded[b[i]]; encoded != 0 {
			dst = le.AppendUint32(dst, encoded)[:len(dst)+int(encoded>>24)]
			continue
		}
		code, r := uint16(b[i]), t.page.single[b[i]]
		if trails := t.page.double[b[i]]; trails != nil && i+1 < len(b) {
			i++
			code, r = code<<8|uint16(b[i]), trails[b[i]]
		}
		if r == utf8.RuneError || t.distinct && t.page.aliases[code] {
			dst = t.appendUnmappable(dst, code)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst, nil
}

func (t transcoder) appendUTF8(dst, b []byte) ([]byte, error) {
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		if r == utf8.RuneError && size == 1 {
			dst = t.appendUnmappable(dst, uint16(b[0]))
		} else if r == utf8.RuneError && looksEscaped(b[size:], 1) {
			dst = t.appendUnmappable(dst, utf8.RuneError)
		} else {
			dst = append(dst, b[:size]...)
		}
		b = b[size:]
	}
	return dst, nil
}

var errOddUTF16 = errors.New("UTF-16 text has an odd number of bytes")

func (t transcoder) appendUTF16(dst, b []byte) ([]byte, error) {
	if len(b)%2 != 0 {
		return dst, errOddUTF16
	}
	for len(b) > 0 {
		var done int
		if dst, done = appendPlainUTF16(dst, b); done == len(b) {
			break
		}
		r := rune(le.Uint16(b[done:]))
		b = b[done+2:]
		pair := utf8.RuneError
		if len(b) > 0 {
			pair = utf16.DecodeRune(r, rune(le.Uint16(b)))
		}
		switch {
		case pair != utf8.RuneError:
			dst, b = utf8.AppendRune(dst, pair), b[2:]
		case r == utf8.RuneError && !looksEscaped(b, 2):
			dst = utf8.AppendRune(dst, r)
		default:
			dst = t.appendUnmappable(dst, uint16(r))
		}
	}
	return dst, nil
}

// appendPlainUTF16 converts up to the first surrogate or U+FFFD, and returns how many bytes of b that was.
func appendPlainUTF16(dst, b []byte) (_ []byte, done int) {
	n := len(dst)
	dst = reuse.Reserve(dst, len(b)/2*3+8)
	dst = dst[:cap(dst)]
	for done < len(b) {
		if done+8 <= len(b) {
			if four := le.Uint64(b[done:]); four&0xFF80FF80FF80FF80 == 0 {
				four |= four >> 8
				le.PutUint32(dst[n:], uint32(four&0xFFFF|four>>16&0xFFFF0000))
				n, done = n+4, done+8
				continue
			}
		}
		for end := min(done+8, len(b)); done < end; done += 2 {
			unit := uint32(le.Uint16(b[done:]))
			if unit-0xD800 < 0x800 || unit == utf8.RuneError {
				return dst[:n], done
			}
			// These compile without branches, which mixed scripts would defeat.
			code, two, size := 0x8080E0|unit>>12|unit<<2&0x3F00|unit<<16&0x3F0000, 0x80C0|unit>>6|unit<<8&0x3F00, 3
			if unit < 0x800 {
				code, size = two, 2
			}
			if unit < 0x80 {
				code, size = unit, 1
			}
			le.PutUint32(dst[n:], code)
			n += size
		}
	}
	return dst[:n], done
}

func isASCII(b []byte) bool {
	var seen uint64
	if len(b) < 8 {
		for _, c := range b {
			seen |= uint64(c)
		}
	} else {
		seen = le.Uint64(b[len(b)-8:])
		for ; len(b) > 8; b = b[8:] {
			seen |= le.Uint64(b)
		}
	}
	return seen&0x8080808080808080 == 0
}

// KnowsCodePage reports whether AppendUTF16 takes it.
func KnowsCodePage(number int) bool { return number == codePageUTF8 || codePages[number] != nil }

// AppendUTF16 appends text of a known code page as UTF-16, and fails unless the server would turn that back into the same bytes.
func AppendUTF16(dst, text []byte, codePage int) ([]byte, error) {
	exact := utf8.Valid(text)
	if codePage != codePageUTF8 {
		text, _ = transcoder{codePages[codePage](), true}.appendCodePage(nil, text) // It never fails.
		exact = !bytes.ContainsRune(text, utf8.RuneError)
	}
	if !exact {
		return dst, fmt.Errorf("it has bytes that are not text in code page %d", codePage)
	}
	for _, unit := range utf16.Encode(bytes.Runes(text)) {
		dst = le.AppendUint16(dst, unit)
	}
	return dst, nil
}
