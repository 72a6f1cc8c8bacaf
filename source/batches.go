package source

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sqlberg/sqlberg/arrowconv"
	"github.com/sqlberg/sqlberg/budget"
	"github.com/sqlberg/sqlberg/source/rowtap"
)

// batchBytes is the Arrow size at which a batch is handed over.
const batchBytes = 32 << 20

// readBatches runs a query whose result is the table's columns followed by extra ones, which only change rows have.
func (r *Reader) readBatches(ctx context.Context, decoders *sync.Pool, extra []arrowconv.Column,
	use func(arrow.RecordBatch) error, query string, args ...any,
) error {
	decoder, err := r.decoder(decoders, extra)
	if err != nil {
		return err
	}
	defer decoders.Put(decoder)

	batches := &batcher{Decoder: decoder, use: use}
	pairs := &pairer{Sink: batches, operation: len(r.Columns), omittable: r.omittable}
	var sink rowtap.Sink = batches
	if len(extra) > 0 {
		sink = pairs
	}
	if err := r.tap(ctx, batches, sink, query, args); err != nil {
		return err
	}
	if pairs.isHolding() {
		return r.db.explain(errors.New("the changes end in the middle of an update"))
	}
	return decoder.Flush(use)
}

// decoder returns one for the table's columns followed by extra ones, to be put back in its pool.
func (r *Reader) decoder(pool *sync.Pool, extra []arrowconv.Column) (*arrowconv.Decoder, error) {
	if decoder, ok := pool.Get().(*arrowconv.Decoder); ok {
		return decoder, nil
	}
	columns := make([]arrowconv.Column, len(r.Columns))
	for i, c := range r.Columns {
		columns[i] = c.Column
	}
	decoder, err := arrowconv.NewDecoder(slices.Concat(columns, extra))
	if err == nil {
		decoder.KeptBytes = 2 * budget.Scale(batchBytes)
	}
	return decoder, err
}

// tap runs a query for a sink that feeds batches.
func (r *Reader) tap(ctx context.Context, batches *batcher, sink rowtap.Sink, query string, args []any) error {
	err := rowtap.Query(ctx, r.db.pool, sink, tapSettings+query, args...)
	if batches.useErr != nil {
		return batches.useErr
	}
	return r.db.explain(r.filter.explain(err))
}

// batcher hands over a batch whenever one is full.
type batcher struct {
	*arrowconv.Decoder
	use    func(arrow.RecordBatch) error
	useErr error
	grown  bool
}

func (b *batcher) Add(buf []byte, cells [][]arrowconv.Cell) error {
	if err := b.Decoder.Add(buf, cells); err != nil {
		return err
	}
	// Narrow rows are limited by count, because sorting them costs memory by the row.
	const batchRows, growAt = 512 << 10, 32
	switch size, full := max(b.Size(), b.Rows()*(batchBytes/batchRows)), budget.Scale(batchBytes); {
	case size >= full:
		b.grown, b.useErr = true, b.Flush(b.use)
	case size >= full/growAt && !b.grown:
		// A result that has come this far is likely to fill the batch, and doubling would leave as much again in garbage.
		b.Grow(full/size + 2)
		b.grown = true
	}
	return b.useErr
}
