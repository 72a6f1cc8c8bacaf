package writers

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

func (t *testTable) compactor(policy Policy) *Compactor {
	var entries []iceberg.ManifestEntry
	for _, f := range t.files {
		entries = append(entries, iceberg.NewManifestEntry(iceberg.EntryStatusADDED, new(int64(1)), new(int64(1)), nil, f))
	}
	policy.Key = pick(t.layout.fieldIDs, t.layout.Key)
	c, err := NewCompactor(t.layout.metadata, t, entries, policy)
	require.NoError(t, err)
	return c
}

func (t *testTable) rewrite() *Rewrite {
	c := t.compactor(Policy{Thorough: true})
	require.Equal(t, 1, c.Groups())
	r, err := c.Rewrite(t.Context(), t, 0)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

func (t *testTable) finish(r *Rewrite) (Result, error) {
	return r.Finish(t.Context(), t.layout.metadata, t, t.files)
}

func sortedRowsOf(t *testTable) [][]string {
	return slices.SortedFunc(slices.Values(t.rows()), slices.Compare)
}

func TestCompactionCarriesOverTheChangesThatArriveMeanwhile(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		table := newTestTable(t, key1(intType), longType)
		if seed%2 == 1 {
			table.partitionBy("v0", iceberg.BucketTransform{NumBuckets: 2})
		}
		change := func(commits int) {
			for range commits {
				var (
					ops  string
					rows [][]string
				)
				for range 1 + random.IntN(30) {
					ops, rows = ops+string("UUUD"[random.IntN(4)]), append(rows, []string{fmt.Sprint(100 + random.IntN(60)), fmt.Sprint(random.Int64())})
				}
				table.commit(func(d *Delta) { table.apply(d, ops, rows...) })
			}
		}
		change(8)
		r := table.rewrite()
		for _, output := range r.outputs {
			require.True(t, slices.IsSortedFunc(table.fileRows(output), slices.Compare), "seed %d", seed)
			require.Equal(t, 1, *output.SortOrderID())
		}
		change(random.IntN(3))
		_, err := table.finish(r) // This commit is lost to another.
		require.NoError(t, err)
		change(random.IntN(3))
		want := sortedRowsOf(table)
		result, err := table.finish(r)
		require.NoError(t, err)
		table.accept(result)
		require.Equal(t, want, sortedRowsOf(table), "seed %d", seed)
		for _, input := range r.inputs {
			require.NotContains(t, table.files, input.DataFile)
		}
	}
}

func TestCompactionDoesNotOutliveARollback(t *testing.T) {
	table := newTestTable(t, key1(intType))
	table.load(table.batch([]string{"1"}, []string{"2"}))
	before := slices.Clone(table.files)
	table.commit(func(d *Delta) { table.apply(d, "D", []string{"1"}) })
	r := table.rewrite()
	table.files = before
	_, err := table.finish(r)
	require.ErrorIs(t, err, ErrOvertaken)
}

func TestCompactionAppliesAndRemovesAnotherEnginesSharedDeletes(t *testing.T) {
	table := newTestTable(t, key1(intType))
	first, second := table.load(table.batch([]string{"1"}, []string{"2"})).Added[0], table.load(table.batch([]string{"3"}, []string{"4"})).Added[0]
	table.schema = arrow.NewSchema([]arrow.Field{{Type: stringType}, {Type: longType}}, nil)
	w := fileWriter{store: table, format: deleteFormat()}
	require.NoError(t, w.writeRowGroup(table.batch([]string{first.FilePath(), "0"}, []string{second.FilePath(), "1"}).Columns(), []int32{0, 1}))
	shared, err := w.close(iceberg.EntryContentPosDeletes, *iceberg.UnpartitionedSpec, nil)
	require.NoError(t, err)
	table.files = append(table.files, shared.Build())

	result, err := table.finish(table.rewrite())
	require.NoError(t, err)
	table.accept(result)
	require.Len(t, table.files, 1)
	rows := table.rows()
	require.Len(t, rows, 2)
	require.Equal(t, []string{"2", "3"}, []string{rows[0][0], rows[1][0]})
}

func TestCompactionIsRareAndKeepsFilesFew(t *testing.T) {
	table := newTestTable(t, key1(intType))
	var rewrites int
	for i := range 200 {
		table.commit(func(d *Delta) { table.apply(d, "I", []string{fmt.Sprint(i)}) })
		if c := table.compactor(Policy{}); c.Groups() > 0 {
			r, err := c.Rewrite(t.Context(), table, 0)
			require.NoError(t, err)
			result, err := table.finish(r)
			require.NoError(t, err)
			table.accept(result)
			r.Close()
			rewrites++
		}
		require.LessOrEqual(t, len(table.files), maxSmallFiles)
	}
	require.Equal(t, 24, rewrites)
	require.Len(t, table.rows(), 200)
}

func TestAWideTableGetsShortFootersWhichCompactionLeavesAlone(t *testing.T) {
	const columns, groupsInFile = 1024, 17
	table := newTestTable(t, key1(intType), slices.Repeat([]arrow.DataType{intType}, columns-1-len(stampFields(Merge)))...)
	rowOf := func(key int) arrow.RecordBatch {
		return table.batch(append([]string{fmt.Sprint(key)}, slices.Repeat([]string{"(null)"}, table.schema.NumFields()-1)...))
	}
	var batches []arrow.RecordBatch
	for key := range 2*groupsInFile + 1 {
		batches = append(batches, rowOf(key))
	}
	var groups []int
	for _, f := range table.load(batches...).Added {
		groups = append(groups, table.parquet(f).NumRowGroups())
		require.Less(t, table.parquet(f).MetaData().Size(), 2_000_000)
	}
	require.Equal(t, []int{groupsInFile, groupsInFile, 1}, groups)
	require.Zero(t, table.compactor(Policy{Thorough: true}).Groups())

	table.load(rowOf(100))
	require.Len(t, table.rewrite().inputs, 2, "files of one row group are small")
}

func TestThoroughCompactionAfterRepartitioningLeavesOneFile(t *testing.T) {
	parted := newTestTable(t, key1(intType), longType)
	parted.load(parted.batch([]string{"1", "7"}))
	spec := iceberg.NewPartitionSpecID(1, iceberg.PartitionField{SourceIDs: []int{2}, FieldID: 1000, Name: "v0", Transform: iceberg.IdentityTransform{}})
	metadata, err := table.UpdateTableMetadata(parted.layout.metadata, []table.Update{table.NewAddPartitionSpecUpdate(&spec, false), table.NewSetDefaultSpecUpdate(-1)}, "")
	require.NoError(t, err)
	require.NoError(t, parted.layout.Bind(metadata))
	parted.commit(func(d *Delta) { parted.apply(d, "I", []string{"2", "7"}) })

	result, err := parted.finish(parted.rewrite())
	require.NoError(t, err)
	parted.accept(result)
	require.Len(t, parted.files, 1)
	require.Len(t, parted.rows(), 2)
}
