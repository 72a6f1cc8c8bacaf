package rowtap

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

const (
	headerBytes     = 8
	packetTypeReply = 0x04
	statusLast      = 0x01
	// minPacketBytes is the smallest packet size that a connection can negotiate.
	minPacketBytes = 512

	// windowBytes is how much is decoded at a time: it fits a core's cache.
	windowBytes = 256 << 10
	// MaxRowBytes is the size on the wire past which a row is refused.
	MaxRowBytes = 1 << 30
)

// ErrRowTooLarge is returned for a row of more than MaxRowBytes.
var ErrRowTooLarge = errors.New("a row is larger than 1 GiB")

// message is a window on the payload of a TDS message, with packet headers removed.
type message struct {
	r *bufio.Reader
	// data is the unconsumed payload, a suffix of buf.
	data, buf []byte
	window    int
	ended     bool
}

var messages = sync.Pool{New: func() any { return &message{r: bufio.NewReaderSize(nil, windowBytes)} }}

// newMessage may read ahead, because the server sends nothing after a reply until it is asked.
func newMessage(r io.Reader, window int) *message {
	m := messages.Get().(*message)
	m.r.Reset(r)
	m.data, m.window, m.ended = nil, window, false
	return m
}

func (m *message) release() {
	if cap(m.buf) <= 4*windowBytes {
		messages.Put(m)
	}
}

// more lengthens data, at least doubling it so that a huge row is scanned few times.
func (m *message) more() error {
	switch {
	case m.ended:
		return errors.New("the server's reply ends in the middle of a token")
	case len(m.data) > MaxRowBytes:
		return ErrRowTooLarge
	}
	want := min(max(m.window, 2*len(m.data)), MaxRowBytes+1)
	const maxPacketBytes = 1 << 16
	m.buf = append(slices.Grow(m.buf[:0], want+maxPacketBytes), m.data...)
	for len(m.buf) < want && !m.ended {
		if err := m.readPacket(); err != nil {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return fmt.Errorf("reading the server's reply: %w", err)
		}
	}
	m.data = m.buf
	return nil
}

func (m *message) readPacket() error {
	header, err := m.r.Peek(headerBytes)
	if err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint16(header[2:])) - headerBytes
	if header[0] != packetTypeReply || size < 0 {
		return fmt.Errorf("bad packet header %X", header)
	}
	m.ended = header[1]&statusLast != 0
	if _, err := m.r.Discard(headerBytes); err != nil {
		return err
	}
	m.buf = m.buf[:len(m.buf)+size]
	_, err = io.ReadFull(m.r, m.buf[len(m.buf)-size:])
	return err
}

// packets frames payload as a reply, in packets that are never empty and fit any negotiated size.
func packets(payload []byte) (framed []byte) {
	for len(payload) > 0 {
		n, status := min(len(payload), minPacketBytes-headerBytes), byte(0)
		if n == len(payload) {
			status = statusLast
		}
		framed = binary.BigEndian.AppendUint16(append(framed, packetTypeReply, status), uint16(headerBytes+n))
		framed = append(append(framed, 0, 0, 0, 0), payload[:n]...)
		payload = payload[n:]
	}
	return framed
}
