package writers

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"

	"github.com/sqlberg/sqlberg/reuse"
)

// The columns that rows have after the source's own.
const (
	opColumn          = "_cdc_op"
	lsnColumn         = "_cdc_lsn"
	committedAtColumn = "_cdc_committed_at"
	syncedAtColumn    = "_cdc_synced_at"
	seqColumn         = "_cdc_seq"
	deletedColumn     = "_cdc_deleted"
)

func stampFields(mode Mode) []iceberg.NestedField {
	fields := []iceberg.NestedField{
		{Name: opColumn, Type: iceberg.PrimitiveTypes.String, Required: true, Doc: "S for a copied row, I for an insert, U for an update, D for a delete"},
		{Name: lsnColumn, Type: iceberg.PrimitiveTypes.String, Required: true, Doc: "commit LSN of the change; for S, the position at which the row was copied"},
		{Name: committedAtColumn, Type: iceberg.PrimitiveTypes.TimestampTz, Doc: "when the change was committed at the source; NULL for S"},
		{Name: syncedAtColumn, Type: iceberg.PrimitiveTypes.TimestampTz, Required: true, Doc: "when sqlberg wrote the row"},
		{Name: seqColumn, Type: iceberg.PrimitiveTypes.Int64, Required: true, Doc: "rises with every row version that the table is given"},
	}
	if mode == SoftDelete {
		fields = append(fields, iceberg.NestedField{Name: deletedColumn, Type: iceberg.PrimitiveTypes.Bool, Required: true, Doc: "the source no longer has the row"})
	}
	return fields
}

// IsStamp reports whether a name is that of a column that sqlberg adds to rows.
func IsStamp(name string) bool { return named(stampFields(SoftDelete), name) >= 0 }

// IsImage reports whether a name is that of one of a changelog's structs.
func IsImage(name string) bool { return image(name) == beforeImage || image(name) == afterImage }

// stamps says where rows come from. Each is an array with a value for every row, or one for all.
type stamps struct{ ops, lsns, committedAt arrow.Array }

// sameStamps is for rows that come from no change.
func sameStamps(op Op, lsn string) stamps {
	return stamps{oneString(string(op)), oneString(lsn), oneInstant(time.Time{})}
}

// stamped returns the leaves of a data file for rows with the given values. Row i gets the i-th of the sequence numbers that it draws.
func (d *Delta) stamped(values []arrow.Array, s stamps, seqBuffer *[]int64) []arrow.Array {
	seqs := reuse.Resize(seqBuffer, values[0].Len())
	next := d.nextSeq.Add(int64(len(seqs))) - int64(len(seqs))
	for i := range seqs {
		seqs[i] = next + int64(i)
	}
	ops := bytesOf(s.ops).data[:s.ops.Len()]
	if d.layout.Mode == Changelog {
		values = slices.Concat(pick(values, d.layout.top), images(values, ops))
	}
	leaves := append(slices.Clip(values), s.ops, s.lsns, s.committedAt, oneInstant(d.syncedAt), intArray(seqs))
	if d.layout.Mode == SoftDelete {
		deleted := array.NewBooleanBuilder(memory.DefaultAllocator)
		for _, op := range ops {
			deleted.Append(Op(op) == Delete)
		}
		leaves = append(leaves, deleted.NewArray())
	}
	for _, extra := range d.layout.Extra {
		leaves = append(leaves, extra.values(stampedRows{s, d, ops, seqs}))
	}
	return leaves
}

// images returns the leaves of a changelog's before and after. The row before an update precedes it.
func images(values []arrow.Array, ops []byte) (leaves []arrow.Array) {
	before, after := make([]int32, len(ops)), make([]int32, len(ops))
	for i, op := range ops {
		switch before[i], after[i] = noRow, noRow; Op(op) {
		case Delete:
			before[i] = int32(i)
		case Update:
			before[i], after[i] = int32(i-1), int32(i)
		case Insert, Copy:
			after[i] = int32(i)
		}
	}
	for _, rows := range [][]int32{before, after} {
		if len(ops) == 1 && rows[0] != noRow {
			leaves = append(leaves, values...)
			continue
		}
		for _, column := range values {
			leaves = append(leaves, take(column, rows))
		}
	}
	return leaves
}
