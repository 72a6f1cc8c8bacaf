package pipeline

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/sqlberg/sqlberg/source"
)

// A round of a load starts no chunk past these limits. They bound the work that a kill can waste.
const (
	roundChunks   = 32
	roundDuration = 30 * time.Second
)

// loadRound copies the next chunks in parallel and commits them.
func (m *mirror) loadRound(ctx context.Context) error {
	u, err := m.begin()
	if err != nil {
		return err
	}
	defer u.tx.Close(ctx)
	load := *m.state.Load
	m.meter.update(func(p *Progress) { p.Copied, p.Estimate = load.Rows, max(m.source.EstimatedRows, 1) })

	var rows atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		chunkRows := cmp.Or(m.options.ChunkRows, m.reader.ChunkRows(parallelReads))
		for chunks, started := 0, time.Now(); chunks < roundChunks && time.Since(started) < roundDuration; chunks++ {
			after := load.After
			through, err := m.reader.NextBoundary(groupCtx, after, chunkRows)
			if err != nil {
				return err
			}
			if err := m.reads.Acquire(groupCtx, 1); err != nil {
				return err
			}
			group.Go(func() error {
				defer m.reads.Release(1)
				return m.copyChunk(groupCtx, u, after, through, &rows)
			})
			if load.After = through; through == nil {
				break
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}

	next := m.state
	load.Rows += rows.Load()
	if next.Load = &load; load.After == nil {
		next.Load = nil
	}
	if err := m.commit(ctx, u, next); err != nil {
		return err
	}
	m.copied = true
	m.report.Copied += rows.Load()
	return nil
}

func (m *mirror) copyChunk(ctx context.Context, u *update, after, through source.Boundary, rows *atomic.Int64) error {
	loader := u.NewLoader(m.state.Position.LSN.String())
	err := m.reader.ReadChunk(ctx, after, through, func(batch arrow.RecordBatch) error {
		rows.Add(batch.NumRows())
		m.meter.update(func(p *Progress) { p.Copied += batch.NumRows() })
		return u.tx.Explain(loader.Add(ctx, batch))
	})
	return cmp.Or(err, u.tx.Explain(loader.Close()))
}
