package writers

import (
	"bytes"
	"fmt"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
)

var (
	filePathField = iceberg.PositionalDeleteSchema.Field(0)
	positionField = iceberg.PositionalDeleteSchema.Field(1)
)

// dataFile is a data file, with the rows that a Delta deletes from it.
type dataFile struct {
	iceberg.DataFile
	// generation is that of the Apply that wrote the file, or 0 if it is already in the table.
	generation int32
	keyBounds  bounds
	// onlyCopies means that no row came from a change.
	onlyCopies bool
	// leastSeq and greatestSeq bound the rows' _cdc_seq.
	leastSeq, greatestSeq int64
	// deleteFiles are the table's delete files that name this file alone.
	deleteFiles []iceberg.DataFile

	deleted roaring64.Bitmap
	// dropped means that every row is deleted.
	dropped bool
}

func (l *Layout) describe(f iceberg.DataFile, generation int32) *dataFile {
	lower, upper, op, seq := f.LowerBoundValues(), f.UpperBoundValues(), l.opField().ID, l.seqField().ID
	file := &dataFile{
		DataFile:    f,
		generation:  generation,
		onlyCopies:  string(lower[op]) == string(Copy) && string(upper[op]) == string(Copy),
		greatestSeq: math.MaxInt64,
	}
	file.leastSeq, _ = plainInt(lower[seq])
	if greatest, ok := plainInt(upper[seq]); ok {
		file.greatestSeq = greatest
	}
	if len(l.key) > 0 {
		first := l.fields[l.key[0]]
		file.keyBounds = newBounds(first.Type, lower[first.ID], upper[first.ID])
	}
	return file
}

// deleteTarget returns the one data file that a position delete file names, or "".
// Only the bounds tell, since version 2 manifests drop referenced_data_file.
func deleteTarget(f iceberg.DataFile) string {
	if f.ContentType() != iceberg.EntryContentPosDeletes || f.FileFormat() != iceberg.ParquetFile {
		return ""
	}
	lower := f.LowerBoundValues()[filePathField.ID]
	if !bytes.Equal(lower, f.UpperBoundValues()[filePathField.ID]) {
		return ""
	}
	return string(lower)
}

// mergeOlderDeletes adds the positions in f's delete files to f.deleted, and
// reports whether any row is deleted now that was not before.
func (f *dataFile) mergeOlderDeletes(store Store) (changed bool, err error) {
	if f.deleted.IsEmpty() {
		return false, nil
	}
	var older roaring64.Bitmap
	for _, deletes := range f.deleteFiles {
		if err := readPositions(store, deletes, &older); err != nil {
			return false, err
		}
	}
	f.deleted.Or(&older)
	return f.deleted.GetCardinality() > older.GetCardinality(), nil
}

func readPositions(store Store, deletes iceberg.DataFile, into *roaring64.Bitmap) error {
	return readWhole(store, deletes, []iceberg.NestedField{positionField}, func(_ int64, columns []arrow.Array) error {
		positions, ok := columns[0].(*array.Int64)
		if !ok {
			return fmt.Errorf("its positions are of type %s", columns[0].DataType())
		}
		into.AddMany(arrow.GetValues[uint64](positions.Data(), 1))
		return nil
	})
}

func writeDeletes(store Store, f *dataFile) (iceberg.DataFile, error) {
	const groupRows = 1 << 20
	var (
		w         = newFileWriter(store, iceberg.PositionalDeleteSchema.Fields())
		path      = oneString(f.FilePath())
		positions = make([]int64, min(f.deleted.GetCardinality(), groupRows))
		rows      = firstRows(new([]int32), len(positions))
	)
	for deleted := f.deleted.ManyIterator(); ; {
		n := deleted.NextMany(arrow.GetData[uint64](arrow.GetBytes(positions)))
		// A failed write is reported by close.
		if n == 0 || w.writeRowGroup([]arrow.Array{path, intArray(positions[:n])}, rows[:n]) != nil {
			break
		}
	}
	builder, err := w.close(iceberg.EntryContentPosDeletes)
	if err != nil {
		return nil, err
	}
	return builder.ReferencedDataFile(f.FilePath()).Build(), nil
}
