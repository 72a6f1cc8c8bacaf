package writers

import (
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/sqlberg/sqlberg/budget"
)

const (
	// blockBytes is small because a merge holds up to one block of each batch that was added.
	blockBytes = 64 << 10
	// A merge passes on about so much at a time, which becomes a row group.
	mergeBytes, mergeRows = 32 << 20, 512 << 10
	// parallelPartitions hides an object store's latency when partitions are small.
	parallelPartitions = 8
)

// merging bounds the rows that the whole process holds to merge them.
var merging = lazyAllowance(func() int { return 2 * budget.Scale(mergeBytes) })

// sorter puts any number of rows in order of partition and key, in bounded memory.
// Its add is safe for concurrent use. It must be closed.
type sorter struct {
	types       []arrow.DataType
	key         []int
	partitioner *partitioner
	spill       spill

	mu         sync.Mutex
	partitions map[string]*sortedPartition
	// firsts holds the first key of each block.
	firsts keySet
}

type sortedPartition struct {
	values map[int]any
	blocks []block
	bytes  int
}

// block is some rows of one partition, in key order.
type block struct {
	extent
	first       key
	rows, bytes int
}

// newSorter takes rows of the given types, of which key indexes those to sort by.
func newSorter(types []arrow.DataType, key []int, p *partitioner) *sorter {
	return &sorter{types: types, key: key, partitioner: p, partitions: map[string]*sortedPartition{}}
}

func (s *sorter) close() {
	if s != nil {
		s.spill.close()
	}
}

// sortSpace is the memory of one add or merge.
type sortSpace struct {
	rows, leftOver rowBuffer
	keys           keySet
	picked         []int32
	bytes          [2][]byte
}

var sortSpaces = sync.Pool{New: func() any { return new(sortSpace) }}

// add takes the rows that the sorted keys are tagged with.
func (s *sorter) add(columns []arrow.Array, keys *keySet) error {
	space := sortSpaces.Get().(*sortSpace)
	defer sortSpaces.Put(space)
	size, rows := 1, 1
	for _, column := range columns {
		size, rows = size+int(column.Data().SizeInBytes()), max(rows, column.Len())
	}
	for _, group := range s.partitioner.split(columns, keys.keys) {
		for part := range slices.Chunk(group.keys, 1+blockBytes*rows/size) {
			space.leftOver.reset(s.types)
			space.leftOver.gather(columns, tagsOf(part, &space.picked))
			space.bytes[0] = space.leftOver.encode(space.bytes[0][:0])
			at, err := s.spill.put(space.bytes[0], &space.bytes[1])
			if err != nil {
				return err
			}
			s.record(group, keys, block{at, part[0], len(part), len(space.bytes[0])})
		}
	}
	return nil
}

func (s *sorter) record(group *partitionRows, keys *keySet, b block) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partitions[group.id]
	if p == nil {
		p = &sortedPartition{values: group.values}
		s.partitions[group.id] = p
	}
	b.first.tail = s.firsts.addTail(keys.tailOf(b.first))
	p.blocks, p.bytes = append(p.blocks, b), p.bytes+b.bytes
}

// sortedRows passes a partition's rows to use, a part at a time. Its keys are in order, and tagged with their rows.
type sortedRows func(use func(columns []arrow.Array, keys *keySet) error) error

// drain gives each partition to read, from several goroutines.
func (s *sorter) drain(ctx context.Context, read func(partition map[int]any, rows sortedRows) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelPartitions)
	for _, p := range s.partitions {
		group.Go(func() error {
			return merging().hold(ctx, int64(min(p.bytes, budget.Scale(mergeBytes))), func() error {
				return read(p.values, func(use func([]arrow.Array, *keySet) error) error { return s.merge(ctx, p.blocks, use) })
			})
		})
	}
	return group.Wait()
}

// merge reads blocks in the order of their first keys. Of the rows in hand, those up
// to the first key of the next block are final, and the rest wait for the next turn.
func (s *sorter) merge(ctx context.Context, blocks []block, use func([]arrow.Array, *keySet) error) error {
	space := sortSpaces.Get().(*sortSpace)
	defer sortSpaces.Put(space)
	slices.SortStableFunc(blocks, func(a, b block) int { return compareKeys(&s.firsts, a.first, &s.firsts, b.first) })
	space.rows.reset(s.types)
	for len(blocks) > 0 && ctx.Err() == nil {
		for size, rows := 0, 0; len(blocks) > 0 && size < budget.Scale(mergeBytes) && rows < budget.Scale(mergeRows); blocks = blocks[1:] {
			encoded, err := s.spill.get(blocks[0].extent, &space.bytes)
			if err != nil {
				return err
			}
			space.rows.decode(encoded, blocks[0].rows)
			size, rows = size+blocks[0].bytes, rows+blocks[0].rows
		}
		columns, keys := space.rows.arrays(), &space.keys
		if err := keys.fill(pick(columns, s.key), columns[0].Len()); err != nil {
			return err
		}
		keys.sort()
		final := sort.Search(len(keys.keys), func(i int) bool {
			return len(blocks) > 0 && compareKeys(keys, keys.keys[i], &s.firsts, blocks[0].first) > 0
		})
		space.leftOver.reset(s.types)
		space.leftOver.gather(columns, tagsOf(keys.keys[final:], &space.picked))
		keys.keys = keys.keys[:final]
		if err := use(columns, keys); err != nil {
			return err
		}
		space.rows.reset(s.types)
		if waiting := space.leftOver.arrays(); waiting[0].Len() > 0 {
			space.rows.gather(waiting, firstRows(&space.picked, waiting[0].Len()))
		}
	}
	return context.Cause(ctx)
}
