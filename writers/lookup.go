package writers

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/sqlberg/sqlberg/budget"
)

// So many files are read or written at once, to hide an object store's latency: more where little of each is held.
const (
	fewFiles, manyFiles = 4, 32
	fewKeys             = 4 << 10
)

// footerBytes is about what an open file holds for each column of each row group.
const footerBytes = 1 << 10

// Even a few keys can cost much of each file: one without a page index, or whose rows share the key's first column.
// A lookup holds footers first and then pages, and no other read holds either.
var (
	lookupFooters = lazyAllowance(func() int { return budget.Reads() * budget.Scale(2*readBytes) })
	lookupPages   = lazyAllowance(func() int { return budget.Reads() * budget.Scale(4*readBytes) })
)

func eachFile(ctx context.Context, files []*dataFile, atOnce int, do func(i int, f *dataFile) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, f := range files {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return do(i, f)
		})
	}
	return group.Wait()
}

// foundRow is a row whose key was looked for, with the columns that were asked for beside the key.
type foundRow struct {
	file     *dataFile
	position uint64
	key      key
	columns  []arrow.Array
	row      int
}

// findRows passes on every row of files, deleted or not, whose key is in the sorted set; those of one file
// from one goroutine. It reads only the pages whose bounds admit a key, and does not rely on the files being sorted.
func (d *Delta) findRows(ctx context.Context, files []*dataFile, keys *keySet, also []leaf, found func(foundRow)) error {
	fields := d.layout.format.keyLeaves()
	n := len(fields)
	fields = append(fields, also...)
	atOnce := fewFiles
	if len(keys.keys) <= fewKeys {
		atOnce = manyFiles
	}
	return eachFile(ctx, files, atOnce, func(_ int, f *dataFile) error {
		candidates := keys.within(f.bounds(fields[0]))
		if len(candidates.keys) == 0 {
			return nil
		}
		var rows keySet
		match := func(position int64, columns []arrow.Array) error {
			if err := rows.fill(columns[:n], columns[0].Len()); err != nil {
				return err
			}
			candidates.match(&rows, func(row int32, k key) {
				found(foundRow{f, uint64(position) + uint64(row), k, columns[n:], int(row)})
			})
			return nil
		}
		search := func(r *columnReader) error {
			parts, err := r.partsWith(candidates)
			if err != nil {
				return err
			}
			return lookupPages().hold(ctx, r.memoryFor(parts), func() error { return r.readParts(parts, match) })
		}
		footer := int64(len(f.SplitOffsets()) * len(f.ValueCounts()) * footerBytes)
		return lookupFooters().hold(ctx, footer, func() error { return readFile(d.store, f, fields, search) })
	})
}
