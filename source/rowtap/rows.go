package rowtap

import "github.com/sqlberg/sqlberg/arrowconv"

// framing says how a column's values are delimited. A positive one is their fixed length.
type framing int8

const (
	byteLength  framing = -iota // one byte; 0 is NULL
	shortLength                 // two bytes; FFFF is NULL
	longLength                  // four bytes; 0 is NULL
	textPointer                 // a pointer after its length (0 is NULL), a stamp, then four bytes
	chunked                     // eight bytes (all ones is NULL), then chunks up to an empty one
)

// scanRows is how many rows are located at a time. It is no power of two, so
// that the columns' cells fall into different cache sets.
const scanRows = 500

var null = arrowconv.Cell{Len: -1}

// rowScanner finds the values in ROW and NBCROW tokens, so that they can be
// converted a column at a time.
type rowScanner struct {
	framings []framing
	chunked  []int
	// cells holds scanRows cells for each column; found is the part that the last scan filled.
	cells []arrowconv.Cell
	found [][]arrowconv.Cell
}

func newRowScanner(framings []framing) *rowScanner {
	s := &rowScanner{
		framings: framings,
		cells:    make([]arrowconv.Cell, scanRows*len(framings)),
		found:    make([][]arrowconv.Cell, len(framings)),
	}
	for column, f := range framings {
		if f == chunked {
			s.chunked = append(s.chunked, column)
		}
	}
	return s
}

// scan locates the whole rows that open b and returns their cells by column, and
// their length. It rewrites those bytes to make chunked values contiguous.
func (s *rowScanner) scan(b []byte) (cells [][]arrowconv.Cell, n int) {
	rows := 0
	for ; rows < scanRows && n < len(b) && (b[n] == tokenRow || b[n] == tokenNBCRow); rows++ {
		end := s.scanRow(b, n, rows)
		if end < 0 {
			break
		}
		n = end
	}
	for column := range s.found {
		s.found[column] = s.cells[column*scanRows:][:rows]
	}
	for _, column := range s.chunked {
		for row, cell := range s.found[column] {
			if cell != null {
				s.found[column][row] = joinChunks(b, int(cell.Start))
			}
		}
	}
	return s.found, n
}

// scanRow returns the end of the row token at b[at], or -1 if b ends first.
func (s *rowScanner) scanRow(b []byte, at, row int) int {
	var nulls []byte
	if at++; b[at-1] == tokenNBCRow {
		end := at + (len(s.framings)+7)/8
		if end > len(b) {
			return -1
		}
		nulls, at = b[at:end], end
	}
	for column, f := range s.framings {
		length := int(f)
		switch {
		case nulls != nil && nulls[column>>3]>>(column&7)&1 != 0:
			length = -1
		case f > 0:
		case f == byteLength:
			if at >= len(b) {
				return -1
			}
			if length, at = int(b[at]), at+1; length == 0 {
				length = -1
			}
		case f == shortLength:
			if at+2 > len(b) {
				return -1
			}
			if length, at = int(le.Uint16(b[at:])), at+2; length == 0xFFFF {
				length = -1
			}
		default:
			var whole bool
			if at, length, whole = scanLarge(b, at, f); !whole {
				return -1
			}
		}
		if length < 0 {
			s.cells[column*scanRows+row] = null
			continue
		}
		s.cells[column*scanRows+row] = arrowconv.Cell{Start: int32(at), Len: int32(length)}
		at += length
	}
	if at > len(b) {
		return -1
	}
	return at
}

// scanLarge locates a value of the rarer framings; length is -1 for NULL. A
// chunked value is given with its chunk lengths still in it.
func scanLarge(b []byte, at int, f framing) (start, length int, whole bool) {
	c := cursor{b: b, at: at}
	switch f {
	case longLength:
		if length = c.number(4); length == 0 {
			length = -1
		}
	case textPointer:
		length = -1
		if pointer := c.number(1); pointer > 0 {
			c.skip(pointer + 8)
			length = int(int32(c.number(4)))
		}
	default:
		if c.number(8) == -1 {
			return c.at, -1, true
		}
		start = c.at
		for size := c.number(4); size > 0; size = c.number(4) {
			c.skip(size)
		}
		return start, c.at - start, !c.short
	}
	return c.at, length, !c.short
}

// joinChunks moves the chunks that start at b[at] together.
func joinChunks(b []byte, at int) arrowconv.Cell {
	start, end := at+4, at+4
	for size := int(le.Uint32(b[at:])); size > 0; size = int(le.Uint32(b[at:])) {
		if at += 4; at != end {
			copy(b[end:], b[at:at+size])
		}
		at, end = at+size, end+size
	}
	return arrowconv.Cell{Start: int32(start), Len: int32(end - start)}
}
