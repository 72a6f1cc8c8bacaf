package writers

import (
	"context"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// fileSet is a table's live files, and what one commit is to do to them.
type fileSet struct {
	metadata table.Metadata
	store    Store
	// live is the table's data files, followed by the new ones.
	live   []*dataFile
	shared []*sharedDeletes
	// hasEqualityDeletes is true if another engine has written any.
	hasEqualityDeletes bool
}

// dataFile is a data file, with the rows that a commit deletes from it.
type dataFile struct {
	iceberg.DataFile
	// generation is that of the Apply that wrote the file, or 0 if it is already in the table.
	generation int32
	// own is the table's delete files that name this file alone, and shared those that may name it among others.
	own    []iceberg.DataFile
	shared []*sharedDeletes
	// older holds the positions in own and shared, once they are read.
	older *roaring64.Bitmap

	deleted roaring64.Bitmap
	// dropped means that every row is deleted.
	dropped bool
}

func newFileSet(metadata table.Metadata, store Store, files []iceberg.DataFile) *fileSet {
	s := &fileSet{metadata: metadata, store: store}
	byPath := map[string]*dataFile{}
	for _, f := range files {
		if f.ContentType() == iceberg.EntryContentData {
			s.add(0, f)
			byPath[f.FilePath()] = s.live[len(s.live)-1]
		}
	}
	for _, f := range files {
		switch target := byPath[deleteTarget(f)]; {
		case f.ContentType() == iceberg.EntryContentEqDeletes:
			s.hasEqualityDeletes = true
		case target != nil:
			target.own = append(target.own, f)
		case f.ContentType() == iceberg.EntryContentPosDeletes:
			s.shared = append(s.shared, newSharedDeletes(store, f, s.live))
		}
	}
	return s
}

func (s *fileSet) add(generation int32, files ...iceberg.DataFile) {
	for _, f := range files {
		s.live = append(s.live, &dataFile{DataFile: f, generation: generation})
	}
}

func (f *dataFile) bounds(of leaf) bounds {
	return newBounds(of.Type, f.LowerBoundValues()[of.ID], f.UpperBoundValues()[of.ID])
}

// seqBounds bounds the rows' _cdc_seq.
func (f *dataFile) seqBounds(format *dataFormat) (least, greatest int64) {
	id := format.leaves[format.seq].ID
	least, _ = plainInt(f.LowerBoundValues()[id])
	greatest, known := plainInt(f.UpperBoundValues()[id])
	if !known {
		greatest = math.MaxInt64
	}
	return least, greatest
}

// hasOnly reports whether every row is known to have the same _cdc_op.
func (f *dataFile) hasOnly(op Op, format *dataFormat) bool {
	id := format.leaves[format.op].ID
	return string(f.LowerBoundValues()[id]) == string(op) && string(f.UpperBoundValues()[id]) == string(op)
}

// Result is what a commit must do to the table's files.
type Result struct{ Added, Removed []iceberg.DataFile }

// settle writes the deletes, and decides what becomes of each file.
func (s *fileSet) settle(ctx context.Context) (result Result, err error) {
	outcomes, vectors := make([]Result, len(s.live)), make([]*dataFile, len(s.live))
	err = eachFile(ctx, s.live, manyFiles/2, func(i int, f *dataFile) (err error) {
		var needsDeletes bool
		switch outcomes[i], needsDeletes, err = s.outcome(f); {
		case err != nil || !needsDeletes:
		case s.hasVectors():
			vectors[i] = f
		default:
			var deletes iceberg.DataFile
			deletes, err = s.writeDeletes(f)
			outcomes[i].Added = append(outcomes[i].Added, deletes)
		}
		return err
	})
	if err != nil {
		return result, err
	}
	for _, o := range outcomes {
		result.Added, result.Removed = append(result.Added, o.Added...), append(result.Removed, o.Removed...)
	}
	for _, shared := range s.shared {
		if shared.isDangling() {
			result.Removed = append(result.Removed, shared.DataFile)
		}
	}
	written, err := s.writeVectors(ctx, slices.DeleteFunc(vectors, func(f *dataFile) bool { return f == nil }))
	result.Added = append(result.Added, written...)
	return result, err
}

func (s *fileSet) hasVectors() bool { return s.metadata.Version() >= 3 }

// outcome merges a file's older deletes into f.deleted, which then needs writing unless it has gained nothing or holds every row.
func (s *fileSet) outcome(f *dataFile) (result Result, needsDeletes bool, err error) {
	if !f.dropped && !f.deleted.IsEmpty() {
		// Readers ignore every other position delete for a file that has a vector.
		read := f.ownDeletes
		if s.hasVectors() {
			read = f.olderDeletes
		}
		older, err := read(s.store)
		if err != nil {
			return result, false, err
		}
		f.deleted.Or(older)
		// Some engines leave older deletes out of a vector, or file theirs under another spec, and readers then show those rows.
		all, hidden := int64(f.deleted.GetCardinality()), int64(0)
		if len(f.own) == 1 && f.own[0].SpecID() == f.SpecID() {
			hidden = min(int64(older.GetCardinality()), f.own[0].Count())
		}
		needsDeletes, f.dropped = all > hidden, all == f.Count()
	}
	if needsDeletes || f.dropped {
		result.Removed = slices.Clone(f.own)
	}
	switch isNew := f.generation > 0; {
	case isNew && !f.dropped:
		result.Added = append(result.Added, f.DataFile)
	case !isNew && f.dropped:
		result.Removed = append(result.Removed, f.DataFile)
	}
	return result, needsDeletes && !f.dropped, nil
}
