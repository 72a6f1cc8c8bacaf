package writers

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sqlberg/sqlberg/reuse"
)

const headBytes = 16

// key is a row's encoded key. Most keys fit the head, and so sort without a second memory access.
type key struct {
	high, low uint64
	// tail is where the bytes past the head start in the set's tails, or 0 if there are none.
	tail uint32
	// tag is a row number, or a generation. It orders equal keys.
	tag int32
}

// keySet is a list of keys. The zero value is empty.
type keySet struct {
	keys []key
	// tails holds each tail after its length in four bytes.
	tails []byte
}

func (s *keySet) reset() { s.keys, s.tails = s.keys[:0], s.tails[:0] }

func (s *keySet) size() int { return len(s.keys)*int(unsafe.Sizeof(key{})) + len(s.tails) }

// fill replaces the set with the keys of some rows, tagged with their row numbers. With no columns, all are equal.
func (s *keySet) fill(columns []arrow.Array, rows int) error {
	encoders := make([]ValueEncoder, len(columns))
	for i, column := range columns {
		if column.NullN() > 0 {
			return ErrNullKey
		}
		var err error
		if encoders[i], err = EncoderFor(column); err != nil {
			return err
		}
	}
	s.reset()
	keys := reuse.Resize(&s.keys, rows)
	var encoded []byte
	for row := range keys {
		encoded = encoded[:0]
		for _, encode := range encoders {
			encoded = encode(encoded, row)
		}
		// No key is a prefix of another, so padding cannot make two equal.
		if len(encoded) < headBytes {
			encoded = append(encoded, make([]byte, headBytes-len(encoded))...)
		}
		keys[row] = key{
			high: binary.BigEndian.Uint64(encoded), low: binary.BigEndian.Uint64(encoded[8:]),
			tail: s.addTail(encoded[headBytes:]), tag: int32(row),
		}
	}
	return nil
}

// addFrom appends a key of another set, with a new tag.
func (s *keySet) addFrom(other *keySet, k key, tag int32) {
	if len(s.keys) == cap(s.keys) {
		s.keys = slices.Grow(s.keys, len(s.keys)) // Doubling copies less than append does.
	}
	s.keys = append(s.keys, key{high: k.high, low: k.low, tail: s.addTail(other.tailOf(k)), tag: tag})
}

func (s *keySet) addTail(tail []byte) uint32 {
	if len(tail) == 0 {
		return 0
	}
	s.tails = append(binary.LittleEndian.AppendUint32(s.tails, uint32(len(tail))), tail...)
	return uint32(len(s.tails) - len(tail))
}

func (s *keySet) tailOf(k key) []byte {
	if k.tail == 0 {
		return nil
	}
	return s.tails[k.tail:][:binary.LittleEndian.Uint32(s.tails[k.tail-4:])]
}

func compareKeys(as *keySet, a key, bs *keySet, b key) int {
	switch {
	case a.high != b.high:
		return cmp.Compare(a.high, b.high)
	case a.low != b.low || a.tail|b.tail == 0:
		return cmp.Compare(a.low, b.low)
	}
	return bytes.Compare(as.tailOf(a), bs.tailOf(b))
}

// drop takes out the keys whose tags are unwanted.
func (s *keySet) drop(unwanted func(tag int32) bool) {
	s.keys = slices.DeleteFunc(s.keys, func(k key) bool { return unwanted(k.tag) })
}

func tagsOf(keys []key, buffer *[]int32) []int32 {
	tags := reuse.Resize(buffer, len(keys))
	for i, k := range keys {
		tags[i] = k.tag
	}
	return tags
}

func firstRows(buffer *[]int32, n int) []int32 {
	rows := reuse.Resize(buffer, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// within returns the part of a sorted set whose first column may lie within b.
func (s keySet) within(b bounds) keySet {
	var encoded []byte
	comparePrefix := func(i int, prefix []byte) int {
		k := s.keys[i]
		encoded = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(encoded[:0], k.high), k.low)
		encoded = append(encoded, s.tailOf(k)...)
		return bytes.Compare(encoded[:min(len(encoded), len(prefix))], prefix)
	}
	if b.ofBytes && len(s.keys) > 0 && comparePrefix(0, encodeBytes(nil, nil)) == 0 {
		b.lower = nil
	}
	s.keys = s.keys[sort.Search(len(s.keys), func(i int) bool { return comparePrefix(i, b.lower) >= 0 }):]
	s.keys = s.keys[:sort.Search(len(s.keys), func(i int) bool { return comparePrefix(i, b.upper) > 0 })]
	return s
}

// match calls found for each of the rows' keys that is in the sorted set s. It
// takes a step or two a row where the rows are sorted, and a search where not.
func (s *keySet) match(rows *keySet, found func(row int32, k key)) {
	at := 0
	for _, want := range rows.keys {
		notBelow := func(i int) bool { return i >= len(s.keys) || compareKeys(s, s.keys[i], rows, want) >= 0 }
		if at > 0 && notBelow(at-1) {
			at = sort.Search(at, notBelow)
		} else if !notBelow(at) {
			if at++; !notBelow(at) {
				from := at
				at += sort.Search(len(s.keys)-from, func(i int) bool { return notBelow(from + i) })
			}
		}
		if at < len(s.keys) && compareKeys(s, s.keys[at], rows, want) == 0 {
			found(want.tag, s.keys[at])
		}
	}
}
