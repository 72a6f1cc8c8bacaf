package arrowconv

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

var errBadVariant = errors.New("a sql_variant value is malformed")

// appendVariant appends the text form of a sql_variant: its base type, a count
// of property bytes, the properties, then the value ([MS-TDS] 2.2.5.5.4).
func appendVariant(dst, b []byte) ([]byte, error) {
	if len(b) < 2 || len(b) < 2+int(b[1]) {
		return dst, errBadVariant
	}
	properties, value := b[2:2+int(b[1])], b[2+int(b[1]):]
	w := Wire{ID: b[0]}
	switch {
	case len(properties) == 1:
		w.Scale = int(properties[0])
	case len(properties) == 2 && (w.ID == WireDecimal || w.ID == WireNumeric):
		w.Precision, w.Scale = int(properties[0]), int(properties[1])
	case len(properties) > len(w.Collation):
		w.Collation = Collation(properties)
	}
	w.Size = ImpliedSize(w.ID, w.Scale)
	if least, greatest := w.lengths(); len(value) < least || len(value) > greatest {
		return dst, errBadVariant
	}

	switch w.family() {
	case bit:
		return strconv.AppendInt(dst, int64(min(value[0], 1)), 10), nil
	case integer:
		return strconv.AppendInt(dst, int64(decodeInt(value)), 10), nil
	case bigint:
		return strconv.AppendInt(dst, decodeBigint(value), 10), nil
	case float32bit:
		return strconv.AppendFloat(dst, float64(decodeReal(value)), 'g', -1, 32), nil
	case float64bit:
		return strconv.AppendFloat(dst, decodeFloat(value), 'g', -1, 64), nil
	case numeric:
		return AppendDecimal(dst, decodeDecimal(value), w.Scale), nil
	case money:
		return AppendDecimal(dst, decodeMoney(value), moneyScale), nil
	case date:
		return time.UnixMicro(int64(decodeDate(value))*microsPerDay).UTC().AppendFormat(dst, time.DateOnly), nil
	case datetime:
		digits := timeScale(3)
		if w.ID == WireSmallDatetime {
			digits = 0
		}
		return digits.appendDateAndClock(dst, time.UnixMicro(decodeDatetime(value)).UTC()), nil
	case bytestring:
		return fmt.Appendf(dst, "0x%X", value), nil
	case variant, unsupported:
		return dst, errBadVariant
	}
	appendValue, err := appender(w, false)
	if err != nil {
		return dst, err
	}
	return appendValue(dst, value)
}
