package writers

import (
	"bufio"
	"errors"
	"fmt"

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

// fileWriter writes one Parquet file with version 1 pages and only the PLAIN and
// dictionary encodings, which is what every release of Spark and Trino reads.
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
		if err := w.open(columns, rows); err != nil {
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
			err = g.writeColumn(out, column, rows)
		}
		if err != nil {
			return fmt.Errorf("writing column %s: %w", w.fields[i].Name, err)
		}
	}
	return group.Close()
}

func (w *fileWriter) open(columns []arrow.Array, rows []int32) error {
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd),
		parquet.WithCompressionLevel(1),
		parquet.WithDataPageVersion(parquet.DataPageV1),
		parquet.WithDataPageSize(pageBytes),
		parquet.WithPageIndexEnabled(true),
		parquet.WithStoreDecimalAsInteger(true),
		parquet.WithRootRepetition(parquet.Repetitions.Required),
		parquet.WithDictionaryDefault(false),
	}
	for i, column := range columns {
		if dictionaryPays(column, rows) {
			// The library would otherwise judge again, by the first few rows.
			name := w.fields[i].Name
			options = append(options, parquet.WithDictionaryFor(name, true), parquet.WithDictionaryCostFallbackFor(name, false))
		}
	}
	properties := parquet.NewWriterProperties(options...)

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

// dictionaryPays samples rows from all over the batch, since sorted data repeats only locally.
func dictionaryPays(column arrow.Array, rows []int32) bool {
	const sampleRows, longValue = 4096, 512
	if column.Len() == 1 {
		return len(rows) > 1
	}
	encode, err := encoderFor(column)
	if err != nil {
		return false
	}
	var (
		distinct = map[string]struct{}{}
		sampled  int
		value    []byte
	)
	for i := 0; i < len(rows); i += max(len(rows)/sampleRows, 1) {
		if column.IsValid(int(rows[i])) {
			if value = encode(value[:0], int(rows[i])); len(value) > longValue {
				return false
			}
			if _, seen := distinct[string(value)]; !seen {
				distinct[string(value)] = struct{}{}
			}
			sampled++
		}
	}
	return len(distinct)*10 < sampled*6
}

func (w *fileWriter) size() int64 { return w.parquet.TotalBytesWritten() }

// close releases the file, even after a failed write, and describes it.
func (w *fileWriter) close(content iceberg.ManifestEntryContent) (*iceberg.DataFileBuilder, error) {
	if w.out == nil {
		return nil, w.err
	}
	err := w.err
	if err == nil {
		err = errors.Join(w.parquet.Close(), w.buffered.Flush())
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

func (w *fileWriter) closeAsData() (iceberg.DataFile, error) {
	builder, err := w.close(iceberg.EntryContentData)
	if err != nil {
		return nil, err
	}
	return builder.SortOrderID(keySortOrderID).Build(), nil
}
