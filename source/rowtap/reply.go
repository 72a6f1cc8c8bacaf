package rowtap

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Tokens ([MS-TDS] 2.2.7).
const (
	tokenReturnStatus = 0x79
	tokenColMetadata  = 0x81
	tokenTabName      = 0xA4
	tokenColInfo      = 0xA5
	tokenOrder        = 0xA9
	tokenError        = 0xAA
	tokenInfo         = 0xAB
	tokenLoginAck     = 0xAD
	tokenRow          = 0xD1
	tokenNBCRow       = 0xD2
	tokenEnvChange    = 0xE3
	tokenDone         = 0xFD
	tokenDoneProc     = 0xFE
	tokenDoneInProc   = 0xFF
)

// The status bits of the DONE tokens.
const (
	doneMore   = 0x001
	doneCount  = 0x010
	doneFailed = 0x002 | 0x020 | 0x100 // error, attention, server error
)

// maxOtherBytes bounds the tokens kept for the driver; a query produces a few dozen bytes.
const maxOtherBytes = 1 << 20

var le = binary.LittleEndian

// reply splits the tokens of one server reply between a Sink and the driver.
type reply struct {
	in   *message
	sink Sink
	// others is every token but the result's metadata and rows.
	others []byte

	scanner *rowScanner
	rows    uint64
	// counted is set once a DONE has closed the result and confirmed its row count.
	counted, closed, failed, final bool
}

func (r *reply) read() error {
	for len(r.in.data) > 0 || !r.in.ended {
		n, err := r.next(r.in.data)
		if err == nil && n == 0 {
			err = r.in.more()
		}
		if err != nil {
			return err
		}
		r.in.data = r.in.data[n:]
	}
	return nil
}

// next consumes a token, or a run of rows, and returns 0 if b holds no whole one.
func (r *reply) next(b []byte) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	var n int
	switch b[0] {
	case tokenRow, tokenNBCRow:
		return r.nextRows(b)
	case tokenColMetadata:
		return r.nextMetadata(b)
	case tokenDone, tokenDoneProc, tokenDoneInProc:
		n = 13
	case tokenReturnStatus:
		n = 5
	case tokenError, tokenInfo, tokenOrder, tokenEnvChange, tokenTabName, tokenColInfo, tokenLoginAck:
		if len(b) < 3 {
			return 0, nil
		}
		n = 3 + int(le.Uint16(b[1:]))
	default:
		return 0, fmt.Errorf("the server sent the unknown token 0x%02X", b[0])
	}
	if len(b) < n {
		return 0, nil
	}
	if len(r.others) > maxOtherBytes {
		return 0, errors.New("the server sent over 1 MiB of messages with one result")
	}
	r.others = append(r.others, b[:n]...)
	r.failed = r.failed || b[0] == tokenError
	if b[0] >= tokenDone {
		r.done(le.Uint16(b[1:]), le.Uint64(b[5:]))
	}
	return n, nil
}

func (r *reply) nextMetadata(b []byte) (int, error) {
	if r.scanner != nil {
		return 0, errors.New("the server sent a second result")
	}
	wire, framings, n, err := parseMetadata(b)
	if n == 0 {
		return 0, err
	}
	r.scanner = newRowScanner(framings)
	return n, r.sink.Bind(wire)
}

func (r *reply) nextRows(b []byte) (int, error) {
	if r.scanner == nil || r.closed {
		return 0, errors.New("the server sent a row outside a result")
	}
	cells, n := r.scanner.scan(b)
	if n == 0 {
		return 0, nil
	}
	r.rows += uint64(len(cells[0]))
	return n, r.sink.Add(b, cells)
}

func (r *reply) done(status uint16, count uint64) {
	r.failed = r.failed || status&doneFailed != 0
	r.final = status&doneMore == 0
	if r.scanner != nil && !r.closed {
		r.closed, r.counted = true, status&doneCount != 0 && count == r.rows
	}
}

// complete returns nil if the server vouched for exactly the rows that were read.
func (r *reply) complete() error {
	switch {
	case r == nil || r.scanner == nil:
		return errors.New("the server sent no result")
	case r.failed || !r.final:
		return fmt.Errorf("the server broke off the result after %d rows", r.rows)
	case !r.counted:
		return fmt.Errorf("the server did not confirm the %d rows that arrived", r.rows)
	}
	return nil
}
