package arrowconv

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/sqlberg/sqlberg/reuse"
)

// The values of Column.Mask.
const (
	maskHash   = "hash"
	maskSHA256 = "sha256"
	maskRedact = "redact"
	maskNull   = "null"
)

const redacted = "[REDACTED]"

// Secret is a key that fmt, JSON and logs do not show.
type Secret []byte

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText implements encoding.TextMarshaler.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

func (c Column) masksAsText() bool { return c.Mask != "" && c.Mask != maskNull }

func (c Column) checkMask() error {
	switch c.Mask {
	case "", maskSHA256:
	case maskHash:
		if len(c.MaskKey) == 0 {
			return errors.New("the hash mask has no key")
		}
	case maskRedact, maskNull:
		if c.Distinct {
			return fmt.Errorf("the %s mask would make all keys the same", c.Mask)
		}
	default:
		return fmt.Errorf("the mask %q is unknown", c.Mask)
	}
	if c.masksAsText() && c.As != "" && c.As != "string" {
		return fmt.Errorf("the %s mask gives a string, which cannot become %s", c.Mask, c.As)
	}
	return nil
}

// hashed returns a conversion that gives the digest of what plain gives, if the column's mask is one.
func (c Column) hashed(plain appendFunc) appendFunc {
	var digest hash.Hash
	switch c.Mask {
	case maskHash:
		digest = hmac.New(sha256.New, c.MaskKey)
	case maskSHA256:
		digest = sha256.New()
	default:
		return plain
	}
	var scratch []byte // The plain value never touches the batch's memory.
	return func(dst, value []byte) (_ []byte, err error) {
		if scratch, err = plain(scratch[:0], value); err != nil {
			return dst, err
		}
		digest.Reset()
		digest.Write(scratch)
		scratch = digest.Sum(scratch[:0])
		return hex.AppendEncode(reuse.Reserve(dst, 2*sha256.Size), scratch), nil
	}
}

func appendRedacted(dst, _ []byte) ([]byte, error) { return append(dst, redacted...), nil }

// nullBuilder gives a builder NULL in place of every value.
type nullBuilder struct {
	builder
	cells []Cell
}

func (b *nullBuilder) add(at int, _ []byte, cells []Cell, nulls *validity) error {
	for len(b.cells) < len(cells) {
		b.cells = append(b.cells, Cell{Len: -1})
	}
	return b.builder.add(at, nil, b.cells[:len(cells)], nulls)
}
