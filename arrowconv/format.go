package arrowconv

import (
	"strconv"
	"time"

	"github.com/sqlberg/sqlberg/reuse"
)

// formatter returns what gives the exact text of a wire type's values.
func formatter(w Wire, distinct bool) (appendFunc, error) {
	switch w.family() {
	case text:
		return textAppender(w, distinct)
	case guid:
		return appendGUID, nil
	case timeOfDay:
		return timeScale(w.Scale).appendTime, nil
	case datetime2:
		return timeScale(w.Scale).appendDatetime2, nil
	case datetimeOffset:
		return timeScale(w.Scale).appendDatetimeOffset, nil
	case variant:
		return appendVariant, nil
	}
	return func(dst, value []byte) ([]byte, error) { return appendFormatted(dst, value, w) }, nil
}

// appendFormatted appends the text of one value, whose length has been checked.
func appendFormatted(dst, value []byte, w Wire) ([]byte, error) {
	switch w.family() {
	case bit:
		return strconv.AppendInt(dst, int64(decodeBit(value)), 10), nil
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
		if w.Size == ImpliedSize(WireSmallDatetime, 0) {
			digits = 0
		}
		return digits.appendDateAndClock(dst, time.UnixMicro(decodeDatetime(value)).UTC()), nil
	case bytestring:
		const digits = "0123456789ABCDEF"
		dst = append(reuse.Reserve(dst, 2+2*len(value)), "0x"...)
		for _, b := range value {
			dst = append(dst, digits[b>>4], digits[b&15])
		}
		return dst, nil
	}
	appendValue, err := formatter(w, false)
	if err != nil {
		return dst, err
	}
	return appendValue(dst, value)
}
