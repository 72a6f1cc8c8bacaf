package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sqlberg/sqlberg/reuse"
)

const (
	// Compression starts anew with each page.
	pageBytes, pageRows             = 1 << 20, 64 << 10
	soughtPageBytes, soughtPageRows = 16 << 10, 2 << 10
)

// chunk is one column of a row group. Its offsets count from its own start until moveTo.
type chunk struct {
	meta  format.ColumnMetaData
	pages []format.PageLocation
	// bounds is nil if its pages have none.
	bounds *format.ColumnIndex
	// Its bytes are in out from start.
	out   *bytes.Buffer
	start int
}

func (c *chunk) bytes() []byte { return c.out.Bytes()[c.start:][:c.meta.TotalCompressedSize] }

func (c *chunk) moveTo(offset int64) {
	if c.meta.DataPageOffset > 0 {
		c.meta.DictionaryPageOffset = offset
	}
	c.meta.DataPageOffset, c.out = c.meta.DataPageOffset+offset, nil
	for i := range c.pages {
		c.pages[i].Offset += offset
	}
}

// encoder is the working memory for one chunk at a time.
type encoder struct {
	chunk
	column     *Column
	dictionary dictionary
	compressor compressor

	// levels has each row's definition level, and present the rows that have a value.
	levels       []byte
	present      []int32
	page, packed []byte
}

var (
	encoders = sync.Pool{New: func() any { return new(encoder) }}
	outputs  = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// encodeChunk appends a column of a group to out.
func encodeChunk(out *bytes.Buffer, column *Column, g Group, i int) (chunk, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.column, e.chunk = column, chunk{out: out, start: out.Len(), meta: format.ColumnMetaData{
		Type: format.Type(column.PhysicalType()), PathInSchema: []string(column.ColumnPath()), Codec: format.Zstd, NumValues: int64(len(g.Rows)),
	}}
	defer func() { e.chunk = chunk{} }()
	values, err := valuesOf(column, g.Columns[i])
	if err != nil {
		return chunk{}, err
	}
	present := e.findPresent(g, i)
	if len(present) < len(g.Rows) && column.MaxDefinitionLevel() == 0 {
		return chunk{}, ErrNull
	}
	e.meta.Statistics.NullCount = int64(len(g.Rows) - len(present))
	if !column.Sorted && e.dictionary.build(values, present, g.Columns[i].Len() == 1) {
		err = e.writeIndexes(values)
	} else {
		err = e.writePlain(values, present)
	}
	return e.chunk, err
}

// findPresent sets the levels, and returns where in the array each value is.
func (e *encoder) findPresent(g Group, i int) []int32 {
	array, defined := g.Columns[i], byte(e.column.MaxDefinitionLevel())
	levels, present := reuse.Resize(&e.levels, len(g.Rows)), g.Rows
	memory.Set(levels, defined)
	switch {
	case array.NullN() == array.Len():
		clear(levels)
		present = nil
	case array.Len() == 1:
		present = reuse.Resize(&e.present, len(g.Rows))
		clear(present)
	case array.NullN() > 0:
		validity, offset, n := array.NullBitmapBytes(), int32(array.Data().Offset()), 0
		present = reuse.Resize(&e.present, len(g.Rows))
		for at, row := range g.Rows {
			valid := validity[(row+offset)>>3] >> ((row + offset) & 7) & 1
			levels[at], present[n] = valid*defined, row
			n += int(valid)
		}
		present = present[:n]
	}
	if defined > 1 && len(present) < len(levels) {
		for at, row := range g.Rows {
			if levels[at] == 0 && g.HasStruct(i, row) {
				levels[at] = 1
			}
		}
	}
	return present
}

func (e *encoder) writePlain(values values, present []int32) error {
	var (
		all       bounds
		index     = new(format.ColumnIndex)
		unbounded bool
	)
	_, isText := values.(byteValues)
	e.compressor.begin(isText)
	err := e.eachPage(format.Plain, values.plainSize(len(present)), func(from, to, nulls int) error {
		var page bounds
		if to > from {
			e.page, page = values.appendPlain(e.page, present[from:to])
			page = e.shorten(page, values, statisticsLength)
			unbounded = unbounded || page.lower == nil
		}
		all = all.join(page, values.less)
		// A page's bounds need only tell it from its neighbours.
		page = e.shorten(page, values, min(page.sharedLength()+4, statisticsLength))
		index.MinValues, index.MaxValues = append(index.MinValues, page.lower), append(index.MaxValues, page.upper)
		index.NullPages, index.NullCounts = append(index.NullPages, to == from), append(index.NullCounts, int64(nulls))
		return nil
	})
	if e.meta.Encoding = []format.Encoding{format.Plain, format.RLE}; !unbounded {
		e.bounds = index
		e.setBounds(all, values)
	}
	return err
}

// writeIndexes writes the dictionary that has been built, and pages that refer to it.
func (e *encoder) writeIndexes(values values) (err error) {
	var (
		entries, indexes = e.dictionary.entries, e.dictionary.indexes
		all              bounds
	)
	e.page, all = values.appendPlain(e.page[:0], entries)
	e.setBounds(all, values)
	e.compressor.begin(false)
	if err := e.writePage(&format.PageHeader{
		Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(entries)), Encoding: format.Plain}),
	}); err != nil {
		return err
	}
	e.meta.DataPageOffset, e.meta.Encoding = e.meta.TotalCompressedSize, []format.Encoding{format.Plain, format.RLE, format.RLEDictionary}
	e.meta.EncodingStats = []format.PageEncodingStats{{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1}}
	runs := rle.Encoding{BitWidth: max(bits.Len(uint(len(entries)-1)), 1)}
	return e.eachPage(format.RLEDictionary, len(indexes)*runs.BitWidth/8, func(from, to, _ int) error {
		e.packed, err = runs.EncodeInt32(e.packed, indexes[from:to])
		e.page = append(append(e.page, byte(runs.BitWidth)), e.packed...)
		return err
	})
}

