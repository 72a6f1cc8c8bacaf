package writers

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
)

// EndRound deletes the rows that the closed Loaders' rows replace. floor is the _cdc_seq
// at which the load began; its last round also deletes every row below it, since the
// source no longer has what was neither copied nor changed.
func (d *Delta) EndRound(ctx context.Context, floor int64, last bool) error {
	if last {
		if err := eachFile(ctx, d.live, func(_ int, f *dataFile) error { return d.deleteBelow(f, floor) }); err != nil {
			return err
		}
	}
	// What this load copied earlier has other keys.
	older := slices.DeleteFunc(slices.Clone(d.live), func(f *dataFile) bool {
		return f.dropped || f.onlyCopies && f.leastSeq >= floor
	})
	if len(older) == 0 {
		return nil
	}
	resolve := func() error {
		defer d.pending.reset()
		d.pending.sortKeepingLast()
		return d.deleteRows(ctx, older, &d.pending, func(key, *dataFile) bool { return true })
	}
	// The keys are read back, so that a load with nothing to replace never holds them.
	var keys keySet
	for _, f := range d.loaded {
		err := readWhole(d.store, f, d.layout.keyFields(), func(_ int64, columns []arrow.Array) error {
			if err := keys.fill(columns); err != nil {
				return err
			}
			for _, k := range keys.keys {
				d.pending.addFrom(&keys, k, 0)
			}
			if d.pending.size() < maxPendingBytes {
				return nil
			}
			return resolve()
		})
		if err != nil {
			return err
		}
	}
	return resolve()
}

// DropAll deletes every row that the table had, without reading any.
func (d *Delta) DropAll() {
	for _, f := range d.live {
		f.dropped = true
	}
}

// deleteBelow reads only a file that has rows on both sides, as after another engine's compaction.
func (d *Delta) deleteBelow(f *dataFile, floor int64) error {
	if f.dropped = f.greatestSeq < floor; f.dropped || f.leastSeq >= floor {
		return nil
	}
	return readWhole(d.store, f, []iceberg.NestedField{d.layout.seqField()}, func(position int64, columns []arrow.Array) error {
		seqs, ok := columns[0].(*array.Int64)
		if !ok {
			return fmt.Errorf("its %s is of type %s", seqColumn, columns[0].DataType())
		}
		for i, seq := range seqs.Values() {
			if seqs.IsNull(i) || seq < floor {
				f.deleted.Add(uint64(position) + uint64(i))
			}
		}
		return nil
	})
}
