package writers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sqlberg/sqlberg/reuse"
)

var (
	// ErrCannotCompact marks a table that another engine has given something that a rewrite would lose.
	ErrCannotCompact = errors.New("the table cannot be compacted")
	// ErrOvertaken means that rewritten files no longer fit the table, as after a rollback.
	ErrOvertaken = errors.New("the table has changed in a way that the rewritten files cannot follow")
)

// Policy says what compaction must know of a table beyond its metadata.
type Policy struct {
	// Key and Purged hold field ids.
	Key, Purged []int
	// Thorough rewrites whatever would make queries faster, and not only what is worth its cost while changes keep coming.
	Thorough bool
}

// Compactor rewrites a table's small and much-deleted files in key order, without their deleted rows.
type Compactor struct {
	Policy
	files  *fileSet
	format *dataFormat
	// sequences holds each data file's sequence number, by path.
	sequences map[string]int64
	groups    [][]*dataFile
}

// NewCompactor chooses among a table's live files.
func NewCompactor(metadata table.Metadata, store Store, entries []iceberg.ManifestEntry, policy Policy) (_ *Compactor, err error) {
	c := &Compactor{Policy: policy, sequences: map[string]int64{}}
	files := make([]iceberg.DataFile, len(entries))
	for i, entry := range entries {
		files[i], c.sequences[entry.DataFile().FilePath()] = entry.DataFile(), entry.SequenceNum()
	}
	c.files = newFileSet(metadata, store, files)
	fields := slices.DeleteFunc(metadata.CurrentSchema().Fields(), func(f iceberg.NestedField) bool { return slices.Contains(policy.Purged, f.ID) })
	if c.files.hasVectors() {
		fields = append(fields, iceberg.RowID(), iceberg.LastUpdatedSequenceNumber())
	}
	if c.format, err = newDataFormat(metadata, fields, policy.Key); err == nil {
		err = c.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCannotCompact, err)
	}
	c.groups = c.choose()
	return c, nil
}

func (c *Compactor) check() error {
	if c.files.hasEqualityDeletes {
		return errors.New("it has equality deletes")
	}
	for _, l := range c.format.leaves {
		if l.InitialDefault != nil {
			return fmt.Errorf("its column %s has a default", l.path)
		}
	}
	return nil
}

// Groups returns how many rewrites are worth making.
func (c *Compactor) Groups() int { return len(c.groups) }

// Rewrite is one group of files, rewritten and not yet committed. It must be closed.
type Rewrite struct {
	inputs []*dataFile

	mu      sync.Mutex
	outputs []rewrittenFile
	origins spill
}

type rewrittenFile struct {
	iceberg.DataFile
	// origins holds the origin of each of its rows, which indexes inputs.
	origins []extent
}

// Rewrite writes the files that are to replace one group.
func (c *Compactor) Rewrite(ctx context.Context, store Store, group int) (*Rewrite, error) {
	r := &Rewrite{inputs: c.groups[group]}
	sorted := c.format.newSorter(arrow.PrimitiveTypes.Int64)
	defer sorted.close()
	err := c.files.sortFiles(ctx, r.inputs, c.format.leaves, sorted, c.inheritLineage)
	if err == nil {
		err = sorted.drain(ctx, func(partition map[int]any, rows sortedRows) error {
			return r.write(&output{store: store, format: c.format, partition: partition}, rows)
		})
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// inheritLineage spells out the row ids and sequence numbers that a version 3 file leaves to its manifest entry.
func (c *Compactor) inheritLineage(f *dataFile, position int64, columns []arrow.Array) {
	if !c.files.hasVectors() || f.FirstRowID() == nil {
		return
	}
	lineage := columns[len(columns)-2:]
	for i, inherited := range []struct{ first, step int64 }{{*f.FirstRowID() + position, 1}, {c.sequences[f.FilePath()], 0}} {
		stored := lineage[i].(*array.Int64)
		values := slices.Clone(stored.Values())
		for row := range values {
			if stored.IsNull(row) {
				values[row] = inherited.first + inherited.step*int64(row)
			}
		}
		lineage[i] = intArray(values)
	}
}

func (r *Rewrite) write(out *output, rows sortedRows) error {
	var (
		origins        = map[int][]extent{}
		picked, buffer []byte
	)
	err := rows(func(columns []arrow.Array, keys *keySet) error {
		if err := out.write(columns, keys.keys); err != nil {
			return err
		}
		written := reuse.Resize(&picked, 8*len(keys.keys))
		gatherFixed[int64](written, columns[len(columns)-1], out.rows[:len(keys.keys)], -1)
		at, err := r.origins.put(written, &buffer)
		origins[len(out.closed)] = append(origins[len(out.closed)], at)
		return err
	})
	err = cmp.Or(err, out.endFile())
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, f := range out.closed {
		r.outputs = append(r.outputs, rewrittenFile{f, origins[i]})
	}
	return err
}

// Close releases temporary files.
func (r *Rewrite) Close() { r.origins.close() }

// Finish returns what a commit must do to the table as it is now, carrying over the rows that were deleted
// since it was rewritten. It may be called again if that commit is lost to another.
func (r *Rewrite) Finish(ctx context.Context, metadata table.Metadata, store Store, files []iceberg.DataFile) (Result, error) {
	now := newFileSet(metadata, store, files)
	if now.hasEqualityDeletes {
		return Result{}, ErrOvertaken
	}
	byPath := map[string]*dataFile{}
	for _, f := range now.live {
		byPath[f.FilePath()] = f
	}
	// since holds the rows deleted from each input. Those of one that is gone are all deleted, or in another engine's files.
	since := make([]*roaring64.Bitmap, len(r.inputs))
	err := eachFile(ctx, r.inputs, fewFiles, func(i int, was *dataFile) error {
		f := byPath[was.FilePath()]
		if since[i] = roaring64.New(); f == nil {
			since[i].AddRange(0, uint64(was.Count()))
			return nil
		}
		if f.dropped = true; len(f.shared)+len(was.shared) == 0 && slices.EqualFunc(f.own, was.own, isSameFile) {
			return nil
		}
		deleted, err := f.olderDeletes(store)
		if err != nil {
			return err
		}
		if !roaring64.AndNot(was.older, deleted).IsEmpty() {
			return ErrOvertaken
		}
		since[i] = roaring64.AndNot(deleted, was.older)
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	untouched := !slices.ContainsFunc(since, func(rows *roaring64.Bitmap) bool { return !rows.IsEmpty() })
	for _, output := range r.outputs {
		if now.add(1, output.DataFile); untouched {
			continue
		}
		if err := r.carryOver(output, since, &now.live[len(now.live)-1].deleted); err != nil {
			return Result{}, err
		}
	}
	return now.settle(ctx)
}

func isSameFile(a, b iceberg.DataFile) bool { return a.FilePath() == b.FilePath() }

func (r *Rewrite) carryOver(output rewrittenFile, since []*roaring64.Bitmap, into *roaring64.Bitmap) error {
	var (
		position uint64
		buffers  [2][]byte
	)
	for _, at := range output.origins {
		origins, err := r.origins.get(at, &buffers)
		if err != nil {
			return err
		}
		for _, from := range arrow.GetData[int64](origins) {
			if since[origin(from).file()].Contains(origin(from).position()) {
				into.Add(position)
			}
			position++
		}
	}
	return nil
}
