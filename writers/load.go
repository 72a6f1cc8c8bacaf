package writers

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// targetFileBytes is the size past which a Loader starts another file.
const targetFileBytes = 256 << 20

// Loader writes copied rows. No key may be copied twice in one load.
type Loader struct {
	delta *Delta
	lsn   arrow.Array

	file *fileWriter
	// last holds the greatest key in file.
	last keySet
	*scratch
}

// NewLoader returns a Loader for rows that were read at the given position. It must be closed.
func (d *Delta) NewLoader(lsn string) *Loader {
	return &Loader{delta: d, lsn: oneString(lsn), scratch: scratches.Get().(*scratch)}
}

// Add writes a batch. Batches that arrive in key order share a file.
func (l *Loader) Add(batch arrow.RecordBatch) error {
	rows, follows, err := l.sort(batch)
	if err != nil {
		return err
	}
	if l.file != nil && (!follows || l.file.size() >= targetFileBytes) {
		if err := l.closeFile(); err != nil {
			return err
		}
	}
	if l.file == nil {
		l.file = newFileWriter(l.delta.store, l.delta.layout.fields)
	}
	return l.file.writeRowGroup(l.delta.stamped(batch, &l.seqs, oneString(string(Copy)), l.lsn, oneInstant(time.Time{})), rows)
}

// sort returns the batch's rows in key order, and whether they all follow those of the batch before.
func (l *Loader) sort(batch arrow.RecordBatch) (rows []int32, follows bool, err error) {
	if len(l.delta.layout.key) == 0 {
		return firstRows(&l.rows, int(batch.NumRows())), true, nil
	}
	keys := &l.keys
	if err := keys.fill(l.delta.layout.keyColumns(batch)); err != nil {
		return nil, false, err
	}
	keys.sortKeepingLast()
	follows = len(l.last.keys) > 0 && compareKeys(&l.last, l.last.keys[0], keys, keys.keys[0]) < 0
	l.last.reset()
	l.last.addFrom(keys, keys.keys[len(keys.keys)-1], 0)

	rows = resize(&l.rows, len(keys.keys))
	for i, k := range keys.keys {
		rows[i] = k.tag
	}
	return rows, follows, nil
}

func firstRows(buffer *[]int32, n int) []int32 {
	rows := resize(buffer, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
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
	file, err := l.file.closeAsData(l.delta.layout)
	if l.file = nil; err != nil {
		return err
	}
	l.delta.mu.Lock()
	defer l.delta.mu.Unlock()
	l.delta.loaded = append(l.delta.loaded, file)
	return nil
}
