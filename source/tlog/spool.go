package tlog

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sqlberg/sqlberg/tempfile"
)

// ErrTemporaryFile marks a failure of a file that keys spill to.
var ErrTemporaryFile = errors.New("cannot keep changed keys in the temporary folder")

func errSpool(cause error) error {
	if cause == nil || errors.Is(cause, ErrTemporaryFile) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrTemporaryFile, cause)
}

// budget is the memory that spools share.
type budget struct{ used, limit int64 }

// leastSpill keeps small transactions from taking a file each while a large one has the memory.
const leastSpill = 64 << 10

// spool is a run of bytes that only grows. Its start is in a temporary file if the budget has run out.
type spool struct {
	budget  *budget
	file    *tempfile.File
	spilled int64
	held    []byte
	// The file is encrypted, since the keys may be masked in the lake. Only memory has the secret.
	secret cipher.Block
	sealed io.Writer
}

const fileBuffer = 64 << 10

func (s *spool) create() (err error) {
	key := make([]byte, 32)
	rand.Read(key)
	if s.secret, err = aes.NewCipher(key); err != nil {
		return err
	}
	if s.file, err = tempfile.Create("keys"); err != nil {
		return err
	}
	s.sealed = cipher.StreamWriter{S: s.keyStream(), W: io.NewOffsetWriter(s.file, 0)}
	return nil
}

// keyStream can always start at zero, because no other file has the secret and no byte is written twice.
func (s *spool) keyStream() cipher.Stream {
	return cipher.NewCTR(s.secret, make([]byte, aes.BlockSize))
}

func (s *spool) size() int64 { return s.spilled + int64(len(s.held)) }

func (s *spool) Write(b []byte) (n int, err error) {
	s.budget.used -= int64(cap(s.held))
	s.held = append(s.held, b...)
	s.budget.used += int64(cap(s.held))
	if s.budget.used <= s.budget.limit || int64(len(s.held)) < min(leastSpill, s.budget.limit) {
		return len(b), nil
	}
	if s.file == nil {
		if err := s.create(); err != nil {
			return 0, errSpool(err)
		}
	}
	for some := range slices.Chunk(s.held, fileBuffer) { // Each write makes a copy.
		if _, err := s.sealed.Write(some); err != nil {
			return 0, errSpool(err)
		}
	}
	s.spilled += int64(len(s.held))
	s.letGo()
	return len(b), nil
}

// letGo does not reuse the memory, which a reader may have.
func (s *spool) letGo() {
	s.budget.used -= int64(cap(s.held))
	s.held = nil
}

// reader returns what the spool holds now. It may be read during later writes, but not after close.
func (s *spool) reader() *bufio.Reader {
	var all io.Reader = bytes.NewReader(s.held)
	if s.file != nil {
		all = io.MultiReader(cipher.StreamReader{S: s.keyStream(), R: io.NewSectionReader(s.file, 0, s.spilled)}, all)
	}
	return bufio.NewReaderSize(all, int(min(s.size(), fileBuffer)))
}

func (s *spool) copyTo(other *spool) (err error) {
	if s.file == nil {
		_, err = other.Write(s.held)
	} else {
		_, err = io.Copy(other, s.reader())
	}
	return errSpool(err)
}

func (s *spool) close() {
	if s.letGo(); s.file != nil {
		_ = s.file.Close() // Nothing in it is still needed.
	}
	s.file, s.spilled = nil, 0
}
