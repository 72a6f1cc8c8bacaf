// Package compare finds the keys whose rows differ between two streams of Arrow
// batches, in any order and in bounded memory, by spilling a digest of each row to disk.
package compare

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/sqlberg/sqlberg/budget"
	"github.com/sqlberg/sqlberg/tempfile"
	"github.com/sqlberg/sqlberg/writers"
)

// Side says where rows come from.
type Side byte

// A key that is seen on the Changing side may differ without being a difference.
const (
	Source Side = iota
	Lake
	Changing
)

// Rows is some rows of one side.
type Rows struct {
	Side    Side
	Columns []arrow.Array
	// Versions, unless nil, numbers the rows so that only the highest of each key counts.
	Versions []int64
	// IsGone, unless nil, tells the rows that stand for no row.
	IsGone func(row int) bool
}

func (r Rows) isGone(row int) bool { return r.IsGone != nil && r.IsGone(row) }

// version is 0 for rows that all count.
func (r Rows) version(row int) uint64 {
	if r.Versions == nil {
		return 0
	}
	return uint64(r.Versions[row]) + 1
}

// Key is the digest of a row's key, or of the whole row if there is no key.
type Key = xxh3.Uint128

const (
	recordBytes = 16 + 8 + 8
	// partitionRows is how many rows of each side are sorted in memory at a time.
	partitionRows = 1 << 20
	maxPartitions = 512
)

// Digests gathers both sides. Add is safe for concurrent use.
type Digests struct {
	// key indexes the batches' columns.
	key []int

	mu         sync.Mutex
	partitions []partition
	// LakeRows is how many rows of the lake the last Compare counted.
	LakeRows int64
}

type partition struct {
	file *tempfile.File
	out  *bufio.Writer
}

// NewDigests prepares for about so many rows on each side. It must be closed.
func NewDigests(key []int, rows int64) (*Digests, error) {
	d := &Digests{key: key}
	for range min(1+rows/int64(budget.Scale(partitionRows)), maxPartitions) {
		file, err := tempfile.Create("verify")
		if err != nil {
			return nil, errors.Join(err, d.Close())
		}
		d.partitions = append(d.partitions, partition{file, bufio.NewWriterSize(file, 32<<10)})
	}
	return d, nil
}

// Close removes the spilled digests.
func (d *Digests) Close() (err error) {
	for _, p := range d.partitions {
		err = errors.Join(err, p.file.Close())
	}
	return err
}

// Add takes some of a side's rows.
func (d *Digests) Add(rows Rows) error {
	records := make([]byte, 0, recordBytes*rows.Columns[0].Len())
	err := eachDigest(rows.Columns, d.key, func(i int, key Key, row uint64) {
		mark := rows.version(i)<<versionShift | uint64(rows.Side)
		if rows.isGone(i) {
			mark |= goneBit
		}
		records = le.AppendUint64(le.AppendUint64(le.AppendUint64(le.AppendUint64(records, key.Hi), key.Lo), row), mark)
	})
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for record := range slices.Chunk(records, recordBytes) {
		if _, err := d.partitions[le.Uint64(record)%uint64(len(d.partitions))].out.Write(record); err != nil {
			return err
		}
	}
	return nil
}

var le = binary.LittleEndian

// Keys returns the digest of each row's key.
func Keys(batch arrow.RecordBatch, key []int) ([]Key, error) {
	columns, keys := make([]arrow.Array, len(key)), make([]Key, batch.NumRows())
	for n, i := range key {
		columns[n] = batch.Column(i)
	}
	return keys, eachDigest(columns, nil, func(row int, k Key, _ uint64) { keys[row] = k })
}

