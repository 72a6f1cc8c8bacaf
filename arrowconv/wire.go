package arrowconv

// TDS type identifiers ([MS-TDS] 2.2.5.4). Those ending in N carry a length
// byte; their fixed forms appear only in NOT NULL columns and inside sql_variant.
const (
	WireTinyint        = 0x30
	WireBit            = 0x32
	WireSmallint       = 0x34
	WireInt            = 0x38
	WireSmallDatetime  = 0x3A
	WireReal           = 0x3B
	WireMoney          = 0x3C
	WireDatetime       = 0x3D
	WireFloat          = 0x3E
	WireSmallMoney     = 0x7A
	WireBigint         = 0x7F
	WireGUID           = 0x24
	WireIntN           = 0x26
	WireDate           = 0x28
	WireTime           = 0x29
	WireDatetime2      = 0x2A
	WireDatetimeOffset = 0x2B
	WireBitN           = 0x68
	WireDecimal        = 0x6A
	WireNumeric        = 0x6C
	WireFloatN         = 0x6D
	WireMoneyN         = 0x6E
	WireDatetimeN      = 0x6F
	WireVarBinary      = 0xA5
	WireVarChar        = 0xA7
	WireBinary         = 0xAD
	WireChar           = 0xAF
	WireNVarChar       = 0xE7
	WireNChar          = 0xEF
	WireXML            = 0xF1
	WireImage          = 0x22
	WireText           = 0x23
	WireVariant        = 0x62
	WireNText          = 0x63
)

// Wire is a column's type as the server announced it for one result.
type Wire struct {
	ID byte
	// Size is the length of each value, for types that have only one.
	Size             int
	Precision, Scale int
	Collation        Collation
}

// Cell locates one value in a buffer, without its length prefix.
type Cell struct {
	Start int32
	// Len is negative for NULL.
	Len int32
}

// ImpliedSize returns the length of the values of a type that announces none, or 0.
func ImpliedSize(id byte, scale int) int {
	switch id {
	case WireTinyint, WireBit:
		return 1
	case WireSmallint:
		return 2
	case WireDate:
		return dateBytes
	case WireInt, WireSmallDatetime, WireReal, WireSmallMoney:
		return 4
	case WireBigint, WireDatetime, WireFloat, WireMoney:
		return 8
	case WireGUID:
		return 16
	case WireTime:
		return timeBytes(scale)
	case WireDatetime2:
		return timeBytes(scale) + dateBytes
	case WireDatetimeOffset:
		return timeBytes(scale) + dateBytes + offsetBytes
	}
	return 0
}

// family returns unsupported for a type, size or scale that no server sends.
func (w Wire) family() family {
	var f family
	sized := w.Size == ImpliedSize(w.ID, w.Scale)
	switch w.ID {
	case WireBit, WireBitN:
		f, sized = bit, w.Size == 1
	case WireTinyint, WireSmallint, WireInt, WireBigint, WireIntN:
		if w.Size == 8 {
			return bigint
		}
		f, sized = integer, w.Size == 1 || w.Size == 2 || w.Size == 4
	case WireReal, WireFloat, WireFloatN:
		if w.Size == 8 {
			return float64bit
		}
		f, sized = float32bit, w.Size == 4
	case WireMoney, WireSmallMoney, WireMoneyN:
		f, sized = money, w.Size == 4 || w.Size == 8
	case WireDatetime, WireSmallDatetime, WireDatetimeN:
		f, sized = datetime, w.Size == 4 || w.Size == 8
	case WireDecimal, WireNumeric:
		f, sized = numeric, w.Scale <= w.Precision && w.Precision <= maxPrecision
	case WireDate:
		f = date
	case WireTime:
		f = timeOfDay
	case WireDatetime2:
		f = datetime2
	case WireDatetimeOffset:
		f = datetimeOffset
	case WireGUID:
		f = guid
	case WireChar, WireVarChar, WireText, WireNChar, WireNVarChar, WireNText, WireXML:
		return text
	case WireBinary, WireVarBinary, WireImage:
		return bytestring
	case WireVariant:
		return variant
	}
	if !sized || f != numeric && w.Scale > maxTimeScale {
		return unsupported
	}
	return f
}

// lengths returns the least and the greatest length of a well-formed value.
func (w Wire) lengths() (least, greatest int) {
	switch w.family() {
	case numeric:
		// The server shortens small magnitudes, whatever the column's precision.
		return 2, 17
	case text, bytestring, variant:
		return 0, maxColumnBytes
	}
	return w.Size, w.Size
}

func (w Wire) isUTF16() bool {
	return w.ID == WireNChar || w.ID == WireNVarChar || w.ID == WireNText || w.ID == WireXML
}

// carries reports whether values of this wire type mean what t says they do.
func (w Wire) carries(t Type) bool {
	f := w.family()
	switch f {
	case numeric:
		if w.Precision > t.Precision || w.Scale != t.Scale {
			return false
		}
	case money:
		if w.Size == 8 && t.Name == "smallmoney" {
			return false
		}
	case timeOfDay, datetime2, datetimeOffset:
		if w.Scale != t.Scale {
			return false
		}
	}
	return f != unsupported && f == families[t.Name]
}
