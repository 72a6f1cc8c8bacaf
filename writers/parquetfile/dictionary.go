package parquetfile

import (
	"bytes"
	"math/bits"

	"github.com/sqlberg/sqlberg/reuse"
)

const (
	// A dictionary pays if each value is repeated this often, on average.
	leastRepeats       = 12
	maxDictionaryBytes = 1 << 20
	// stepRows are numbered at a time. The first step shows whether to go on.
	stepRows = 2 << 10
)

// dictionary numbers the distinct values of a column.
type dictionary struct {
	// entries holds, for each distinct value, a row that has it, and entryCodes its code.
	entries    []int32
	entryCodes []uint64
	// indexes holds each row's entry.
	indexes []int32
	// slots is an open-addressing table, whose size is a power of two.
	slots []slot
	codes [stepRows]uint64
}

// slot's entry is one above the entry's number, so that zero is empty.
type slot struct {
	code  uint64
	entry int32
}

// build numbers the values of the given rows, and reports whether a dictionary pays.
func (d *dictionary) build(v values, rows []int32, allSame bool) bool {
	limit, indexes := len(rows)/leastRepeats, reuse.Resize(&d.indexes, len(rows))
	if d.entries, d.entryCodes = d.entries[:0], d.entryCodes[:0]; limit == 0 || !v.codes(d.codes[:], rows[:1]) {
		return false
	}
	if allSame {
		clear(indexes)
		d.entries = append(d.entries, rows[0])
		return true
	}
	text, _ := v.(byteValues)
	d.rehash(4 * stepRows)
	for start, size := 0, 0; start < len(rows); start += stepRows {
		part, known := rows[start:min(start+stepRows, len(rows))], len(d.entries)
		v.codes(d.codes[:], part)
		d.number(part, indexes[start:][:len(part)], text)
		for _, row := range d.entries[known:] {
			if text.data != nil {
				size += len(text.at(row))
			}
		}
		// Among n draws from limit values, about n*n/(2*limit) are repeats.
		tooFewRepeats := start == 0 && len(part)-len(d.entries) < len(part)*len(part)/(4*limit) && len(part) < limit
		if len(d.entries) > limit || size > maxDictionaryBytes || tooFewRepeats {
			return false
		}
		if 2*(len(d.entries)+stepRows) > len(d.slots) {
			d.rehash(4 * len(d.slots))
		}
	}
	return true
}

// number gives each row the entry of its code in d.codes. The table has room for them all.
func (d *dictionary) number(rows, indexes []int32, text byteValues) {
	slots, shift := d.slots, d.shift()
	for i, code := range d.codes[:len(rows)] {
		for at := home(code, shift); ; at = (at + 1) & (len(slots) - 1) {
			s := &slots[at]
			if s.entry == 0 {
				d.entries, d.entryCodes = append(d.entries, rows[i]), append(d.entryCodes, code)
				*s = slot{code, int32(len(d.entries))}
			} else if s.code != code || text.data != nil && code&hashedBit != 0 && !bytes.Equal(text.at(rows[i]), text.at(d.entries[s.entry-1])) {
				continue
			}
			indexes[i] = s.entry - 1
			break
		}
	}
}

func (d *dictionary) shift() int { return bits.LeadingZeros64(uint64(len(d.slots))) + 1 }

func home(code uint64, shift int) int {
	const goldenRatio = 0x9E3779B97F4A7C15
	return int((code ^ code>>32) * goldenRatio >> (shift & 63))
}

func (d *dictionary) rehash(size int) {
	clear(reuse.Resize(&d.slots, size))
	for entry, code := range d.entryCodes {
		at := home(code, d.shift())
		for d.slots[at].entry != 0 {
			at = (at + 1) & (size - 1)
		}
		d.slots[at] = slot{code, int32(entry + 1)}
	}
}
