package writers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

const (
	// targetFileBytes is the weight past which another data file is started.
	targetFileBytes = 256 << 20
	// leastChunkBytes is what a column of a row group weighs, however well it compresses. Whoever writes or opens a file
	// holds a record of each, so this bounds the footer of a wide table that is mostly NULL.
	leastChunkBytes = 16 << 10
)

// weigh returns a file's size, or more if it has many row groups for that size.
func weigh(size int64, groups, columns int) int64 {
	return max(size, int64(groups-1)*int64(columns)*leastChunkBytes)
}

func weightOf(f iceberg.DataFile) int64 {
	return weigh(f.FileSizeBytes(), len(f.SplitOffsets()), len(f.ValueCounts()))
}

// dataFormat says how a table's data files are written.
type dataFormat struct {
	*fileFormat
	spec        iceberg.PartitionSpec
	partitioner *partitioner
	orderID     int
}

// newDataFormat is for files with the given fields, sorted by those of keyIDs, in a table's present partitioning.
func newDataFormat(metadata table.Metadata, fields []iceberg.NestedField, keyIDs []int) (f *dataFormat, err error) {
	f = &dataFormat{spec: metadata.PartitionSpec()}
	if f.fileFormat, err = newFileFormat(fields); err != nil {
		return nil, err
	}
	if f.op < 0 || f.seq < 0 {
		return nil, fmt.Errorf("it lacks %s or %s", opColumn, seqColumn)
	}
	for _, id := range keyIDs {
		i := slices.IndexFunc(f.leaves, func(l leaf) bool { return l.ID == id })
		if f.key = append(f.key, i); i < 0 {
			return nil, fmt.Errorf("it lacks a column of its key (field id %d)", id)
		}
	}
	for _, order := range metadata.SortOrders() {
		var terms []table.SortField
		for _, term := range order.Fields() {
			terms = append(terms, term)
		}
		if slices.EqualFunc(terms, keyOrder(keyIDs), table.SortField.Equals) {
			f.orderID = order.OrderID()
		}
	}
	f.partitioner, err = newPartitioner(f.spec, f.leaves)
	return f, err
}

func keyOrder(keyIDs []int) (order []table.SortField) {
	for _, id := range keyIDs {
		order = append(order, table.SortField{
			SourceIDs: []int{id}, Transform: iceberg.IdentityTransform{}, Direction: table.SortASC, NullOrder: table.NullsFirst,
		})
	}
	return order
}

func (f *dataFormat) keyLeaves() []leaf { return pick(f.leaves, f.key) }

// newSorter returns one for the format's rows, followed by columns that are not written.
func (f *dataFormat) newSorter(extra ...arrow.DataType) *sorter {
	return newSorter(append(typesOf(f.leaves), extra...), f.key, f.partitioner)
}

// output writes one partition's rows, which come in key order, as files of the target size.
type output struct {
	store     Store
	format    *dataFormat
	partition map[int]any

	open   *fileWriter
	rows   []int32
	closed []iceberg.DataFile
}

// write adds a row group of the rows that keys are tagged with. They go into the file at index len(closed).
func (o *output) write(columns []arrow.Array, keys []key) error {
	if len(keys) == 0 {
		return nil
	}
	if o.open != nil && weigh(o.open.size(), o.open.parquet.Groups(), len(o.format.leaves)) >= targetFileBytes {
		if err := o.endFile(); err != nil {
			return err
		}
	}
	if o.open == nil {
		o.open = &fileWriter{store: o.store, format: o.format.fileFormat}
	}
	return o.open.writeRowGroup(columns, tagsOf(keys, &o.rows))
}

// endFile must be called at the end, even after a failed write.
func (o *output) endFile() error {
	if o.open == nil {
		return nil
	}
	builder, err := o.open.close(iceberg.EntryContentData, o.format.spec, o.partition)
	if o.open = nil; err == nil {
		o.closed = append(o.closed, builder.SortOrderID(o.format.orderID).Build())
	}
	return err
}

// writeSorted writes a sorter's rows as data files. sift, unless nil, may drop some of each part's keys first.
func (f *dataFormat) writeSorted(ctx context.Context, store Store, s *sorter, sift func([]arrow.Array, *keySet)) (files []iceberg.DataFile, err error) {
	var mu sync.Mutex
	err = s.drain(ctx, func(partition map[int]any, rows sortedRows) error {
		out := output{store: store, format: f, partition: partition}
		err := rows(func(columns []arrow.Array, keys *keySet) error {
			if sift != nil {
				sift(columns, keys)
			}
			return out.write(columns, keys.keys)
		})
		err = cmp.Or(err, out.endFile())
		mu.Lock()
		defer mu.Unlock()
		files = append(files, out.closed...)
		return err
	})
	return files, err
}
