package writers

import "github.com/apache/arrow-go/v18/arrow"

// Loader writes copied rows. No key may be copied twice in one load.
type Loader struct {
	delta  *Delta
	stamps stamps

	out output
	// last holds the greatest key in out.
	last keySet
	*scratch
}

// NewLoader returns a Loader for rows that were read at the given position. It must be closed.
func (d *Delta) NewLoader(lsn string) *Loader {
	return &Loader{
		delta: d, stamps: sameStamps(Copy, lsn), out: output{store: d.store, format: d.layout.format}, scratch: scratches.Get().(*scratch),
	}
}

// Add takes a batch. Rows that arrive in the lake's order, for a table without partitions,
// are written at once. Any others wait for the round's end, and are sorted together.
func (l *Loader) Add(batch arrow.RecordBatch) error {
	keys, layout := &l.keys, l.delta.layout
	if err := keys.fill(pick(batch.Columns(), layout.Key), int(batch.NumRows())); err != nil {
		return err
	}
	if len(layout.Key) > 0 {
		keys.sortKeepingLast()
	}
	columns := l.delta.stamped(batch.Columns(), l.stamps, &l.seqs)
	follows := len(l.last.keys) == 0 || compareKeys(&l.last, l.last.keys[0], keys, keys.keys[0]) <= 0
	if layout.IsPartitioned() || !follows || !isNearlyInOrder(keys.keys) {
		return l.delta.sorter().add(columns, keys)
	}
	l.last.reset()
	l.last.addFrom(keys, keys.keys[len(keys.keys)-1], 0)
	return l.out.write(columns, keys.keys)
}

// isNearlyInOrder reports whether sorting moved no row by more than a quarter of the batch, as when only the key's later columns sort differently.
func isNearlyInOrder(sorted []key) bool {
	for at, k := range sorted {
		if max(int(k.tag)-at, at-int(k.tag)) > 1+len(sorted)/4 {
			return false
		}
	}
	return true
}

// Close finishes the open file.
func (l *Loader) Close() error {
	scratches.Put(l.scratch)
	err := l.out.endFile()
	l.delta.mu.Lock()
	defer l.delta.mu.Unlock()
	l.delta.loaded = append(l.delta.loaded, l.out.closed...)
	return err
}

// FileRows returns, after Close, how many such rows would make a file that compaction leaves alone, or 0 if it has written none.
func (l *Loader) FileRows() int64 {
	var rows, bytes int64
	for _, f := range l.out.closed {
		rows, bytes = rows+f.Count(), bytes+weightOf(f)
	}
	return rows * 3 * smallFileBytes / max(bytes, 1)
}
