package writers

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/sqlberg/sqlberg/reuse"
)

var sortBuffers = sync.Pool{New: func() any { return new([]key) }}

// sort orders the set by key, and then by tag.
func (s *keySet) sort() {
	for i := 1; i < len(s.keys); i++ {
		if s.isBefore(&s.keys[i], &s.keys[i-1]) {
			buffer := sortBuffers.Get().(*[]key)
			defer sortBuffers.Put(buffer)
			s.radixSort(s.keys, reuse.Resize(buffer, len(s.keys)))
			return
		}
	}
}

func (s *keySet) isBefore(a, b *key) bool {
	if a.high != b.high {
		return a.high < b.high
	}
	return s.compare(*a, *b) < 0
}

func (s *keySet) compare(a, b key) int {
	if order := compareKeys(s, a, s, b); order != 0 {
		return order
	}
	return cmp.Compare(a.tag, b.tag)
}

// radixSort deals keys out by the first bits in which their heads differ, and then sorts each pile.
func (s *keySet) radixSort(keys, buffer []key) {
	const smallPile, digitBits = 24, 11
	if len(keys) <= smallPile {
		for i := 1; i < len(keys); i++ {
			k, at := keys[i], i
			for ; at > 0 && s.isBefore(&k, &keys[at-1]); at-- {
				keys[at] = keys[at-1]
			}
			keys[at] = k
		}
		return
	}
	var high, low uint64
	for i := range keys {
		high, low = high|(keys[i].high^keys[0].high), low|(keys[i].low^keys[0].low)
	}
	if high|low == 0 {
		slices.SortFunc(keys, s.compare)
		return
	}
	width := min(digitBits, bits.Len(uint(len(keys))))
	shift, mask := max(bits.Len64(cmp.Or(high, low))-width, 0), uint64(1)<<width-1
	digit := func(k *key) uint64 {
		if high != 0 {
			return k.high >> shift & mask
		}
		return k.low >> shift & mask
	}
	var counts [1 << digitBits]int32
	for i := range keys {
		counts[digit(&keys[i])]++
	}
	ends, total := counts[:mask+1], int32(0)
	for pile, count := range ends {
		ends[pile], total = total, total+count
	}
	for i := range keys {
		at := &ends[digit(&keys[i])]
		buffer[*at] = keys[i]
		*at++
	}
	copy(keys, buffer)
	start := int32(0)
	for _, end := range ends {
		if end-start > 1 {
			s.radixSort(keys[start:end], buffer[start:end])
		}
		start = end
	}
}

// sortKeepingLast sorts the set and keeps, of equal keys, the one with the highest tag.
func (s *keySet) sortKeepingLast() {
	s.sort()
	kept := s.keys[:0]
	for i, k := range s.keys {
		if i+1 == len(s.keys) || k.high != s.keys[i+1].high || compareKeys(s, k, s, s.keys[i+1]) != 0 {
			kept = append(kept, k)
		}
	}
	s.keys = kept
}
