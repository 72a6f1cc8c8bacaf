package writers

import (
	"bufio"
	"cmp"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
)

// pageBytes keeps pages small, since finding a key costs a page.
const pageBytes = 128 << 10

// fileWriter writes one Parquet file.
type fileWriter struct {
	store  Store
	fields []iceberg.NestedField

	// These are set by the first row group.
	path     string
	out      icebergio.FileWriter
	buffered *bufio.Writer
	parquet  *file.Writer

	err error
}

func newFileWriter(store Store, fields []iceberg.NestedField) *fileWriter {
	return &fileWriter{store: store, fields: fields}
}

// writeRowGroup writes the given rows of columns, in that order. A column of one value is repeated.
func (w *fileWriter) writeRowGroup(columns []arrow.Array, rows []int32) error {
	if w.err == nil {
		w.err = w.tryRowGroup(columns, rows)
	}
	return w.err
}

func (w *fileWriter) tryRowGroup(columns []arrow.Array, rows []int32) error {
	if w.parquet == nil {
		if err := w.open(); err != nil {
			return err
		}
	}
	group, err := w.parquet.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	g := gatherers.Get().(*gatherer)
	defer g.release()
	for i, column := range columns {
		out, err := group.NextColumn()
		if err == nil {
			err = g.writeColumn(pageWriter{out.(columnWriter), w.fields[i]}, column, rows)
		}
		if err != nil {
			return fmt.Errorf("writing column %s: %w", w.fields[i].Name, err)
		}
	}
	return group.Close()
}

// properties asks for version 1 pages and the default encodings, PLAIN and
// dictionary, which are what every release of Spark and Trino reads.
func (w *fileWriter) properties() *parquet.WriterProperties {
	options := []parquet.WriterProperty{
		parquet.WithDataPageVersion(parquet.DataPageV1),
		// Pages end only in endPage, which keeps statistics short. The library's own limit
		// would drop one bound and keep the other, and some readers then skip rows.
		parquet.WithDataPageSize(math.MaxInt64),
		parquet.WithMaxStatsSize(math.MaxInt32),
		parquet.WithBatchSize(dictionaryPageRows),
		parquet.WithCompression(compress.Codecs.Zstd),
		parquet.WithCompressionLevel(1),
		parquet.WithPageIndexEnabled(true),
		parquet.WithStoreDecimalAsInteger(true),
		parquet.WithRootRepetition(parquet.Repetitions.Required),
	}
	for _, field := range w.fields {
		if field.Type.Equals(iceberg.PrimitiveTypes.String) { // Only text gains from the slower level.
			options = append(options, parquet.WithCompressionLevelFor(field.Name, 3))
		}
	}
	return parquet.NewWriterProperties(options...)
}

func (w *fileWriter) open() error {
	properties := w.properties()
	arrowSchema, err := table.SchemaToArrowSchema(iceberg.NewSchema(0, w.fields...), nil, true, false)
	if err != nil {
		return err
	}
	schema, err := pqarrow.ToParquet(arrowSchema, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	if w.path, w.out, err = w.store.CreateData(); err != nil {
		return err
	}
	w.buffered = bufio.NewWriterSize(w.out, pageBytes)
	w.parquet, err = file.NewParquetWriterWithError(w.buffered, schema.Root(), file.WithWriterProps(properties))
	return err
}

func (w *fileWriter) size() int64 { return w.parquet.TotalBytesWritten() }

// close releases the file, even after a failed write, and describes it.
func (w *fileWriter) close(content iceberg.ManifestEntryContent) (*iceberg.DataFileBuilder, error) {
	if w.out == nil {
		return nil, w.err
	}
	err := w.err
	if err == nil {
		err = cmp.Or(w.parquet.Close(), w.buffered.Flush())
	}
	if closeErr := w.out.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return nil, err
	}
	footer, err := w.parquet.FileMetadata()
	if err != nil {
		return nil, err
	}
	builder, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, content, w.path, iceberg.ParquetFile,
		nil, nil, nil, footer.NumRows, w.size())
	if err != nil {
		return nil, err
	}
	addMetrics(builder, w.fields, footer)
	return builder, nil
}

func (w *fileWriter) closeAsData(layout *Layout) (iceberg.DataFile, error) {
	builder, err := w.close(iceberg.EntryContentData)
	if err != nil {
		return nil, err
	}
	return builder.SortOrderID(layout.OrderID).Build(), nil
}
