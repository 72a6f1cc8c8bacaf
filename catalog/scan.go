package catalog

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// batchRows keeps a batch small when rows are large: it has at most a mebibyte
// of the file and, since that may be well compressed, an eighth of a row group.
func batchRows(f iceberg.DataFile) int {
	byBytes := (1 << 20) * f.Count() / max(f.FileSizeBytes(), 1)
	byGroup := f.Count() / int64(8*max(len(f.SplitOffsets()), 1))
	return int(min(1+byBytes, 16+byGroup, 16<<10))
}

// Scan reads the table with iceberg-go's own scanner, which shares no code with
// sqlberg's writers. A limit of 0 reads every row.
func (t *Table) Scan(ctx context.Context, limit int64, use func(arrow.RecordBatch) error) error {
	source := table.New(t.Name.identifier(), t.metadata, "", t.loadFiles, nil)
	explain := func(err error) error { return t.catalog.explain("reading "+t.Name.String(), err) }
	tasks, err := source.Scan().PlanFiles(ctx)
	if err != nil {
		return explain(err)
	}
	var rows int64
	// Given several files, the scanner holds all that it has read ahead of the first.
	for i, task := range tasks {
		_, batches, err := source.Scan(table.WithArrowBatchSize(batchRows(task.File))).ReadTasks(ctx, tasks[i:i+1])
		if err != nil {
			return explain(err)
		}
		for batch, err := range batches {
			if err != nil {
				return explain(err)
			}
			if rows += batch.NumRows(); 0 < limit && limit <= rows {
				return use(batch.NewSlice(0, batch.NumRows()-(rows-limit)))
			}
			if err := use(batch); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}
