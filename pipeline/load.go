package pipeline

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/sqlberg/sqlberg/budget"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
	"github.com/sqlberg/sqlberg/writers"
)

// A round of a load starts no chunk past these limits. They bound the work that a kill can waste.
const (
	roundChunks   = 32
	roundDuration = 30 * time.Second
	// Each round makes a file in every partition.
	partitionedRoundDuration = 2 * time.Minute
)

// loadRound copies the next chunks in parallel and commits them.
func (s *session) loadRound(ctx context.Context) error {
	if s.reader.EstimatedRows() >= largeLoad {
		if err := s.loads.enter(ctx); err != nil {
			return err
		}
		defer s.loads.leave()
	}
	if err := s.db.Settle(ctx, s.head); err != nil {
		return err
	}
	if err := s.reader.CheckUnique(ctx); err != nil {
		return err
	}
	u, err := s.begin()
	if err != nil {
		return err
	}
	defer u.close(ctx)
	load, started := *s.state.Load, time.Now()
	s.meter.update(func(p *Progress) { p.Copied, p.Estimate = load.Rows, max(s.reader.EstimatedRows(), 1) })

	var rows atomic.Int64
	enough := func(chunks int) bool {
		full := chunks == roundChunks || time.Since(started) >= roundDuration
		if s.layout.IsPartitioned() {
			full = time.Since(started) >= partitionedRoundDuration
		}
		return !s.whole && (full || s.loadTimeIsUp())
	}
	load.After, err = s.eachChunk(ctx, load.After, enough, func(ctx context.Context, after, through source.Boundary) error {
		loader := u.NewLoader(s.state.Position.LSN.String())
		err := s.reader.ReadChunk(ctx, s.visibleLSN(), after, through, func(batch arrow.RecordBatch) error {
			rows.Add(batch.NumRows())
			s.meter.update(func(p *Progress) { p.Copied += batch.NumRows() })
			return s.explainWrite(u, loader.Add(batch))
		})
		err = cmp.Or(err, u.tx.Explain(loader.Close()))
		s.fileRows.Store(loader.FileRows())
		return err
	})
	if err != nil {
		return err
	}

	next := s.state
	u.copied = rows.Load()
	load.Rows, load.Took = load.Rows+u.copied, load.Took+time.Since(started)
	if next.Load = &load; load.After == nil {
		next.Load = nil
	}
	if err := s.checkUnfiltered(ctx, load); err != nil {
		return err
	}
	round := writers.Round{Floor: load.Floor, Last: next.Load == nil, Whole: s.whole, LSN: s.state.Position.LSN.String()}
	if err := u.EndRound(ctx, round); err != nil {
		return s.explainWrite(u, err)
	}
	if err := s.commit(ctx, u, next); err != nil {
		return err
	}
	s.leftHead = true
	return nil
}

// checkUnfiltered looks for hidden rows before a load's first commit and its last. If
// only the last finds them, the rounds before it are suspect, and the load is to start over.
func (s *session) checkUnfiltered(ctx context.Context, load loadState) error {
	first := s.state.Load.After == nil
	if !first && load.After != nil {
		return nil
	}
	hidden := s.reader.CheckUnfiltered(ctx, load.Rows)
	if first || problem.KindOf(hidden) != problem.Decision {
		return hidden
	}
	u, err := s.begin()
	if err != nil {
		return err
	}
	defer u.close(ctx)
	s.state.Load = &loadState{Floor: s.nextSeq, Order: load.Order}
	s.note("reload: rows were hidden from the load")
	return cmp.Or(s.commit(ctx, u, s.state), hidden)
}

// visibleLSN is the position that rows must have reached when they are read, or zero if there is none.
func (s *session) visibleLSN() source.LSN {
	if !s.follows() {
		return source.LSN{}
	}
	return s.state.Position.LSN
}

func (m *mirror) loadTimeIsUp() bool { return m.timeIsUp() || m.hasTaken(m.options.SnapshotDuration) }
func (m *mirror) timeIsUp() bool     { return m.hasTaken(m.options.MaxDuration) }

// hasTaken is never true of the limit 0.
func (m *mirror) hasTaken(limit time.Duration) bool {
	return 0 < limit && limit <= time.Since(m.started)
}

// chunkSize returns what gives the rows of the next chunk. It measures the table only if the manifest does not say.
func (s *session) chunkSize(ctx context.Context) (func() int64, error) {
	if s.options.ChunkRows > 0 {
		return func() int64 { return s.options.ChunkRows }, nil
	}
	sizer, err := s.reader.ChunkSizer(ctx)
	return func() int64 { return sizer.Rows(budget.Reads(), s.fileRows.Load()) }, err
}

// eachChunk reads the key ranges past a boundary in parallel, one at least, until there are
// enough. It returns the boundary reached, which is nil at the table's end.
func (s *session) eachChunk(ctx context.Context, after source.Boundary, enough func(chunks int) bool,
	read func(ctx context.Context, after, through source.Boundary) error,
) (source.Boundary, error) {
	chunkRows, err := s.chunkSize(ctx)
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for chunks := 1; ; chunks++ {
			from := after
			through, err := s.reader.NextBoundary(ctx, from, chunkRows())
			if err == nil {
				err = s.chunkReads.enter(ctx)
			}
			if err != nil {
				return err
			}
			group.Go(func() error {
				defer s.chunkReads.leave()
				return read(ctx, from, through)
			})
			if after = through; through == nil || enough(chunks) {
				return nil
			}
		}
	})
	err = group.Wait()
	return after, err
}
