package writers

import (
	"cmp"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sqlberg/sqlberg/writers/parquetfile"
)

// fileWriter writes one data or delete file.
type fileWriter struct {
	store  Store
	format *fileFormat

	// These are set by the first row group.
	path    string
	out     icebergio.FileWriter
	parquet *parquetfile.Writer

	err error
}

// writeRowGroup writes the given rows of columns, in that order. A column of one value is repeated.
func (w *fileWriter) writeRowGroup(columns []arrow.Array, rows []int32) error {
	if w.err == nil && w.out == nil {
		w.err = w.open()
	}
	if w.err != nil {
		return w.err
	}
	var ops byteValues
	if w.format.op >= 0 {
		ops = bytesOf(columns[w.format.op])
	}
	w.err = w.parquet.Write(parquetfile.Group{Columns: columns[:len(w.format.leaves)], Rows: rows, HasStruct: func(column int, row int32) bool {
		return w.format.leaves[column].image.isIn(ops.at(min(row, int32(len(ops.offsets)-2))))
	}})
	if errors.Is(w.err, parquetfile.ErrNull) {
		w.err = ErrNullKey
	}
	return w.err
}

func (w *fileWriter) open() error {
	parquet, err := w.format.parquet()
	if err != nil {
		return err
	}
	w.path = w.store.NewDataPath(".parquet")
	out, err := w.store.IO().Create(w.path)
	if err == nil {
		w.out, w.parquet = out, parquet.NewWriter(out)
	}
	return err
}

func (w *fileWriter) size() int64 { return w.parquet.Size() }

// close releases the file, even after a failed write, and describes it.
func (w *fileWriter) close(content iceberg.ManifestEntryContent, spec iceberg.PartitionSpec, partition map[int]any) (*iceberg.DataFileBuilder, error) {
	if w.out == nil {
		return nil, w.err
	}
	var footer *format.FileMetaData
	if w.err == nil {
		footer, w.err = w.parquet.Close()
	}
	if err := cmp.Or(w.err, w.out.Close()); err != nil {
		return nil, err
	}
	builder, err := iceberg.NewDataFileBuilder(spec, content, w.path, iceberg.ParquetFile, partition, nil, nil, footer.NumRows, w.size())
	if err != nil {
		return nil, err
	}
	addMetrics(builder, w.format.leaves, footer)
	return builder, nil
}
