package writers

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// opSnapshot is the _cdc_op of a copied row.
const opSnapshot = "S"

// targetFileBytes is the size past which a Loader starts another file.
const targetFileBytes = 256 << 20

// Loader writes copied rows. No key may be copied twice into one table.
type Loader struct {
	delta *Delta
	lsn   arrow.Array
	// fromChanges is the files that may already hold a copied key.
	fromChanges []*dataFile

	file *fileWriter
	// last holds the greatest key in file.
	last keySet
	*scratch
}

// NewLoader returns a Loader for rows that were read at the given position. It must be closed.
func (d *Delta) NewLoader(lsn string) *Loader {
	return &Loader{
		delta:       d,
		lsn:         oneString(lsn),
		fromChanges: slices.DeleteFunc(slices.Clone(d.live), func(f *dataFile) bool { return f.onlyCopies }),
		scratch:     scratches.Get().(*scratch),
	}
}

// Add writes a batch. Batches that arrive in key order share a file.
func (l *Loader) Add(ctx context.Context, batch arrow.RecordBatch) error {
	keys := &l.keys
	if err := keys.fill(l.delta.layout.keyColumns(batch)); err != nil {
		return err
	}
	keys.sortKeepingLast()
	if l.file != nil && (l.file.size() >= targetFileBytes || compareKeys(&l.last, l.last.keys[0], keys, keys.keys[0]) >= 0) {
		if err := l.closeFile(); err != nil {
			return err
		}
	}
	l.last.reset()
	l.last.addFrom(keys, keys.keys[len(keys.keys)-1], 0)

	rows := resize(&l.rows, len(keys.keys))
	for i, k := range keys.keys {
		rows[i] = k.tag
	}
	if l.file == nil {
		l.file = newFileWriter(l.delta.store, l.delta.layout.fields)
	}
	columns := l.delta.stamped(batch, &l.seqs, oneString(opSnapshot), l.lsn, oneInstant(time.Time{}))
	if err := l.file.writeRowGroup(columns, rows); err != nil {
		return err
	}
	return l.delta.deleteRows(ctx, l.fromChanges, keys, func(key, *dataFile) bool { return true })
}

// Close finishes the open file.
func (l *Loader) Close() error {
	scratches.Put(l.scratch)
	return l.closeFile()
}

func (l *Loader) closeFile() error {
	if l.file == nil {
		return nil
	}
	file, err := l.file.closeAsData()
	if l.file = nil; err != nil {
		return err
	}
	l.delta.mu.Lock()
	defer l.delta.mu.Unlock()
	l.delta.loaded = append(l.delta.loaded, file)
	return nil
}
