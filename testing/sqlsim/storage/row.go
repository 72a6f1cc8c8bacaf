package storage

import (
	"encoding/binary"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// AppendRow encodes values one after another, each behind a varint that is 0
// for NULL and otherwise one more than its length.
func AppendRow(row []byte, values []sqltype.Value) []byte {
	for _, v := range values {
		if v == nil {
			row = append(row, 0)
		} else {
			row = append(binary.AppendUvarint(row, uint64(len(v))+1), v...)
		}
	}
	return row
}

// DecodeRow fills values with the row's first values, which alias it.
func DecodeRow(row []byte, values []sqltype.Value) {
	at := 0
	for i := range values {
		size := int(row[at])
		if at++; size == 0 {
			values[i] = nil
			continue
		}
		if size >= 0x80 {
			long, width := binary.Uvarint(row[at-1:])
			size, at = int(long), at+width-1
		}
		end := at + size - 1
		values[i], at = row[at:end:end], end
	}
}
