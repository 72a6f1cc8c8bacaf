package rowtap

import (
	"errors"
	"fmt"

	ac "github.com/sqlberg/sqlberg/arrowconv"
)

// maxColumns is the most that a SELECT can return.
const maxColumns = 4096

// parseMetadata reads the COLMETADATA token that opens b. Its length n is 0 if
// b holds only a part of it.
func parseMetadata(b []byte) (wire []ac.Wire, framings []framing, n int, err error) {
	c := cursor{b: b, at: 1}
	count := c.number(2)
	if !c.short && (count == 0 || count > maxColumns) {
		return nil, nil, 0, errors.New("the server sent a result without usable metadata")
	}
	for range count {
		c.skip(4 + 2) // user type, flags
		w, f, known := parseTypeInfo(&c)
		c.skipName(1)
		if c.short {
			break
		}
		if !known {
			return nil, nil, 0, fmt.Errorf("the server sent the unknown type 0x%02X", w.ID)
		}
		wire, framings = append(wire, w), append(framings, f)
	}
	if c.short {
		return nil, nil, 0, nil
	}
	return wire, framings, c.at, nil
}

// parseTypeInfo reads TYPE_INFO ([MS-TDS] 2.2.5.6), and the table name that follows it for the old LOB types.
func parseTypeInfo(c *cursor) (w ac.Wire, f framing, known bool) {
	w.ID = byte(c.number(1))
	switch w.ID {
	case ac.WireDate:
		w.Size, f = ac.ImpliedSize(w.ID, 0), byteLength
	case ac.WireTime, ac.WireDatetime2, ac.WireDatetimeOffset:
		w.Scale = c.number(1)
		w.Size, f = ac.ImpliedSize(w.ID, w.Scale), byteLength
	case ac.WireGUID, ac.WireIntN, ac.WireBitN, ac.WireFloatN, ac.WireMoneyN, ac.WireDatetimeN:
		w.Size, f = c.number(1), byteLength
	case ac.WireDecimal, ac.WireNumeric:
		w.Size, f = c.number(1), byteLength
		w.Precision, w.Scale = c.number(1), c.number(1)
	case ac.WireBinary, ac.WireVarBinary, ac.WireChar, ac.WireVarChar, ac.WireNChar, ac.WireNVarChar:
		if f = shortLength; c.number(2) == 0xFFFF {
			f = chunked
		}
		if w.ID != ac.WireBinary && w.ID != ac.WireVarBinary {
			copy(w.Collation[:], c.skip(len(w.Collation)))
		}
	case ac.WireImage, ac.WireText, ac.WireNText:
		c.skip(4)
		if f = textPointer; w.ID != ac.WireImage {
			copy(w.Collation[:], c.skip(len(w.Collation)))
		}
		for range c.number(1) {
			c.skipName(2)
		}
	case ac.WireXML:
		if f = chunked; c.number(1) != 0 { // the database, owner and name of its schema collection
			c.skipName(1)
			c.skipName(1)
			c.skipName(2)
		}
	case ac.WireVariant:
		c.skip(4)
		f = longLength
	default:
		w.Size = ac.ImpliedSize(w.ID, 0)
		return w, framing(w.Size), w.Size > 0
	}
	return w, f, true
}

// cursor reads little-endian fields, yielding zeros once it has run short.
type cursor struct {
	b     []byte
	at    int
	short bool
}

func (c *cursor) skip(n int) []byte {
	if c.short = c.short || n > len(c.b)-c.at; c.short {
		return nil
	}
	c.at += n
	return c.b[c.at-n : c.at]
}

func (c *cursor) number(bytes int) (n int) {
	for i, b := range c.skip(bytes) {
		n |= int(b) << (8 * i)
	}
	return n
}

// skipName skips UTF-16 text that follows its length in characters.
func (c *cursor) skipName(lengthBytes int) { c.skip(2 * c.number(lengthBytes)) }
