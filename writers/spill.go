package writers

import (
	"fmt"
	"slices"
	"sync"

	"github.com/minio/minlz"

	"github.com/sqlberg/sqlberg/reuse"
	"github.com/sqlberg/sqlberg/tempfile"
)

// spillMemoryBytes is how much a spill holds before it starts a file.
const spillMemoryBytes = 8 << 20

// spill keeps compressed blocks of bytes, in a temporary file if they are many. It is safe for concurrent use.
type spill struct {
	mu   sync.Mutex
	held int
	file *tempfile.File
	size int64
}

// extent is a block in a spill: either held, or in its file.
type extent struct {
	held   []byte
	offset int64
	length int
	plain  bool
}

// put stores a block. buffer is working memory.
func (s *spill) put(block []byte, buffer *[]byte) (_ extent, err error) {
	packed := block
	if len(block) <= minlz.MaxBlockSize { // One large value can make it larger.
		if packed, err = minlz.Encode(reuse.Resize(buffer, minlz.MaxEncodedLen(len(block))), block, minlz.LevelFastest); err != nil {
			return extent{}, errSpill(err)
		}
	}
	at := extent{length: len(packed), plain: len(block) > minlz.MaxBlockSize}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held+len(packed) <= spillMemoryBytes {
		s.held += len(packed)
		at.held = slices.Clone(packed)
		return at, nil
	}
	if s.file == nil {
		if s.file, err = tempfile.Create("sort"); err != nil {
			return extent{}, errSpill(err)
		}
	}
	at.offset = s.size
	s.size += int64(len(packed))
	if _, err := s.file.WriteAt(packed, at.offset); err != nil {
		return at, errSpill(err)
	}
	return at, nil
}

func errSpill(cause error) error { return fmt.Errorf("%w: %w", ErrTemporaryFile, cause) }

// get returns a block, which is valid until the buffers are used again.
func (s *spill) get(at extent, buffers *[2][]byte) (_ []byte, err error) {
	packed := at.held
	if packed == nil {
		packed = reuse.Resize(&buffers[0], at.length)
		if _, err := s.file.ReadAt(packed, at.offset); err != nil {
			return nil, errSpill(err)
		}
	}
	if at.plain {
		return packed, nil
	}
	buffers[1], err = minlz.Decode(buffers[1][:cap(buffers[1])], packed)
	return buffers[1], err
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is still needed.
	}
}
