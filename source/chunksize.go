package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// ChunkSizer suggests how many rows to read at a time.
type ChunkSizer struct{ rows, rowBytes int64 }

// ChunkSizer goes by the columns' types. Those say nothing of large values, so it measures some.
func (r *Reader) ChunkSizer(ctx context.Context) (ChunkSizer, error) {
	const leastLargeBytes, sampleRows = 1024, 500
	var (
		small, large, measured int64
		lengths                []string
	)
	for _, c := range r.Columns {
		switch size := int64(c.Type.MaxBytes); {
		case c.Type.IsLarge():
			large += leastLargeBytes
			if slices.Contains([]string{"varchar", "nvarchar", "varbinary", "text", "ntext", "image", "xml"}, c.Type.Name) {
				lengths = append(lengths, fmt.Sprintf("ISNULL(CAST(DATALENGTH(t.%s) AS bigint), 0)", quoteName(c.Name)))
			}
		case strings.Contains(c.Type.Name, "var"):
			small += 4 + size/2
		default:
			small += size
		}
	}
	var err error
	// A table with no index is one chunk, whatever its size.
	if len(lengths) > 0 && len(r.order) > 0 && r.EstimatedRows() > sampleRows {
		query := fmt.Sprintf("SELECT ISNULL(AVG(s.bytes), 0) FROM (SELECT TOP (%d) %s AS bytes FROM %s) AS s", sampleRows, strings.Join(lengths, " + "), r.scannedAs())
		err = r.db.each(ctx, r.politely(query), nil, []any{&measured}, func() {})
	}
	return ChunkSizer{r.EstimatedRows(), small + max(large, measured)}, err
}

// Rows is enough for a good data file, yet leaves work for the given number of parallel
// readers. fileRows, unless 0, is how many are known to make such a file.
func (s ChunkSizer) Rows(readers int, fileRows int64) int64 {
	const leastBytes, mostBytes, mostStretch = 32 << 20, 512 << 20, 16
	// The slack keeps a slightly low estimate from leaving a last chunk of a few rows.
	share := s.rows * 101 / 100 / int64(readers)
	return max(min(max(share, leastBytes/s.rowBytes), min(max(mostBytes/s.rowBytes, fileRows), mostStretch*mostBytes/s.rowBytes)), 1)
}
