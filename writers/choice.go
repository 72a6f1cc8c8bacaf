package writers

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// These balance the bytes that compaction writes against the files and deletes that queries read.
const (
	// A file is rewritten once one row in so many is deleted.
	wornAt, thoroughlyWornAt = 10, 100
	// smallFileBytes is the size below which files are merged. A load's own files are larger.
	smallFileBytes = 32 << 20
	// maxSmallFiles is how many a partition may have.
	maxSmallFiles = 8
	// leastFileBytes is what opening a file costs a query, as a size.
	leastFileBytes = 64 << 10
)

// deletedRows takes a shared delete file to be spread evenly.
func (f *dataFile) deletedRows() (rows int64) {
	for _, deletes := range f.own {
		rows += deletes.Count()
	}
	for _, deletes := range f.shared {
		rows += 1 + deletes.Count()/int64(len(deletes.candidates))
	}
	return min(rows, f.Count())
}

func (f *dataFile) liveBytes() int64 {
	return int64(float64(weightOf(f)) * (1 - float64(f.deletedRows())/float64(max(f.Count(), 1))))
}

// choose returns the groups of files that are worth rewriting, each into about one file.
func (c *Compactor) choose() (groups [][]*dataFile) {
	partitions := map[string][]*dataFile{}
	for _, f := range c.files.live {
		id := fmt.Sprintf("%d %#v", f.SpecID(), f.Partition())
		partitions[id] = append(partitions[id], f)
	}
	repartitioning := slices.ContainsFunc(c.files.live, c.hasFormerSpec)
	for _, id := range slices.Sorted(maps.Keys(partitions)) {
		chosen := c.chooseIn(partitions[id], repartitioning)
		if len(c.format.key) > 0 { // Neighbours go together, so that files keep narrow key ranges.
			first := c.format.leaves[c.format.key[0]]
			slices.SortStableFunc(chosen, func(a, b *dataFile) int { return bytes.Compare(a.bounds(first).lower, b.bounds(first).lower) })
		}
		groups = append(groups, pack(chosen, targetFileBytes, func(f *dataFile) int64 { return f.liveBytes() })...)
	}
	// Small partitions share a commit.
	var merged [][]*dataFile
	for _, some := range pack(groups, targetFileBytes, func(group []*dataFile) (size int64) {
		for _, f := range group {
			size += max(f.liveBytes(), leastFileBytes/4)
		}
		return size
	}) {
		merged = append(merged, slices.Concat(some...))
	}
	return merged
}

func (c *Compactor) chooseIn(partition []*dataFile, repartitioning bool) (chosen []*dataFile) {
	var (
		small []*dataFile
		total int64
	)
	for _, f := range partition {
		switch {
		case c.mustRewrite(f):
			chosen, total = append(chosen, f), total+f.liveBytes()
		case f.liveBytes() < smallFileBytes:
			small = append(small, f)
		}
	}
	slices.SortStableFunc(small, func(a, b *dataFile) int { return cmp.Compare(a.liveBytes(), b.liveBytes()) })
	switch {
	case c.Thorough && (len(chosen)+len(small) > 1 || repartitioning): // Any partition may be about to gain rows.
		return append(chosen, small...)
	case len(chosen) == 0 && len(small) <= maxSmallFiles:
		return nil
	}
	// A file joins only if those before it are half as large, so each row is rewritten a few times on its way to a large file.
	var joining int
	for i, f := range small {
		size := max(f.liveBytes(), leastFileBytes)
		if size <= 2*total || len(small)-i >= maxSmallFiles {
			joining = i + 1
		}
		total += size
	}
	return append(chosen, small[:joining]...)
}

func (c *Compactor) mustRewrite(f *dataFile) bool {
	worn := int64(wornAt)
	if c.Thorough {
		worn = thoroughlyWornAt
	}
	// A small file's deletes cost a query too little to be worth a commit of their own.
	costly := c.Thorough || f.FileSizeBytes() >= leastFileBytes
	counts := f.ValueCounts()
	return costly && worn*f.deletedRows() >= f.Count() || c.Thorough && c.hasFormerSpec(f) ||
		slices.ContainsFunc(c.Purged, func(id int) bool { return counts[id] > 0 })
}

func (c *Compactor) hasFormerSpec(f *dataFile) bool { return int(f.SpecID()) != c.format.spec.ID() }
