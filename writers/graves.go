package writers

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
)

// graves writes the rows that record deletes whose values come from the lake. It must be closed.
type graves struct {
	delta *Delta
	*sorter
	scratch
}

func (d *Delta) newGraves() *graves { return &graves{delta: d, sorter: d.layout.format.newSorter()} }

// exhume passes on the values of some of a file's rows, in order, and deletes those rows unless the table keeps history.
func (g *graves) exhume(f *dataFile, positions *roaring64.Bitmap, use func(positions []uint64, values []arrow.Array) error) error {
	if positions.IsEmpty() {
		return nil
	}
	if !g.delta.layout.Mode.IsHistory() {
		f.deleted.Or(positions)
	}
	groups := func(r *columnReader) (parts []groupPart) {
		rest, end := positions.Iterator(), int64(0)
		for group, meta := range r.MetaData().RowGroups {
			rest.AdvanceIfNeeded(uint64(end))
			if end += meta.NumRows; rest.HasNext() && int64(rest.PeekNext()) < end {
				parts = append(parts, r.wholeGroup(group))
			}
		}
		return parts
	}
	wanted := positions.Iterator()
	useWanted := func(start int64, columns []arrow.Array) error {
		var (
			found []uint64
			rows  []int32
		)
		for wanted.HasNext() && int64(wanted.PeekNext()) < start+int64(columns[0].Len()) {
			position := wanted.Next()
			found, rows = append(found, position), append(rows, int32(int64(position)-start))
		}
		if len(rows) == 0 {
			return nil
		}
		return use(found, takeAll(columns, rows))
	}
	return readFile(g.delta.store, f, g.delta.layout.valueLeaves(), func(r *columnReader) error { return r.readParts(groups(r), useWanted) })
}

func (g *graves) add(values []arrow.Array, s stamps) error {
	if err := g.keys.fill(pick(values, g.delta.layout.Key), values[0].Len()); err != nil {
		return err
	}
	g.keys.sort()
	return g.sorter.add(g.delta.stamped(values, s, &g.seqs), &g.keys)
}

func (g *graves) finish(ctx context.Context) error {
	d := g.delta
	files, err := d.layout.format.writeSorted(ctx, d.store, g.sorter, nil)
	d.add(d.generation, files...)
	return err
}

// deleteFromLake applies the deletes that need the lake's row, once every earlier change is in files. Their keys are tagged with their rows.
func (d *Delta) deleteFromLake(ctx context.Context, c *changes, keys *keySet) error {
	newest, err := d.findNewest(ctx, keys)
	if err != nil {
		return err
	}
	var (
		positions = make([]roaring64.Bitmap, len(d.live))
		rowOf     = map[origin]int32{}
		notFound  []int32
	)
	for _, k := range keys.keys {
		switch v, found := newest[k.tag]; {
		case c.at(k.tag) == Gone && !v.live:
		case found:
			positions[v.origin.file()].Add(v.origin.position())
			rowOf[v.origin] = k.tag
		default:
			notFound = append(notFound, k.tag)
		}
	}

	graves := d.newGraves()
	defer graves.close()
	add := func(values []arrow.Array, rows []int32) error {
		return graves.add(values, stamps{oneString(string(Delete)), take(c.lsns, rows), take(c.committedAt, rows)})
	}
	for i, f := range d.live {
		err := graves.exhume(f, &positions[i], func(positions []uint64, values []arrow.Array) error {
			rows := make([]int32, len(positions))
			for n, position := range positions {
				rows[n] = rowOf[newOrigin(i, position)]
			}
			return add(d.layout.fillGaps(c, rows, values), rows)
		})
		if err != nil {
			return err
		}
	}
	for rows := range slices.Chunk(notFound, readRows) {
		if err := add(takeAll(c.values, rows), rows); err != nil {
			return err
		}
	}
	return graves.finish(ctx)
}

// fillGaps returns the images of some deleted rows, with the lake's values where they have gaps.
func (l *Layout) fillGaps(c *changes, rows []int32, lake []arrow.Array) []arrow.Array {
	filled := make([]arrow.Array, len(lake))
	for i, column := range l.Columns {
		var b columnBuffer
		b.reset(column.Type)
		for n, row := range rows {
			if c.at(row) == Gone || (column.Large || column.NotNull) && c.values[i].IsNull(int(row)) {
				b.gather(lake[i], []int32{int32(n)})
			} else {
				b.gather(c.values[i], rows[n:n+1])
			}
		}
		filled[i] = b.array()
	}
	return filled
}
