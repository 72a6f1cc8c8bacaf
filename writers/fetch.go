package writers

import (
	"cmp"
	"io"
	"slices"
	"sort"

	icebergio "github.com/apache/iceberg-go/io"
	"golang.org/x/sync/errgroup"
)

const (
	// Ranges that are closer than joinedGap are fetched as one, up to joinedBytes.
	joinedGap, joinedBytes = 4 << 10, 4 << 20
	// tailBytes hold the footer of most files.
	tailBytes = 64 << 10
)

// fetches bounds the requests of the whole process.
var fetches = make(chan struct{}, 64)

// span is a range of a file, and its bytes once they are fetched.
type span struct {
	offset, length int64
	bytes          []byte
}

func (s span) end() int64 { return s.offset + s.length }

func lengthOf(spans []span) (total int64) {
	for _, s := range spans {
		total += s.length
	}
	return total
}

// joinAdjacent makes one of spans that touch, since each that has not been fetched ahead costs a request.
func joinAdjacent(spans []span) (joined []span) {
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && joined[last].end() == s.offset && joined[last].length < joinedBytes {
			joined[last].length += s.length
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// fetchedFile serves a reader that asks for one range after another from requests that were made all at once.
type fetchedFile struct {
	icebergio.File
	spans []span
	// spliced makes a read at one of its offsets get those ranges, one after the other.
	spliced map[int64][]span
}

// fetch replaces the ranges that are held.
func (f *fetchedFile) fetch(wanted []span) error {
	slices.SortFunc(wanted, func(a, b span) int { return cmp.Compare(a.offset, b.offset) })
	var joined []span
	for _, s := range wanted {
		if last := len(joined) - 1; last >= 0 && (s.offset < joined[last].end() || s.offset < joined[last].end()+joinedGap && joined[last].length < joinedBytes) {
			joined[last].length = max(joined[last].length, s.end()-joined[last].offset)
		} else if s.length > 0 {
			joined = append(joined, s)
		}
	}
	var requests errgroup.Group
	for i := range joined {
		fetches <- struct{}{}
		requests.Go(func() error {
			defer func() { <-fetches }()
			s := &joined[i]
			s.bytes = make([]byte, s.length)
			if n, err := f.File.ReadAt(s.bytes, s.offset); n < len(s.bytes) {
				return cmp.Or(err, io.ErrUnexpectedEOF)
			}
			return nil
		})
	}
	err := requests.Wait()
	f.spans = joined
	return err
}

func (f *fetchedFile) ReadAt(p []byte, offset int64) (n int, err error) {
	pieces, ok := f.spliced[offset]
	if !ok {
		return f.readAt(p, offset)
	}
	for _, piece := range pieces {
		read, err := f.readAt(p[n:][:min(int(piece.length), len(p)-n)], piece.offset)
		if n += read; err != nil {
			return n, err
		}
	}
	return n, nil
}

func (f *fetchedFile) readAt(p []byte, offset int64) (int, error) {
	end := offset + int64(len(p))
	if i := sort.Search(len(f.spans), func(i int) bool { return f.spans[i].end() >= end }); i < len(f.spans) && f.spans[i].offset <= offset {
		return copy(p, f.spans[i].bytes[offset-f.spans[i].offset:]), nil
	}
	if len(p) == 0 {
		return 0, nil
	}
	return f.File.ReadAt(p, offset)
}
