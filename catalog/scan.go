package catalog

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go/table"
)

// A batch has about scanBytes of a file, and at most scanRows rows.
const scanBytes, scanRows = 1 << 20, 16 << 10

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
		batchRows := min(1+scanBytes*task.File.Count()/max(task.File.FileSizeBytes(), 1), scanRows)
		_, batches, err := source.Scan(table.WithArrowBatchSize(int(batchRows))).ReadTasks(ctx, tasks[i:i+1])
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
