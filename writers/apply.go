package writers

import (
	"context"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Op is what a change does; its value is the row's _cdc_op.
type Op byte

// Copy, Insert and Update replace any row with the same key. Delete uses only the key.
const (
	Copy   Op = 'S'
	Insert Op = 'I'
	Update Op = 'U'
	Delete Op = 'D'
)

// Change describes one row of a batch of changes.
type Change struct {
	Op Op
	// LSN need stay valid only until the next Change is asked for.
	LSN []byte
	// CommittedAt is zero if unknown.
	CommittedAt time.Time
}

// maxPendingBytes bounds the keys that wait for one pass over the table's files.
const maxPendingBytes = 32 << 20

// scratch is the memory that one batch needs beside its own.
type scratch struct {
	keys keySet
	rows []int32
	seqs []int64
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Apply writes the last version of each key in a batch of changes, which are in
// the order in which they happened. It calls describe once for each row, in order.
func (d *Delta) Apply(ctx context.Context, batch arrow.RecordBatch, describe func(row int) Change) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	if err := s.keys.fill(d.layout.keyColumns(batch)); err != nil {
		return err
	}
	s.keys.sortKeepingLast()
	ops, lsns, times := changeColumns(int(batch.NumRows()), describe)

	d.generation++
	rows := s.rows[:0]
	for _, k := range s.keys.keys {
		d.pending.addFrom(&s.keys, k, d.generation)
		if Op(ops.Value(int(k.tag))[0]) != Delete {
			rows = append(rows, k.tag)
		}
	}
	if s.rows = rows; len(rows) > 0 {
		w := newFileWriter(d.store, d.layout.fields)
		_ = w.writeRowGroup(d.stamped(batch, &s.seqs, ops, lsns, times), rows) // Closing reports it.
		file, err := w.closeAsData(d.layout)
		if err != nil {
			return err
		}
		d.live = append(d.live, d.layout.describe(file, d.generation))
	}
	if d.pending.size() < maxPendingBytes {
		return nil
	}
	return d.resolvePending(ctx)
}

func changeColumns(rows int, describe func(row int) Change) (ops *array.String, lsns, times arrow.Array) {
	opBuilder, lsnBuilder := array.NewStringBuilder(memory.DefaultAllocator), array.NewStringBuilder(memory.DefaultAllocator)
	timeBuilder := newInstantBuilder()
	for _, b := range []array.Builder{opBuilder, lsnBuilder, timeBuilder} {
		b.Reserve(rows)
	}
	for i := range rows {
		change := describe(i)
		if i == 0 {
			lsnBuilder.ReserveData(rows * len(change.LSN))
		}
		opBuilder.BinaryBuilder.Append([]byte{byte(change.Op)})
		lsnBuilder.BinaryBuilder.Append(change.LSN)
		timeBuilder.add(change.CommittedAt)
	}
	return opBuilder.NewStringArray(), lsnBuilder.NewArray(), timeBuilder.NewArray()
}

// resolvePending deletes, for each pending key, the rows written before the key's last change.
func (d *Delta) resolvePending(ctx context.Context) error {
	defer d.pending.reset()
	d.pending.sortKeepingLast()
	older := d.live
	for len(older) > 0 && older[len(older)-1].generation == d.generation {
		older = older[:len(older)-1]
	}
	return d.deleteRows(ctx, older, &d.pending, func(k key, f *dataFile) bool { return f.generation < k.tag })
}
