package pipeline

import (
	"context"
	"crypto/rand"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sqlberg/sqlberg/budget"
	"github.com/sqlberg/sqlberg/catalog"
)

const (
	// parallelTables are under way at once, which hides a store's latency. Lanes bound those that need much memory.
	parallelTables = 16
	// Past so many rows, a catch-up or a load needs its lane.
	largeChanges, largeLoad = 2_000, 20_000
	smallBatchBytes         = 1 << 20
)

// eachInParallel does something for each of some tables, parallelTables at a time.
func eachInParallel[T any](tables []T, do func(i int, table T)) {
	var group errgroup.Group
	group.SetLimit(parallelTables)
	for i, table := range tables {
		group.Go(func() error {
			do(i, table)
			return nil
		})
	}
	_ = group.Wait() // Each table keeps its own error.
}

// lane admits so many pieces of work at a time, in order. A nil one admits all.
type lane struct{ places *semaphore.Weighted }

func newLane(places int) *lane { return &lane{semaphore.NewWeighted(int64(places))} }

func (l *lane) enter(ctx context.Context) error {
	if l == nil {
		return nil
	}
	return l.places.Acquire(ctx, 1)
}

func (l *lane) leave() {
	if l != nil {
		l.places.Release(1)
	}
}

// ticket holds one place in a lane or none, however often it is told to enter or leave.
type ticket struct {
	lane  *lane
	taken bool
}

func (t *ticket) enter(ctx context.Context) (err error) {
	if !t.taken {
		err = t.lane.enter(ctx)
		t.taken = err == nil
	}
	return err
}

func (t *ticket) leave() {
	if t.taken {
		t.lane.leave()
		t.taken = false
	}
}

// do runs work in the lane.
func (l *lane) do(ctx context.Context, work func() error) error {
	if err := l.enter(ctx); err != nil {
		return err
	}
	defer l.leave()
	return work()
}

// process is what all the work of one command shares, whichever pipeline it is for.
//
// Nothing deadlocks, because what is held together is always taken in this order: comparisons or tendings,
// rewrites, a table's committer, turns or loads, a read, catchUps.
type process struct {
	// id is in the summary of each commit, and in the log.
	id string
	// Each read holds a batch.
	chunkReads, changeReads *lane
	// These are for large work, until it is committed.
	catchUps, loads, rewrites, comparisons *lane
	// These are nil but in a service, whose goroutines are not limited otherwise.
	turns, tendings *lane
	committers      sync.Map
	// owners holds the position of the pipeline that writes each table.
	owners sync.Map
}

func newProcess() *process {
	reads := newLane(budget.Reads())
	return &process{
		id: rand.Text()[:12], chunkReads: reads, changeReads: reads,
		catchUps: newLane(budget.Reads() + 1), loads: newLane(budget.Reads() + 1), rewrites: newLane(2), comparisons: newLane(2),
	}
}

// newServiceProcess gives changes reads of their own, so that no load keeps a table from them.
func newServiceProcess() *process {
	p := newProcess()
	p.changeReads, p.loads, p.rewrites = newLane(budget.Reads()), newLane(2), newLane(1)
	p.turns, p.tendings = newLane(parallelTables), newLane(parallelTables)
	return p
}

// maxConnections is for the reads, and some small queries beside them.
func maxConnections() int { return 2*budget.Reads() + 5 }

// commitAlone gives a table one committer at a time, so that a process does not race itself.
func (p *process) commitAlone(name catalog.Name) (release func()) {
	lock, _ := p.committers.LoadOrStore(name, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	return lock.(*sync.Mutex).Unlock
}
