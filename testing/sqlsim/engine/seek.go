package engine

import (
	"bytes"
	"slices"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

// atom compares a source's bare column with something known before its rows are read.
type atom struct {
	column   int
	relation relation
	operand  *expr // nil in a test for NULL
	// whole marks a decimal operand for an integer column, usable only if it has no fraction.
	whole bool
}

// atomOf recognises a comparison that an index can answer. One that converts
// the column is not, just as on a real server.
func atomOf(p *predicate, src *source) (atom, bool) {
	if p.relation == 0 || p.relation == less|greater {
		return atom{}, false
	}
	if p.relation >= isNull {
		return atom{column: p.written[0].column, relation: p.relation}, p.written[0].source == src
	}
	for side, r := range []relation{p.relation, p.relation.reversed()} {
		col, operand := p.written[side], p.compared[1-side]
		if col.source != src || slices.Contains(operand.reads, src) || slices.Contains(operand.reads, volatile) {
			continue
		}
		a := atom{column: col.column, relation: r, operand: operand}
		a.whole = col.typ.Kind.IsInteger() && operand.typ.Kind.Family() == sqltype.Decimals
		sameOrder := col.typ.Kind.IsString() && col.typ.Collation == operand.typ.Collation && col.typ.Collation.OrdersUnicodeAlike()
		return a, p.compared[side] == col || a.whole || sameOrder
	}
	return atom{}, false
}

// equalities returns the filters that fix a column to one value.
func equalities(src *source, filters []*predicate) (pinned []atom) {
	for _, filter := range filters {
		if a, ok := atomOf(filter, src); ok && a.relation == equal && !a.whole {
			pinned = append(pinned, a)
		}
	}
	return pinned
}

// seek turns filters into ranges of one index. It holds them as an OR of ANDs
// of atoms; each AND is then one range: some equal key columns and an interval
// of the next. That covers the keyset form, a > @a OR (a = @a AND b > @b).
type seek struct {
	src      *source
	index    *index
	position int // of the index in its table
	tree     storage.Tree
	columns  []int // the positions of the key's columns
	terms    [][]atom
	residual []*predicate // the filters that are not in terms

	single      bool // it finds one row at most
	selectivity int  // 0 if it reads the whole index

	found              []storage.Range
	keys               []byte // the memory of found
	lastKey, lastFound []byte
}

const mostTerms = 4096

func newSeek(src *source, position int, filters []*predicate, pinned []atom) *seek {
	t := src.table
	s := &seek{src: src, index: t.indexes[position], position: position, tree: t.trees[position], terms: [][]atom{nil}}
	for _, key := range s.index.keys {
		s.columns = append(s.columns, t.position(key.columnID))
	}
	for _, filter := range filters {
		if terms := product(s.terms, s.normalize(filter)); terms != nil {
			s.terms = terms
		} else {
			s.residual = append(s.residual, filter)
		}
	}
	equal := 0
	for equal < len(s.columns) && constrains(pinned, s.columns[equal]) {
		equal++
	}
	switch s.single = s.index.unique && equal == len(s.columns); {
	case s.single:
		s.selectivity = 1000
	case len(s.columns) > 0 && !slices.ContainsFunc(s.terms, func(term []atom) bool { return !constrains(term, s.columns[0]) }):
		s.selectivity = 2 + 2*equal
	default:
		s.terms, s.residual = [][]atom{nil}, filters
	}
	return s
}

func constrains(atoms []atom, column int) bool {
	return slices.ContainsFunc(atoms, func(a atom) bool { return a.column == column })
}

// normalize returns p as an OR of ANDs of atoms on the key, or nil if it is not one.
func (s *seek) normalize(p *predicate) (terms [][]atom) {
	switch {
	case p.all != nil:
		terms = [][]atom{nil}
		for _, part := range p.all {
			terms = product(terms, s.normalize(part))
		}
	case p.any != nil:
		for _, part := range p.any {
			more := s.normalize(part)
			if more == nil {
				return nil
			}
			terms = append(terms, more...)
		}
	default:
		if a, ok := atomOf(p, s.src); ok && slices.Contains(s.columns, a.column) {
			terms = [][]atom{{a}}
		}
	}
	return terms
}

func product(left, right [][]atom) (terms [][]atom) {
	if len(left)*len(right) > mostTerms {
		return nil
	}
	for _, l := range left {
		for _, r := range right {
			terms = append(terms, slices.Concat(l, r))
		}
	}
	return terms
}

// gives reports whether the index, read one way or the other, is in that order.
func (s *seek) gives(order []sortKey, pinned []atom, alone bool) (backward, ok bool) {
	next, decided := 0, false
	for _, key := range order {
		if key.source == s.src && constrains(pinned, key.column) {
			continue
		}
		for next < len(s.columns) && constrains(pinned, s.columns[next]) {
			next++
		}
		if next == len(s.columns) {
			// After a unique key no ties are left, unless a join repeats rows.
			return backward, s.index.unique && alone
		}
		reversed := key.descending != s.index.keys[next].descending
		if key.source != s.src || key.column != s.columns[next] || decided && reversed != backward {
			return false, false
		}
		next, backward, decided = next+1, reversed, true
	}
	return backward, len(order) > 0
}

// ranges returns disjoint ranges in key order, valid until the next call. They
// are exact if all their rows satisfy the terms.
func (s *seek) ranges() (ranges []storage.Range, exact bool) {
	s.found, s.keys, exact = s.found[:0], s.keys[:0], true
	for _, term := range s.terms {
		r, termExact := s.rangeOf(term)
		if bytes.Compare(r.Low, r.High) < 0 {
			s.found, exact = append(s.found, r), exact && termExact
		}
	}
	if len(s.found) < 2 {
		return s.found, exact
	}
	slices.SortFunc(s.found, func(a, b storage.Range) int { return bytes.Compare(a.Low, b.Low) })
	ranges = s.found[:1]
	for _, r := range s.found[1:] {
		if last := &ranges[len(ranges)-1]; bytes.Compare(r.Low, last.High) > 0 {
			ranges = append(ranges, r)
		} else if bytes.Compare(r.High, last.High) > 0 {
			last.High = r.High
		}
	}
	return ranges, exact
}

// aboveAll, after a key, sorts above every key that begins with it.
var aboveAll = []byte{0xFF}

func (s *seek) concat(a, b []byte) []byte {
	start := len(s.keys)
	s.keys = append(append(s.keys, a...), b...)
	return s.keys[start:]
}

func (s *seek) rangeOf(term []atom) (r storage.Range, exact bool) {
	var prefix []byte
	used := 0
	for i, column := range s.columns {
		within := storage.Range{High: aboveAll}
		for _, a := range term {
			if a.column != column {
				continue
			}
			if bounds, ok := s.boundsOf(a, s.index.keys[i].descending); ok {
				used++
				if bytes.Compare(bounds.Low, within.Low) > 0 {
					within.Low = bounds.Low
				}
				if bytes.Compare(bounds.High, within.High) < 0 {
					within.High = bounds.High
				}
			}
		}
		isPoint := len(within.Low) > 0 && len(within.High) == len(within.Low)+1 &&
			bytes.HasPrefix(within.High, within.Low) && bytes.HasSuffix(within.High, aboveAll)
		if !isPoint {
			return storage.Range{Low: s.concat(prefix, within.Low), High: s.concat(prefix, within.High)}, used == len(term)
		}
		prefix = s.concat(prefix, within.Low)
	}
	return storage.Range{Low: prefix, High: s.concat(prefix, aboveAll)}, used == len(term)
}

// boundsOf returns the keys of one column that satisfy an atom.
func (s *seek) boundsOf(a atom, descending bool) (r storage.Range, ok bool) {
	encode := func(v value, t *sqltype.Type) (key, above []byte) {
		start := len(s.keys)
		s.keys = append(sqltype.AppendKey(s.keys, v, t, descending), aboveAll...)
		return s.keys[start : len(s.keys)-1], s.keys[start:]
	}
	null, aboveNull := encode(nil, nil)
	relation := a.relation
	if r = (storage.Range{Low: aboveNull, High: aboveAll}); descending {
		r, relation = storage.Range{High: null}, relation.reversed()
	}
	switch relation {
	case isNull:
		return storage.Range{Low: null, High: aboveNull}, true
	case isNotNull:
		return r, true
	}
	v, t := a.operand.eval(), a.operand.typ
	if v == nil {
		return storage.Range{}, true
	}
	if a.whole {
		integer, err := sqltype.Convert(v, t, bigintType, sqltype.Conversion{})
		if err != nil || sqltype.Comparator(t, t)(v, must(sqltype.Convert(integer, bigintType, t, sqltype.Conversion{}))) != 0 {
			return r, false
		}
		v, t = integer, bigintType
	}
	key, above := encode(v, t)
	if relation&equal == 0 {
		key, above = above, key
	}
	if relation&less == 0 {
		r.Low = key
	}
	if relation&greater == 0 {
		r.High = above
	}
	return r, true
}

// lookUp returns the one row in r, or nil. Joins mostly ask for the same row again.
func (s *seek) lookUp(r storage.Range) []byte {
	if !bytes.Equal(r.Low, s.lastKey) {
		s.lastKey, s.lastFound = append(s.lastKey[:0], r.Low...), nil
		var none int64
		s.tree.Scan(r, false, &none, func(encoded []byte) bool {
			s.lastFound = encoded
			return false
		})
	}
	return s.lastFound
}