func eachDigest(columns []arrow.Array, key []int, use func(row int, key Key, digest uint64)) error {
	cells, err := cellEncoders(columns)
	if err != nil {
		return err
	}
	var encoded []byte
	for row := range columns[0].Len() {
		encoded = encoded[:0]
		for _, cell := range cells {
			encoded = cell(encoded, row)
		}
		whole := len(encoded)
		for _, i := range key {
			encoded = cells[i](encoded, row)
		}
		if len(key) == 0 {
			use(row, xxh3.Hash128(encoded), 0)
		} else {
			use(row, xxh3.Hash128(encoded[whole:]), xxh3.Hash(encoded[:whole]))
		}
	}
	return nil
}

// cellEncoders tell NULL from every value.
func cellEncoders(columns []arrow.Array) ([]writers.ValueEncoder, error) {
	cells := make([]writers.ValueEncoder, len(columns))
	for i, column := range columns {
		encode, err := writers.EncoderFor(column)
		if err != nil {
			return nil, err
		}
		hasNulls := column.NullN() > 0
		cells[i] = func(dst []byte, row int) []byte {
			if hasNulls && column.IsNull(row) {
				return append(dst, 0)
			}
			return encode(append(dst, 1), row)
		}
	}
	return cells, nil
}

// Tally counts the keys that differ.
type Tally struct {
	// Missing keys are only in the source, and Extra ones only in the lake, or there more often.
	Missing, Extra, Different int64
	// Changing keys differ, but were seen on the Changing side.
	Changing int64
}

// Total returns the number of differences.
func (t Tally) Total() int64 { return t.Missing + t.Extra + t.Different }

type record struct {
	key Key
	row uint64
	// mark holds the side in two bits, then goneBit, then the version.
	mark uint64
}

const goneBit, versionShift = 1 << 2, 3

// Compare tallies what has been added so far, and returns at most limit of the keys that differ.
func (d *Digests) Compare(limit int) (tally Tally, keys []Key, err error) {
	var records []record
	d.LakeRows = 0
	for _, p := range d.partitions {
		if records, err = p.read(records[:0]); err != nil {
			return tally, nil, err
		}
		slices.SortFunc(records, func(a, b record) int {
			if a.key.Hi != b.key.Hi {
				return cmp.Compare(a.key.Hi, b.key.Hi)
			}
			return cmp.Compare(a.key.Lo, b.key.Lo)
		})
		for rest := records; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].key == rest[0].key {
				n++
			}
			lakeRows, differs := tally.count(rest[:n])
			if d.LakeRows += lakeRows; differs && len(keys) < limit {
				keys = append(keys, rest[0].key)
			}
			rest = rest[n:]
		}
	}
	return tally, keys, nil
}

// count takes one key's records, and reports whether they are a difference.
func (t *Tally) count(records []record) (lakeRows int64, differs bool) {
	var (
		seen, sums [Changing + 1]uint64
		newest     uint64
	)
	for _, r := range records {
		newest = max(newest, r.mark>>versionShift)
	}
	for _, r := range records {
		if side := Side(r.mark % goneBit); r.mark&goneBit == 0 && (side != Lake || r.mark>>versionShift == newest) {
			seen[side]++
			sums[side] += r.row
		}
	}
	switch lakeRows = int64(seen[Lake]); {
	case seen[Source] == seen[Lake] && sums[Source] == sums[Lake]:
		return lakeRows, false
	case seen[Changing] > 0:
		t.Changing++
		return lakeRows, false
	case seen[Source] > seen[Lake]:
		t.Missing++
	case seen[Source] < seen[Lake]:
		t.Extra++
	default:
		t.Different++
	}
	return lakeRows, true
}

func (p partition) read(records []record) ([]record, error) {
	if err := p.out.Flush(); err != nil {
		return nil, err
	}
	in := bufio.NewReaderSize(io.NewSectionReader(p.file, 0, 1<<62), 256<<10)
	for b := make([]byte, recordBytes); ; {
		if _, err := io.ReadFull(in, b); errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		records = append(records, record{Key{Hi: le.Uint64(b), Lo: le.Uint64(b[8:])}, le.Uint64(b[16:]), le.Uint64(b[24:])})
	}
}
