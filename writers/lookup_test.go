package writers

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/budget"
)

func TestALookupReadsAFewPagesThoughItsColumnsBreakAtDifferentRows(t *testing.T) {
	const groupRows = 40_000
	random := rand.New(rand.NewPCG(1, 2))
	table := newTestTable(t, []arrow.DataType{longType, stringType, intType}, stringType)
	rows := make([][]string, 2*groupRows)
	for i := range rows {
		rows[i] = []string{fmt.Sprint(i / 3), fmt.Sprintf("%d %x%x", i%3, random.Uint64(), random.Uint64()), fmt.Sprint(random.IntN(50)), "(null)"}
		if i%4 > 0 {
			rows[i][3] = strings.Repeat("v", i%7)
		}
	}
	own := table.load(table.batch(rows[:groupRows]...), table.batch(rows[groupRows:]...)).Added[0]
	indexed := []parquet.WriterProperty{parquet.WithPageIndexEnabled(true), parquet.WithDataPageSize(8 << 10), parquet.WithBatchSize(37)}
	version2 := append(slices.Clone(indexed), parquet.WithDataPageVersion(parquet.DataPageV2), parquet.WithDictionaryDefault(false),
		parquet.WithEncodingFor("k1", parquet.Encodings.DeltaByteArray), parquet.WithEncodingFor("k2", parquet.Encodings.DeltaBinaryPacked))

	for name, c := range map[string]struct {
		file    iceberg.DataFile
		indexed bool
	}{
		"our own":                    {own, true},
		"version 2 pages":            {table.foreignCopy(own, version2...), true},
		"a dictionary that ran over": {table.foreignCopy(own, append(indexed, parquet.WithDictionaryPageSizeLimit(8<<10))...), true},
		"no page index":              {table.foreignCopy(own), false},
	} {
		find := func(positions ...int) {
			var sought [][]string
			want, got := map[int][]string{}, map[int][]string{}
			for _, at := range positions {
				want[at], sought = rows[at][3:], append(sought, rows[at], []string{rows[at][0], "absent", "0", ""})
			}
			var keys keySet
			require.NoError(t, keys.fill(table.batch(sought...).Columns()[:3], len(sought)))
			keys.sortKeepingLast()
			d := NewDelta(table.layout, table, []iceberg.DataFile{c.file}, 1)
			require.NoError(t, d.findRows(t.Context(), d.live, &keys, table.layout.valueLeaves()[3:], func(r foundRow) {
				got[int(r.position)] = append(got[int(r.position)], strings.Clone(r.columns[0].ValueStr(r.row)))
			}), name)
			require.Equal(t, want, got, name)
		}
		table.bytesRead.Store(0)
		if find(20_000, 70_000); c.indexed {
			require.Less(t, table.bytesRead.Load()-tailBytes, own.ColumnSizes()[2]/4, name)
		}
		find(0, groupRows-1, groupRows, len(rows)-1)
		for _, n := range []int{1, 3, 10, 30, 3000} {
			find(random.Perm(len(rows))[:n]...)
		}
	}
}

func TestTheManyPagesOfALargeRowGroupTakeFewRequests(t *testing.T) {
	const rows, keyBytes = 18_000, 1 << 10 // More than is fetched ahead.
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, keyBytes)
	table := newTestTable(t, []arrow.DataType{intType, arrow.BinaryTypes.Binary})
	b := array.NewRecordBuilder(memory.DefaultAllocator, table.schema)
	for row := range int32(rows) {
		_, _ = random.Read(value)
		b.Field(0).(*array.Int32Builder).Append(row)
		b.Field(1).(*array.BinaryBuilder).Append(value)
	}
	batch := b.NewRecordBatch()
	table.load(batch)
	table.commit(func(d *Delta) {
		require.NoError(t, d.Apply(t.Context(), batch, func(int) Change { return Change{Op: Delete} }))
	})
	require.Empty(t, table.files)
	require.Less(t, table.reads.Load(), int64(15))
}

func TestAFewKeysThatCostWholeFilesAreNotLookedForInAllAtOnce(t *testing.T) {
	const rows, keyBytes = 8_000, 1 << 10
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, keyBytes)
	table := newTestTable(t, []arrow.DataType{intType, arrow.BinaryTypes.Binary})
	b := array.NewRecordBuilder(memory.DefaultAllocator, table.schema)
	for range rows {
		_, _ = random.Read(value)
		b.Field(0).(*array.Int32Builder).Append(1)
		b.Field(1).(*array.BinaryBuilder).Append(value)
	}
	batch := b.NewRecordBatch()
	d := NewDelta(table.layout, table, slices.Repeat(table.load(batch).Added, manyFiles), 1)
	var keys keySet
	require.NoError(t, keys.fill(batch.Columns(), 1))

	// A file's pages are held while its row is passed on.
	var (
		mu                  sync.Mutex
		found, holding, top int
	)
	note := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		holding += change
		found, top = found+max(change, 0), max(top, holding)
	}
	require.NoError(t, d.findRows(t.Context(), d.live, &keys, nil, func(foundRow) {
		note(1)
		time.Sleep(200 * time.Millisecond)
		note(-1)
	}))
	require.Equal(t, manyFiles, found)
	require.LessOrEqual(t, top, 2*budget.Reads())
}

// foreignCopy returns a data file as another engine would write it.
func (t *testTable) foreignCopy(f iceberg.DataFile, properties ...parquet.WriterProperty) iceberg.DataFile {
	r, err := pqarrow.NewFileReader(t.parquet(f), pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	rows, err := r.ReadTable(t.Context())
	require.NoError(t, err)
	var content bytes.Buffer
	require.NoError(t, pqarrow.WriteTable(rows, &content, 50_000, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps()))
	path := t.NewDataPath(".parquet")
	require.NoError(t, t.WriteFile(path, content.Bytes()))
	builder, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, path, iceberg.ParquetFile, nil, nil, nil, f.Count(), int64(content.Len()))
	require.NoError(t, err)
	return builder.Build()
}
