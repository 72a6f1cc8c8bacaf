package writers

import (
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// Readers then show the older deletes' rows again, so deleting one of them is news.
func TestAVectorThatLeftOutOlderDeletesIsMended(t *testing.T) {
	lake := newTestTable(t, key1(intType))
	data := lake.load(lake.batch([]string{"0"}, []string{"1"}, []string{"2"}, []string{"3"})).Added[0]
	lake.commit(func(d *Delta) { lake.apply(d, "DD", []string{"0"}, []string{"1"}) })

	upgraded, err := table.NewMetadata(lake.layout.Schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, "mem://lake", iceberg.Properties{"format-version": "3"})
	require.NoError(t, err)
	deleteAt := func(files []iceberg.DataFile, position uint64) Result {
		set := newFileSet(upgraded, lake, files)
		set.live[0].deleted.Add(position)
		result, err := set.settle(t.Context())
		require.NoError(t, err)
		return result
	}
	unmerged := deleteAt([]iceberg.DataFile{data}, 2).Added

	result := deleteAt(slices.Concat(lake.files, unmerged), 0)
	require.Len(t, result.Added, 1)
	require.Len(t, result.Removed, 2)
	positions := roaring64.New()
	require.NoError(t, readVector(lake, result.Added[0], positions))
	require.Equal(t, []uint64{0, 1, 2}, positions.ToArray())

	require.Zero(t, deleteAt(append(result.Added, data), 0), "a whole vector is left alone")
}

func TestDeletesThatAreFiledUnderAnotherSpecAreWrittenAgain(t *testing.T) {
	lake := newTestTable(t, key1(intType))
	data := lake.load(lake.batch([]string{"0"}, []string{"1"})).Added[0]
	deletes := lake.commit(func(d *Delta) { lake.apply(d, "D", []string{"0"}) }).Added[0]
	misfiled, err := iceberg.NewDataFileBuilder(iceberg.NewPartitionSpecID(1), iceberg.EntryContentPosDeletes, deletes.FilePath(),
		iceberg.ParquetFile, nil, nil, nil, deletes.Count(), deletes.FileSizeBytes())
	require.NoError(t, err)
	lake.files = []iceberg.DataFile{data, misfiled.ReferencedDataFile(data.FilePath()).Build()}

	lake.commit(func(d *Delta) { lake.apply(d, "D", []string{"0"}) })
	require.Len(t, lake.files, 2)
	require.Equal(t, data.SpecID(), lake.files[1].SpecID())
	require.Len(t, lake.rows(), 1)
}
