package source

import (
	"bytes"
	"encoding/hex"
	"fmt"
)

// LSN is a log sequence number. The zero LSN precedes all others.
type LSN [10]byte

// Before reports whether l precedes other in the log.
func (l LSN) Before(other LSN) bool { return bytes.Compare(l[:], other[:]) < 0 }

// Previous returns the LSN just below a non-zero l.
func (l LSN) Previous() LSN {
	for i := len(l) - 1; i >= 0; i-- {
		if l[i]--; l[i] != 0xFF {
			break
		}
	}
	return l
}

// Next returns the LSN just above l.
func (l LSN) Next() LSN {
	for i := len(l) - 1; i >= 0; i-- {
		if l[i]++; l[i] != 0 {
			break
		}
	}
	return l
}

// AppendText appends the one printed form, a T-SQL literal that sorts as the LSN does.
func (l LSN) AppendText(dst []byte) ([]byte, error) {
	const digits = "0123456789ABCDEF"
	dst = append(dst, "0x"...)
	for _, b := range l {
		dst = append(dst, digits[b>>4], digits[b&15])
	}
	return dst, nil
}

// MarshalText implements encoding.TextMarshaler.
func (l LSN) MarshalText() ([]byte, error) { return l.AppendText(nil) }

func (l LSN) String() string {
	text, _ := l.MarshalText()
	return string(text)
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *LSN) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, bytes.TrimPrefix(text, []byte("0x")))
	if err != nil {
		return fmt.Errorf("not an LSN: %w", err)
	}
	return l.Scan(raw)
}

// Scan implements sql.Scanner. NULL gives the zero LSN.
func (l *LSN) Scan(value any) error {
	raw, _ := value.([]byte)
	if value != nil && len(raw) != len(l) {
		return fmt.Errorf("an LSN has %d bytes, not %d", len(l), len(raw))
	}
	*l = LSN{}
	copy(l[:], raw)
	return nil
}
