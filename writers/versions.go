package writers

import (
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sqlberg/sqlberg/reuse"
)

// origin is where a row is: the index of its file in some list, and its position there.
type origin int64

const positionBits = 40

func newOrigin(file int, position uint64) origin {
	return origin(file)<<positionBits | origin(position)
}
func (o origin) file() int        { return int(o >> positionBits) }
func (o origin) position() uint64 { return uint64(o) & (1<<positionBits - 1) }

// version is one row of a key.
type version struct {
	seq int64
	// live is false for a row that records a delete.
	live   bool
	origin origin
}

// versionLeaves are the columns that versionAt takes.
func (f *dataFormat) versionLeaves() []leaf { return []leaf{f.leaves[f.op], f.leaves[f.seq]} }

func versionAt(columns []arrow.Array, row int, at origin) version {
	return version{seqAt(columns[1], row), columns[0].(*array.String).Value(row) != string(Delete), at}
}

// sortFiles gives a sorter the rows of files that are not deleted, each followed by its origin.
// complete, unless nil, may first replace columns of the rows that start at a position.
func (s *fileSet) sortFiles(ctx context.Context, files []*dataFile, leaves []leaf, into *sorter,
	complete func(f *dataFile, position int64, columns []arrow.Array),
) error {
	return eachFile(ctx, files, fewFiles, func(i int, f *dataFile) error {
		older, err := f.olderDeletes(s.store)
		if err != nil {
			return err
		}
		var (
			keys    keySet
			origins []int64
		)
		return readWhole(s.store, f, leaves, func(position int64, columns []arrow.Array) error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			if err := keys.fill(pick(columns, into.key), columns[0].Len()); err != nil {
				return err
			}
			for row := range reuse.Resize(&origins, len(keys.keys)) {
				origins[row] = int64(newOrigin(i, uint64(position)+uint64(row)))
			}
			keys.drop(func(row int32) bool {
				return older.Contains(uint64(position)+uint64(row)) || f.deleted.Contains(uint64(position)+uint64(row))
			})
			if keys.sort(); complete != nil {
				complete(f, position, columns)
			}
			return into.add(append(columns[:len(columns):len(columns)], intArray(origins)), &keys)
		})
	})
}

// eachNewest passes on the row with the highest _cdc_seq of every key in files, from one goroutine.
func (d *Delta) eachNewest(ctx context.Context, files []*dataFile, use func(version)) error {
	format := d.layout.format
	leaves, n := append(format.keyLeaves(), format.versionLeaves()...), len(format.key)
	keyColumns := make([]int, n)
	for i := range keyColumns {
		keyColumns[i] = i
	}
	sorted := newSorter(append(typesOf(leaves), arrow.PrimitiveTypes.Int64), keyColumns, nil)
	defer sorted.close()
	if err := d.sortFiles(ctx, files, leaves, sorted, nil); err != nil {
		return err
	}
	var (
		// current holds the key of newest, whose other rows may come in the next part.
		current keySet
		newest  version
	)
	err := sorted.drain(ctx, func(_ map[int]any, rows sortedRows) error {
		return rows(func(columns []arrow.Array, keys *keySet) error {
			origins := columns[n+2].(*array.Int64).Values()
			for _, k := range keys.keys {
				v := versionAt(columns[n:], int(k.tag), origin(origins[k.tag]))
				if len(current.keys) > 0 && compareKeys(&current, current.keys[0], keys, k) == 0 {
					if v.seq > newest.seq {
						newest = v
					}
					continue
				}
				if len(current.keys) > 0 {
					use(newest)
				}
				current.reset()
				current.addFrom(keys, k, 0)
				newest = v
			}
			return nil
		})
	})
	if err == nil && len(current.keys) > 0 {
		use(newest)
	}
	return err
}

// findNewest returns the row with the highest _cdc_seq of each of the sorted keys that the table has, by its tag. Origins index d.live.
func (d *Delta) findNewest(ctx context.Context, keys *keySet) (map[int32]version, error) {
	var (
		mu      sync.Mutex
		newest  = map[int32]version{}
		indexOf = map[*dataFile]int{}
	)
	for i, f := range d.live {
		indexOf[f] = i
	}
	var readErr error
	err := d.findRows(ctx, d.live, keys, d.layout.format.versionLeaves(), func(r foundRow) {
		older, err := r.file.olderDeletes(d.store)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			readErr, r.file.older = err, &r.file.deleted // The error ends the commit; this only spares further reads.
		} else if !older.Contains(r.position) && !r.file.deleted.Contains(r.position) {
			v := versionAt(r.columns, r.row, newOrigin(indexOf[r.file], r.position))
			if other, ok := newest[r.key.tag]; !ok || v.seq > other.seq {
				newest[r.key.tag] = v
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return newest, readErr
}
