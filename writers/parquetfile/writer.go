package parquetfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/sqlberg/sqlberg/budget"
)

const magic = "PAR1"

// ErrNull is returned for a NULL in a required column.
var ErrNull = errors.New("a required column is NULL")

// Writer writes one file.
type Writer struct {
	format *Format
	// out keeps its first error, which Flush returns.
	out    *bufio.Writer
	size   int64
	footer format.FileMetaData
	// chunks holds each row group's.
	chunks [][]chunk
}

// NewWriter starts a file.
func (f *Format) NewWriter(out io.Writer) *Writer {
	w := &Writer{format: f, out: bufio.NewWriterSize(out, 32<<10), footer: f.footer}
	w.write([]byte(magic))
	return w
}

func (w *Writer) write(p []byte) (at int64) {
	_, _ = w.out.Write(p)
	w.size += int64(len(p))
	return w.size - int64(len(p))
}

// Size returns the bytes written so far.
func (w *Writer) Size() int64 { return w.size }

// Groups returns how many row groups have been written.
func (w *Writer) Groups() int { return len(w.chunks) }

// Group is a row group.
type Group struct {
	// Columns has an array for each leaf. One of a single value is repeated.
	Columns []arrow.Array
	// Rows are those to write, in that order, and are one at least.
	Rows []int32
	// HasStruct tells, for a NULL within a struct, whether the struct itself is there. Where it is not, every member must be NULL.
	HasStruct func(column int, row int32) bool
}

// bytesPerCore is the least work that is worth a goroutine.
const bytesPerCore = 256 << 10

// bytes estimates the size of the rows.
func (g Group) bytes() (size int) {
	for _, column := range g.Columns {
		size += int(column.Data().SizeInBytes()) * len(g.Rows) / max(column.Len(), len(g.Rows))
	}
	return size
}

// Write adds a row group. Its columns are encoded on as many cores as the budget allows.
func (w *Writer) Write(g Group) error {
	var (
		chunks = make([]chunk, len(g.Columns))
		taken  atomic.Int64
		cores  errgroup.Group
	)
	for range min(budget.Encoders(), len(chunks), 1+g.bytes()/bytesPerCore) {
		out := outputs.Get().(*bytes.Buffer)
		defer outputs.Put(out)
		out.Reset()
		cores.Go(func() (err error) {
			for i := int(taken.Add(1)) - 1; i < len(chunks); i = int(taken.Add(1)) - 1 {
				if chunks[i], err = encodeChunk(out, &w.format.Columns[i], g, i); err != nil {
					return fmt.Errorf("writing column %s: %w", w.format.Columns[i].Path(), err)
				}
			}
			return nil
		})
	}
	if err := cores.Wait(); err != nil {
		return err
	}
	group := format.RowGroup{NumRows: int64(len(g.Rows)), FileOffset: w.size, Ordinal: int16(len(w.chunks))}
	for i := range chunks {
		c := &chunks[i]
		c.moveTo(w.write(c.bytes()))
		group.TotalByteSize, group.TotalCompressedSize = group.TotalByteSize+c.meta.TotalUncompressedSize, group.TotalCompressedSize+c.meta.TotalCompressedSize
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: c.meta})
	}
	w.chunks, w.footer.RowGroups, w.footer.NumRows = append(w.chunks, chunks), append(w.footer.RowGroups, group), w.footer.NumRows+group.NumRows
	return w.out.Flush()
}

// Close writes the page indexes and the footer, and returns that.
func (w *Writer) Close() (_ *format.FileMetaData, err error) {
	put := func(v any) (at int64, length int32) {
		encoded, marshalErr := thrift.Marshal(new(thrift.CompactProtocol), v)
		err = errors.Join(err, marshalErr)
		return w.write(encoded), int32(len(encoded))
	}
	for g, chunks := range w.chunks {
		for i, c := range chunks {
			if at := &w.footer.RowGroups[g].Columns[i]; c.bounds != nil {
				at.ColumnIndexOffset, at.ColumnIndexLength = put(c.bounds)
			}
		}
	}
	for g, chunks := range w.chunks {
		for i, c := range chunks {
			at := &w.footer.RowGroups[g].Columns[i]
			at.OffsetIndexOffset, at.OffsetIndexLength = put(&format.OffsetIndex{PageLocations: c.pages})
		}
	}
	_, length := put(&w.footer)
	w.write(append(binary.LittleEndian.AppendUint32(nil, uint32(length)), magic...))
	return &w.footer, errors.Join(err, w.out.Flush())
}