// eachPage cuts the rows, whose values take about so many bytes, into pages. fill appends some of those that are present to e.page.
func (e *encoder) eachPage(encoding format.Encoding, size int, fill func(from, to, nulls int) error) (err error) {
	defined, mostBytes, mostRows := byte(e.column.MaxDefinitionLevel()), pageBytes, pageRows
	if e.column.Sought {
		mostBytes, mostRows = soughtPageBytes, soughtPageRows
	}
	step := min(mostRows, max(mostBytes*len(e.levels)/(size+1), 1))
	for row, value := 0, 0; row < len(e.levels); row += step {
		levels := e.levels[row:min(row+step, len(e.levels))]
		values := bytes.Count(levels, []byte{defined})
		if e.page = e.page[:0]; defined > 0 {
			if e.packed, err = (&rle.Encoding{BitWidth: bits.Len8(defined)}).EncodeLevels(e.packed, levels); err != nil {
				return err
			}
			e.page = append(binary.LittleEndian.AppendUint32(e.page, uint32(len(e.packed))), e.packed...)
		}
		if err := fill(value, value+values, len(levels)-values); err != nil {
			return err
		}
		at := e.meta.TotalCompressedSize
		if err := e.writePage(&format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(len(levels)), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
			Statistics: format.Statistics{NullCount: int64(len(levels) - values)},
		})}); err != nil {
			return err
		}
		e.pages = append(e.pages, format.PageLocation{Offset: at, CompressedPageSize: int32(e.meta.TotalCompressedSize - at), FirstRowIndex: int64(row)})
		value += values
	}
	e.meta.EncodingStats = append(e.meta.EncodingStats, format.PageEncodingStats{PageType: format.DataPage, Encoding: encoding, Count: int32(len(e.pages))})
	return nil
}

// writePage compresses e.page.
func (e *encoder) writePage(header *format.PageHeader) error {
	body := e.compressor.compress(e.page)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(e.page)), int32(len(body))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), header)
	e.out.Write(head)
	e.out.Write(body)
	e.meta.TotalUncompressedSize += int64(len(head) + len(e.page))
	e.meta.TotalCompressedSize += int64(len(head) + len(body))
	return err
}

const (
	// statisticsLength is the length in characters, or bytes, to which long bounds are cut.
	statisticsLength = 256
	// maxBoundBytes limits an upper bound that cannot be cut, like that of a value that opens with many FF bytes.
	maxBoundBytes = 4 << 10
)

func (e *encoder) setBounds(b bounds, values values) {
	b = e.shorten(b, values, statisticsLength)
	e.meta.Statistics.MinValue, e.meta.Statistics.MaxValue = b.lower, b.upper
}

// shorten returns a copy, since bounds of text lie in the batch; or none, if they stay too long.
func (e *encoder) shorten(b bounds, values values, length int) bounds {
	if text, ok := values.(byteValues); ok && b.lower != nil && !e.column.WholeBounds {
		if b.lower, b.upper = Shorten(b.lower, b.upper, length, text.isUTF8); len(b.upper) > maxBoundBytes {
			return bounds{}
		}
	}
	return bounds{bytes.Clone(b.lower), bytes.Clone(b.upper)}
}
