package writers

import (
	"errors"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// rowRange is the rows of a row group from start up to, but not including, end.
type rowRange struct{ start, end int64 }

// groupPart is what is to be read of a row group.
type groupPart struct {
	group int
	// ranges ascend.
	ranges []rowRange
	// columns has the pages of each of the reader's leaves that the file has.
	columns map[int]*pages
}

// pages is a column's dictionary, if any, and some of its pages, which hold at least a part's rows.
type pages struct {
	spans []span
	rows  []rowRange
}

func (p groupPart) spans() (all []span) {
	for _, column := range p.columns {
		all = append(all, column.spans...)
	}
	return all
}

func (r *columnReader) presentLeaves() []int {
	return slices.DeleteFunc(slices.Clone(r.leaves), func(leaf int) bool { return leaf < 0 })
}

// chunkSpan returns where a column of a row group is.
func (r *columnReader) chunkSpan(group, leaf int) span {
	meta := r.MetaData().RowGroups[group].Columns[leaf].MetaData
	s := span{offset: meta.DataPageOffset, length: meta.TotalCompressedSize}
	if at := meta.GetDictionaryPageOffset(); 0 < at && at < s.offset {
		s.offset = at
	}
	return s
}

func (r *columnReader) wholeGroup(group int) groupPart {
	part := groupPart{group, []rowRange{{0, r.MetaData().RowGroups[group].NumRows}}, map[int]*pages{}}
	for _, leaf := range r.presentLeaves() {
		part.columns[leaf] = &pages{[]span{r.chunkSpan(group, leaf)}, part.ranges}
	}
	return part
}

// partsWith returns the pages that may hold one of keys, judging by the first column.
func (r *columnReader) partsWith(keys keySet) (parts []groupPart, err error) {
	first := r.leaves[0]
	within := func(keys keySet, lower, upper []byte) keySet {
		lower, upper = chunkBounds(r.fields[0].Type, r.MetaData().Schema.Column(first).PhysicalType(), lower, upper)
		return keys.within(newBounds(r.fields[0].Type, lower, upper))
	}
	var (
		keysOf  = make([]keySet, r.NumRowGroups())
		indexes []span
	)
	for group, meta := range r.MetaData().RowGroups {
		if keysOf[group] = keys; meta.Columns[first].MetaData.Statistics != nil {
			keysOf[group] = within(keys, meta.Columns[first].MetaData.Statistics.MinValue, meta.Columns[first].MetaData.Statistics.MaxValue)
		}
		if len(keysOf[group].keys) > 0 {
			indexes = append(indexes, r.indexSpans(group)...)
		}
	}
	if err := r.in.fetch(indexes); err != nil {
		return nil, err
	}
	for group, keys := range keysOf {
		if len(keys.keys) == 0 {
			continue
		}
		part, err := r.pagesWith(group, func(lower, upper []byte) bool { return len(within(keys, lower, upper).keys) > 0 })
		if err != nil {
			return nil, err
		}
		if len(part.ranges) > 0 {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

// indexSpans returns where a row group lists the first column's bounds, and then each column's pages; or nil if it lacks any of that.
func (r *columnReader) indexSpans(group int) []span {
	columns := r.MetaData().RowGroups[group].Columns
	spans := []span{{offset: columns[r.leaves[0]].GetColumnIndexOffset(), length: int64(columns[r.leaves[0]].GetColumnIndexLength())}}
	for _, leaf := range r.presentLeaves() {
		spans = append(spans, span{offset: columns[leaf].GetOffsetIndexOffset(), length: int64(columns[leaf].GetOffsetIndexLength())})
	}
	if slices.ContainsFunc(spans, func(s span) bool { return s.length <= 0 }) {
		return nil
	}
	return spans
}

var errPageIndex = errors.New("its page index is damaged")

// pagesWith returns the pages of a row group whose bounds are admitted.
func (r *columnReader) pagesWith(group int, admits func(lower, upper []byte) bool) (groupPart, error) {
	part, indexes := r.wholeGroup(group), r.indexSpans(group)
	if indexes == nil {
		return part, nil
	}
	var bounds format.ColumnIndex
	if err := r.readIndex(indexes[0], &bounds); err != nil {
		return part, err
	}
	groupRows := part.ranges[0].end
	part.ranges = nil
	for n, leaf := range r.presentLeaves() {
		var index format.OffsetIndex
		if err := r.readIndex(indexes[1+n], &index); err != nil {
			return part, err
		}
		all, chunk := index.PageLocations, r.chunkSpan(group, leaf)
		if len(all) == 0 || all[0].FirstRowIndex != 0 || n == 0 && min(len(bounds.MinValues), len(bounds.MaxValues)) != len(all) {
			return part, errPageIndex
		}
		rowsOf := func(i int) rowRange {
			if i+1 < len(all) {
				return rowRange{all[i].FirstRowIndex, all[i+1].FirstRowIndex}
			}
			return rowRange{all[i].FirstRowIndex, groupRows}
		}
		for i := 0; n == 0 && i < len(all); i++ {
			if admits(bounds.MinValues[i], bounds.MaxValues[i]) {
				part.ranges = appendRange(part.ranges, rowsOf(i))
			}
		}

		chosen, next := &pages{spans: []span{{offset: chunk.offset, length: all[0].Offset - chunk.offset}}}, 0
		for _, wanted := range part.ranges {
			next = max(next, sort.Search(len(all), func(i int) bool { return rowsOf(i).end > wanted.start }))
			for ; next < len(all) && all[next].FirstRowIndex < wanted.end; next++ {
				chosen.spans = append(chosen.spans, span{offset: all[next].Offset, length: int64(all[next].CompressedPageSize)})
				chosen.rows = appendRange(chosen.rows, rowsOf(next))
			}
		}
		if slices.ContainsFunc(chosen.spans, func(s span) bool { return s.length < 0 || s.offset < chunk.offset || s.end() > chunk.end() }) {
			return part, errPageIndex
		}
		chosen.spans = joinAdjacent(chosen.spans)
		part.columns[leaf] = chosen
	}
	return part, nil
}

func appendRange(ranges []rowRange, next rowRange) []rowRange {
	if last := len(ranges) - 1; last >= 0 && ranges[last].end == next.start {
		ranges[last].end = next.end
		return ranges
	}
	return append(ranges, next)
}

func (r *columnReader) readIndex(at span, index any) error {
	encoded := make([]byte, at.length)
	if _, err := r.in.ReadAt(encoded, at.offset); err != nil {
		return err
	}
	return thrift.Unmarshal(new(thrift.CompactProtocol), encoded, index)
}

// before returns how many of the pages' rows come before one of the row group's.
func (p *pages) before(row int64) (n int64) {
	for _, rows := range p.rows {
		n += max(min(rows.end, row)-rows.start, 0)
	}
	return n
}
