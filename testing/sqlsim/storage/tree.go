// Package storage keeps encoded rows in ordered, copy-on-write trees.
//
// A Tree is an immutable snapshot that any number of goroutines may read while
// an Editor derives the next one. Entries are packed into pages without
// pointers, so the garbage collector's work grows with pages, not rows. Bytes
// handed out are never overwritten and stay valid for as long as they are held.
package storage

import (
	"bytes"
	"slices"
)

const (
	pageSize  = 8 << 10
	maxFanout = 64
)

// node is a page of entries, or else a branch.
type node struct {
	owner *Editor // may change the node in place

	data  []byte // only ever appended to; may hold dead entries
	slots []slot // the live entries, in key order

	children []*node
	bounds   [][]byte // bounds[i] is the least key that belongs under children[i+1]
}

// slot locates an entry: its key is data[start:split] and its value data[split:end].
type slot struct{ start, split, end uint32 }

func (n *node) isPage() bool { return n.children == nil }

func (n *node) key(i int) []byte { return n.data[n.slots[i].start:n.slots[i].split] }

func (n *node) value(i int) []byte { return n.data[n.slots[i].split:n.slots[i].end] }

// search returns the position of a page's first key that is not below key.
func (n *node) search(key []byte) (position int, found bool) {
	low, high := 0, len(n.slots)
	// Keys mostly arrive in order.
	if high == 0 || bytes.Compare(n.key(high-1), key) < 0 {
		return high, false
	}
	for low < high {
		if middle := (low + high) / 2; bytes.Compare(n.key(middle), key) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, bytes.Equal(n.key(low), key)
}

// route returns the child of a branch that key belongs under.
func (n *node) route(key []byte) int {
	if last := len(n.bounds); last == 0 || bytes.Compare(n.bounds[last-1], key) <= 0 {
		return last
	}
	i, found := slices.BinarySearchFunc(n.bounds, key, bytes.Compare)
	if found {
		i++
	}
	return i
}

// Tree maps keys to values in key order. The zero Tree is empty.
type Tree struct {
	root  *node
	count int
}

// Len returns the number of entries.
func (t Tree) Len() int { return t.count }

// Range holds the keys from Low up to but not including High. A nil end is open.
type Range struct{ Low, High []byte }

// Scan passes the values in r to yield, and reports whether yield accepted them
// all. It first passes over *skip entries, a page at a time, counting *skip down.
func (t Tree) Scan(r Range, backward bool, skip *int64, yield func(value []byte) bool) bool {
	return t.Entries(r, backward, skip, func(_, value []byte) bool { return yield(value) })
}

// Entries is Scan with the keys.
func (t Tree) Entries(r Range, backward bool, skip *int64, yield func(key, value []byte) bool) bool {
	return t.root == nil || t.root.scan(r, backward, skip, yield)
}

// Get returns a key's value, or nil.
func (t Tree) Get(key []byte) []byte {
	n := t.root
	if n == nil {
		return nil
	}
	for !n.isPage() {
		n = n.children[n.route(key)]
	}
	if i, found := n.search(key); found {
		return n.value(i)
	}
	return nil
}

// Beyond returns what is left of r for a scan that has passed key.
func (r Range) Beyond(key []byte, backward bool) Range {
	if backward {
		return Range{Low: r.Low, High: key}
	}
	return Range{Low: append(slices.Clip(key), 0), High: r.High}
}

func (n *node) scan(r Range, backward bool, skip *int64, yield func(key, value []byte) bool) bool {
	if n.isPage() {
		return n.scanPage(r, backward, skip, yield)
	}
	first, last := 0, len(n.bounds)
	if r.Low != nil {
		first = n.route(r.Low)
	}
	if r.High != nil && (first == last || bytes.Compare(r.High, n.bounds[first]) <= 0) {
		last = first
	} else if r.High != nil {
		last = n.route(r.High)
	}
	for step := 0; step <= last-first; step++ {
		i, within := first+step, r
		if backward {
			i = last - step
		}
		if i > first {
			within.Low = nil
		}
		if i < last {
			within.High = nil
		}
		if !n.children[i].scan(within, backward, skip, yield) {
			return false
		}
	}
	return true
}

func (n *node) scanPage(r Range, backward bool, skip *int64, yield func(key, value []byte) bool) bool {
	first, end := 0, len(n.slots)
	if r.Low != nil {
		first, _ = n.search(r.Low)
	}
	if r.High != nil {
		end, _ = n.search(r.High)
	}
	skipped := min(*skip, int64(max(end-first, 0)))
	*skip -= skipped
	for step := int(skipped); step < end-first; step++ {
		i := first + step
		if backward {
			i = end - 1 - step
		}
		if !yield(n.key(i), n.value(i)) {
			return false
		}
	}
	return true
}

// Editor derives a new tree, copying the nodes that it changes once each.
type Editor struct{ tree Tree }

// Edit starts from t, which stays as it is.
func (t Tree) Edit() *Editor { return &Editor{tree: t} }

// Finish returns the new tree. The editor must not be used again.
func (e *Editor) Finish() Tree {
	tree := e.tree
	// Nodes point at their editor, which must not keep a whole old tree alive.
	e.tree = Tree{}
	return tree
}

func (e *Editor) own(n *node) *node {
	if n.owner == e {
		return n
	}
	return &node{
		owner: e, data: slices.Clip(n.data), slots: slices.Clone(n.slots),
		children: slices.Clone(n.children), bounds: slices.Clone(n.bounds),
	}
}

// Insert adds a copy of the entry, or reports false if the key is taken.
func (e *Editor) Insert(key, value []byte) bool {
	if e.tree.root == nil {
		e.tree.root = &node{owner: e}
	}
	e.tree.root = e.own(e.tree.root)
	sibling, bound, ok := e.insert(e.tree.root, key, value)
	if sibling != nil {
		e.tree.root = &node{owner: e, children: []*node{e.tree.root, sibling}, bounds: [][]byte{bound}}
	}
	if ok {
		e.tree.count++
	}
	return ok
}

// insert returns the new right sibling, and its least key, if n had to split.
func (e *Editor) insert(n *node, key, value []byte) (sibling *node, bound []byte, ok bool) {
	if n.isPage() {
		return e.insertInPage(n, key, value)
	}
	i := n.route(key)
	n.children[i] = e.own(n.children[i])
	if sibling, bound, ok = e.insert(n.children[i], key, value); sibling == nil {
		return nil, nil, ok
	}
	n.children, n.bounds = slices.Insert(n.children, i+1, sibling), slices.Insert(n.bounds, i, bound)
	if len(n.children) <= maxFanout {
		return nil, nil, true
	}
	const half = maxFanout / 2
	sibling = &node{owner: e, children: slices.Clone(n.children[half:]), bounds: slices.Clone(n.bounds[half:])}
	bound = n.bounds[half-1]
	n.children, n.bounds = slices.Clone(n.children[:half]), slices.Clone(n.bounds[:half-1])
	return sibling, bound, true
}

func (e *Editor) insertInPage(n *node, key, value []byte) (sibling *node, bound []byte, ok bool) {
	i, found := n.search(key)
	if found {
		return nil, nil, false
	}
	target, size := n, len(key)+len(value)
	if len(n.data)+size > cap(n.data) {
		if len(n.slots) > 0 && liveBytes(n.slots)+size > pageSize {
			// An append starts a new page, which leaves pages full when keys arrive in order.
			split := len(n.slots)
			if i < split {
				split /= 2
			}
			sibling = &node{owner: e, data: n.data, slots: append(make([]slot, 0, len(n.slots)+1), n.slots[split:]...)}
			n.data, n.slots = slices.Clip(n.data), n.slots[:split]
			if i > split || len(sibling.slots) == 0 {
				target, i = sibling, i-split
			} else {
				sibling.data = slices.Clip(sibling.data)
			}
		}
		target.repack(size)
	}
	start := len(target.data)
	target.data = append(append(target.data, key...), value...)
	target.slots = slices.Insert(target.slots, i, slot{uint32(start), uint32(start + len(key)), uint32(start + size)})
	if sibling != nil {
		bound = bytes.Clone(sibling.key(0))
	}
	return sibling, bound, true
}

func liveBytes(slots []slot) (size int) {
	for _, s := range slots {
		size += int(s.end - s.start)
	}
	return size
}

// repack moves the live entries to new memory with room for extra more bytes.
func (n *node) repack(extra int) {
	data := make([]byte, 0, max(pageSize, liveBytes(n.slots)+extra))
	for i, s := range n.slots {
		start := uint32(len(data))
		data = append(data, n.data[s.start:s.end]...)
		n.slots[i] = slot{start, start + s.split - s.start, uint32(len(data))}
	}
	n.data = data
}

// Delete removes an entry and returns its value, or nil if there is none.
// Pages are dropped once empty, and never merged.
func (e *Editor) Delete(key []byte) []byte {
	if e.tree.root == nil {
		return nil
	}
	e.tree.root = e.own(e.tree.root)
	value := e.delete(e.tree.root, key)
	if value != nil {
		if e.tree.count--; e.tree.count == 0 {
			e.tree.root = nil
		}
	}
	return value
}

func (e *Editor) delete(n *node, key []byte) []byte {
	if n.isPage() {
		i, found := n.search(key)
		if !found {
			return nil
		}
		value := n.value(i)
		n.slots = slices.Delete(n.slots, i, i+1)
		return value
	}
	i := n.route(key)
	child := e.own(n.children[i])
	n.children[i] = child
	value := e.delete(child, key)
	if len(child.slots)+len(child.children) == 0 {
		n.children = slices.Delete(n.children, i, i+1)
		if at := max(i-1, 0); at < len(n.bounds) {
			n.bounds = slices.Delete(n.bounds, at, at+1)
		}
	}
	return value
}
