package writers

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// testTable is a table without a catalog: a list of files in memory.
type testTable struct {
	*testing.T
	*icebergio.MemFS
	schema  *arrow.Schema
	layout  *Layout
	files   []iceberg.DataFile
	nextSeq int64
	// floor and lastRound are for the next load.
	floor     int64
	lastRound bool

	created, reads, bytesRead atomic.Int64
}

// newTestTable has the columns k0, k1, ... as its key, then v0, v1, ...
func newTestTable(t *testing.T, key []arrow.DataType, values ...arrow.DataType) *testTable {
	var (
		columns    []Column
		fields     []arrow.Field
		keyColumns []int
	)
	for i, typ := range slices.Concat(key, values) {
		name := fmt.Sprint("v", i-len(key))
		if i < len(key) {
			name, keyColumns = fmt.Sprint("k", i), append(keyColumns, i)
		}
		columns, fields = append(columns, Column{Name: name, Type: typ}), append(fields, arrow.Field{Name: name, Type: typ, Nullable: true})
	}
	tt := &testTable{T: t, MemFS: icebergio.NewMemFS(), schema: arrow.NewSchema(fields, nil), nextSeq: 1}
	tt.redesign(Design{Mode: Merge, Columns: columns, Key: keyColumns})
	return tt
}

// redesign lays the table out anew. It must have no files.
func (t *testTable) redesign(design Design) {
	var err error
	t.layout, err = NewLayout(nil, design)
	require.NoError(t, err)
	order := table.UnsortedSortOrder
	if len(design.Key) > 0 {
		order, err = table.NewSortOrder(1, t.layout.Order)
		require.NoError(t, err)
	}
	for i := range t.layout.Partitioning {
		t.layout.Partitioning[i].FieldID, t.layout.Partitioning[i].Name = 1000+i, fmt.Sprint("p", i)
	}
	metadata, err := table.NewMetadata(t.layout.Schema, new(iceberg.NewPartitionSpec(t.layout.Partitioning...)), order, "mem://lake", nil)
	require.NoError(t, err)
	require.NoError(t, t.layout.Bind(metadata))
}

func (t *testTable) partitionBy(column string, transform iceberg.Transform) {
	design := t.layout.Design
	design.PartitionBy = []Partition{{column, transform}}
	t.redesign(design)
}

func (t *testTable) IO() icebergio.WriteFileIO { return t }

func (t *testTable) NewDataPath(extension string) string {
	return fmt.Sprintf("mem://lake/%s/%d%s", strings.Repeat("long", 20), t.created.Add(1), extension)
}

func (t *testTable) Open(path string) (icebergio.File, error) {
	f, err := t.MemFS.Open(path)
	return countedFile{f, t}, err
}

type countedFile struct {
	icebergio.File
	table *testTable
}

func (f countedFile) ReadAt(p []byte, at int64) (int, error) {
	f.table.reads.Add(1)
	f.table.bytesRead.Add(int64(len(p)))
	return f.File.ReadAt(p, at)
}

// batch takes each value in Arrow's text form.
func (t *testTable) batch(rows ...[]string) arrow.RecordBatch {
	b := array.NewRecordBuilder(memory.DefaultAllocator, t.schema)
	for _, row := range rows {
		for i, text := range row {
			if err := b.Field(i).AppendValueFromString(text); err != nil {
				t.Fatal(err)
			}
		}
	}
	return b.NewRecordBatch()
}

func (t *testTable) commit(fill func(*Delta)) Result {
	d := NewDelta(t.layout, t, t.files, t.nextSeq)
	defer d.Close()
	fill(d)
	result, err := d.Finish(t.Context())
	require.NoError(t, err)
	t.nextSeq = d.NextSeq()
	return t.accept(result)
}

func (t *testTable) accept(result Result) Result {
	before := len(t.files)
	t.files = slices.DeleteFunc(t.files, func(f iceberg.DataFile) bool { return slices.Contains(result.Removed, f) })
	require.Len(t, t.files, before-len(result.Removed), "only live files can be removed")
	t.files = append(t.files, result.Added...)
	return result
}

func (t *testTable) load(batches ...arrow.RecordBatch) Result {
	return t.commit(func(d *Delta) {
		loader := d.NewLoader("0x01")
		for _, batch := range batches {
			require.NoError(t, loader.Add(batch))
		}
		require.NoError(t, loader.Close())
		require.NoError(t, d.EndRound(t.Context(), Round{Floor: t.floor, Last: t.lastRound, LSN: "0x01"}))
	})
}

func (t *testTable) apply(d *Delta, ops string, rows ...[]string) {
	require.NoError(t, d.Apply(t.Context(), t.batch(rows...), func(row int) Change {
		return Change{Op: Op(ops[row]), LSN: []byte("0x02")}
	}))
}

func (t *testTable) parquet(f iceberg.DataFile) *file.Reader {
	in, err := t.MemFS.Open(f.FilePath())
	require.NoError(t, err)
	var content bytes.Buffer
	_, err = content.ReadFrom(in)
	require.NoError(t, err)
	require.EqualValues(t, content.Len(), f.FileSizeBytes())
	r, err := file.NewParquetReader(bytes.NewReader(content.Bytes()))
	require.NoError(t, err)
	return r
}

// fileRows reads a whole file the ordinary way.
func (t *testTable) fileRows(f iceberg.DataFile) (rows [][]string) {
	r, err := pqarrow.NewFileReader(t.parquet(f), pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	table, err := r.ReadTable(t.Context())
	require.NoError(t, err)
	for batches := array.NewTableReader(table, -1); batches.Next(); {
		rows = append(rows, texts(batches.RecordBatch())...)
	}
	require.Len(t, rows, int(f.Count()))
	return rows
}

func texts(batch arrow.RecordBatch) (rows [][]string) {
	for i := range int(batch.NumRows()) {
		row := make([]string, batch.NumCols())
		for n, column := range batch.Columns() {
			row[n] = strings.Clone(column.ValueStr(i))
		}
		rows = append(rows, row)
	}
	return rows
}

// rows returns the live rows with their stamps, and checks the shape of the delete files.
func (t *testTable) rows() (live [][]string) {
	deleted := map[string]map[string]bool{}
	for _, f := range t.files {
		if f.ContentType() == iceberg.EntryContentData {
			continue
		}
		target := deleteTarget(f)
		require.NotContains(t, deleted, target, "a data file has one delete file at most")
		require.True(t, slices.ContainsFunc(t.files, func(f iceberg.DataFile) bool { return f.FilePath() == target }), "a dangling delete file")
		deleted[target] = map[string]bool{}
		for _, row := range t.fileRows(f) {
			require.Equal(t, target, row[0])
			deleted[target][row[1]] = true
		}
	}
	for _, f := range t.files {
		if f.ContentType() == iceberg.EntryContentData {
			for position, row := range t.fileRows(f) {
				if !deleted[f.FilePath()][fmt.Sprint(position)] {
					live = append(live, row)
				}
			}
		}
	}
	return live
}

var (
	intType    = arrow.PrimitiveTypes.Int32
	longType   = arrow.PrimitiveTypes.Int64
	stringType = arrow.BinaryTypes.String
)

func decimalType(precision int32) arrow.DataType {
	return &arrow.Decimal128Type{Precision: precision, Scale: 2}
}

func key1(typ arrow.DataType) []arrow.DataType { return []arrow.DataType{typ} }
