package tlog

import "errors"

// The product never reads a whole record. The tests do, for the columns that a published capture left out.

var errShortRecord = errors.New("a log record ends too soon")

// Raw is the Log Record column, which holds a record as it is stored.
type Raw struct {
	Previous LSN
	Flags    uint16
	Xact     ID
	// Elements are what the RowLog Contents columns show, each with its true length.
	Elements [][]byte
}

// ParseRaw reads a record that has elements, such as a row's.
func ParseRaw(b []byte) (r Raw, err error) {
	const commonHeader = 24
	if len(b) < commonHeader {
		return r, errShortRecord
	}
	r.Previous = newLSN(le.Uint32(b[4:]), le.Uint32(b[8:]), le.Uint16(b[12:]))
	r.Flags, r.Xact = le.Uint16(b[14:]), ID(le.Uint16(b[20:]))<<32|ID(le.Uint32(b[16:]))
	header := int(le.Uint16(b[2:]))
	if len(b) < header+2 {
		return r, errShortRecord
	}
	count := int(le.Uint16(b[header:]))
	at := header + 2 + 2*count
	if len(b) < at {
		return r, errShortRecord
	}
	for i := range count {
		var element []byte
		if length := int(le.Uint16(b[header+2+2*i:])); length > 0 {
			if at = aligned(at); len(b) < at+length {
				return r, errShortRecord
			}
			element, at = b[at:at+length], at+length
		}
		r.Elements = append(r.Elements, element)
	}
	return r, nil
}

// aligned skips the padding before an element, which can be junk.
func aligned(at int) int { return (at + 3) &^ 3 }

// Fragment is one replacement that an update made in a row's bytes.
type Fragment struct {
	// Offset holds once the fragments before it have been applied.
	Offset, Replaced int
	// Before is empty in a compensation record.
	Before, After []byte
}

// Fragments reads the elements of a ModifyColumns.
func Fragments(elements [][]byte) (fragments []Fragment, err error) {
	const offsets, lengths, first = 0, 1, 4
	count := (len(elements) - first) / 2
	if count < 1 || len(elements[offsets]) != 4*count || len(elements[lengths]) != 2*count {
		return nil, errors.New("an update's fragments do not match their offsets")
	}
	for i := range count {
		fragments = append(fragments, Fragment{
			Offset: int(le.Uint16(elements[offsets][4*i+2:])), Replaced: int(le.Uint16(elements[lengths][2*i:])),
			Before: elements[first+2*i], After: elements[first+2*i+1],
		})
	}
	return fragments, nil
}
