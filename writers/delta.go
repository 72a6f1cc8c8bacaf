// Package writers turns Arrow batches into the files of one Iceberg commit:
// Parquet data files sorted by key, and position deletes for the rows they replace.
//
// A Delta deletes every older row with a key that it is given, so applying the
// same changes twice is harmless. It writes no equality deletes, and leaves each
// data file with at most one delete file of its own. It commits nothing.
package writers

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
)

// Store is where a table's files are kept.
type Store interface {
	Open(path string) (icebergio.File, error)
	// CreateData starts a new Parquet file of the table, which is durable once closed.
	CreateData() (path string, w icebergio.FileWriter, err error)
}

// Delta gathers one commit's worth of files. It is filled either by Apply, from
// one goroutine, or by any number of concurrent Loaders and then EndRound; last comes Finish.
type Delta struct {
	layout   *Layout
	store    Store
	syncedAt time.Time
	nextSeq  atomic.Int64

	// live is the table's data files, followed by those that Apply has written.
	live []*dataFile
	// pending is the keys given to Apply whose older rows are yet to be found.
	pending keySet
	// generation counts the calls of Apply.
	generation int32

	mu     sync.Mutex
	loaded []iceberg.DataFile
}

// NewDelta starts from a table's live data and delete files. Rows are numbered from nextSeq.
func NewDelta(layout *Layout, store Store, files []iceberg.DataFile, nextSeq int64) *Delta {
	d := &Delta{layout: layout, store: store, syncedAt: time.Now()}
	d.nextSeq.Store(nextSeq)
	byPath := map[string]*dataFile{}
	for _, f := range files {
		if f.ContentType() == iceberg.EntryContentData {
			file := layout.describe(f, 0)
			d.live, byPath[f.FilePath()] = append(d.live, file), file
		}
	}
	for _, f := range files {
		if target := byPath[deleteTarget(f)]; target != nil {
			target.deleteFiles = append(target.deleteFiles, f)
		}
	}
	return d
}

// Result is what a commit must do to the table's files.
type Result struct {
	Added, Removed []iceberg.DataFile
	// NextSeq is above the _cdc_seq of every row written.
	NextSeq int64
}

// Finish writes the delete files.
func (d *Delta) Finish(ctx context.Context) (Result, error) {
	if err := d.resolvePending(ctx); err != nil {
		return Result{}, err
	}
	result := Result{Added: d.loaded, NextSeq: d.nextSeq.Load()}
	outcomes := make([]Result, len(d.live))
	err := eachFile(ctx, d.live, func(i int, f *dataFile) (err error) {
		outcomes[i], err = d.settle(f)
		return err
	})
	for _, o := range outcomes {
		result.Added, result.Removed = append(result.Added, o.Added...), append(result.Removed, o.Removed...)
	}
	return result, err
}

// settle decides what becomes of one data file and its deletes.
func (d *Delta) settle(f *dataFile) (result Result, err error) {
	if f.dropped {
		return Result{Removed: append(slices.Clone(f.deleteFiles), f.DataFile)}, nil
	}
	changed, err := f.mergeOlderDeletes(d.store)
	if err != nil {
		return result, err
	}
	isNew, isEmpty := f.generation > 0, int64(f.deleted.GetCardinality()) == f.Count()
	if isNew && !isEmpty {
		result.Added = append(result.Added, f.DataFile)
	}
	if !changed {
		return result, nil
	}
	result.Removed = slices.Clone(f.deleteFiles)
	if isEmpty {
		if !isNew {
			result.Removed = append(result.Removed, f.DataFile)
		}
		return result, nil
	}
	deletes, err := writeDeletes(d.store, f)
	result.Added = append(result.Added, deletes)
	return result, err
}

// ErrNullKey is returned for a row that has no key.
var ErrNullKey = errors.New("a key column is NULL")
