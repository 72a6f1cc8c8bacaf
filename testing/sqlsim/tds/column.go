package tds

import (
	"strings"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

const (
	idNull = 0x1F

	lengthMax      = 0xFFFF // the declared length of the (max) types
	chunkedNull    = -1
	chunkedUnknown = -2

	// chunkSize is about what one LOB page holds. It is odd so that chunks
	// split UTF-16 units, which nothing in the protocol rules out.
	chunkSize = 8039
)

// typeIDs gives each kind's TDS type, and the one for NOT NULL columns if it has one.
var typeIDs = [...]struct{ nullable, fixed byte }{
	sqltype.Null: {0x26, 0}, sqltype.Bit: {0x68, 0x32},
	sqltype.TinyInt: {0x26, 0x30}, sqltype.SmallInt: {0x26, 0x34}, sqltype.Int: {0x26, 0x38}, sqltype.BigInt: {0x26, 0x7F},
	sqltype.Real: {0x6D, 0x3B}, sqltype.Float: {0x6D, 0x3E}, sqltype.SmallMoney: {0x6E, 0x7A}, sqltype.Money: {0x6E, 0x3C},
	sqltype.Decimal: {0x6A, 0}, sqltype.Numeric: {0x6C, 0}, sqltype.GUID: {0x24, 0},
	sqltype.SmallDateTime: {0x6F, 0x3A}, sqltype.DateTime: {0x6F, 0x3D},
	sqltype.Date: {0x28, 0}, sqltype.Time: {0x29, 0}, sqltype.DateTime2: {0x2A, 0}, sqltype.DateTimeOffset: {0x2B, 0},
	sqltype.Char: {0xAF, 0}, sqltype.VarChar: {0xA7, 0}, sqltype.NChar: {0xEF, 0}, sqltype.NVarChar: {0xE7, 0},
	sqltype.Binary: {0xAD, 0}, sqltype.VarBinary: {0xA5, 0}, sqltype.RowVersion: {0xAD, 0},
	sqltype.Text: {0x23, 0}, sqltype.NText: {0x63, 0}, sqltype.Image: {0x22, 0},
	sqltype.XML: {0xF1, 0}, sqltype.Variant: {0x62, 0},
	sqltype.HierarchyID: {0xF0, 0}, sqltype.Geometry: {0xF0, 0}, sqltype.Geography: {0xF0, 0},
}

var clrClasses = map[sqltype.Kind]string{
	sqltype.HierarchyID: "SqlHierarchyId", sqltype.Geometry: "SqlGeometry", sqltype.Geography: "SqlGeography",
}

// Column describes a column of a result.
type Column struct {
	Name     string
	Type     *sqltype.Type
	Nullable bool
	Identity bool
	Computed bool     // an expression, not a table's column
	Table    []string // the parts of its table's name, sent for text, ntext and image
}

// framing is how a column's values are delimited.
type framing uint8

const (
	frameFixed framing = iota
	frameByte
	frameShort
	frameLong
	frameTextPointer
	frameChunks
)

// nullForms holds NULL in each framing.
var nullForms = [...]string{
	frameByte: "\x00", frameShort: "\xFF\xFF", frameLong: "\x00\x00\x00\x00", frameTextPointer: "\x00",
	frameChunks: "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF",
}

// encoder writes one column's values.
type encoder struct {
	framing framing
	// widen is the column's type if it must be sent as UTF-16 instead.
	widen *sqltype.Type
	// streamed values never announce their length.
	streamed bool
}

// appendColumn appends the user type, flags and TYPE_INFO.
func (w *Writer) appendColumn(c Column) encoder {
	const nullable, updatabilityUnknown, identity, computed = 0x01, 0x08, 0x10, 0x20
	t, e := c.Type, encoder{streamed: c.Type.Kind == sqltype.XML}
	switch {
	case t.Kind == sqltype.JSON || t.Kind == sqltype.Vector:
		t = sqltype.Sized(sqltype.NVarChar, sqltype.Max, sqltype.DefaultCollation)
	case t.Kind.IsString() && !t.Kind.IsUnicode() && t.Collation.CodePage == sqltype.UTF8 && !w.utf8:
		e.widen, t = t, sqltype.Sized(sqltype.NVarChar, t.Length, t.Collation)
	}
	userType, flags := 0, updatabilityUnknown
	if t.Kind == sqltype.RowVersion {
		userType, flags = 0x50, 0
	} else if t.Alias != nil || t.Kind.IsCLR() {
		userType = t.UserID()
	}
	if c.Computed {
		flags = computed
	} else if c.Identity {
		flags = identity
	}
	if c.Nullable {
		flags |= nullable
	}
	w.pending = appendUint(appendUint(w.pending, userType, 4), flags, 2)
	if fixed := typeIDs[t.Kind].fixed; fixed != 0 && !c.Nullable {
		w.pending = append(w.pending, fixed)
		return e
	}
	w.pending, e.framing = w.appendTypeInfo(w.pending, t)
	return e
}

func (w *Writer) appendTypeInfo(b []byte, t *sqltype.Type) ([]byte, framing) {
	b = append(b, typeIDs[t.Kind].nullable)
	switch k := t.Kind; {
	case k.IsDecimal():
		return append(b, 17, byte(t.Precision), byte(t.Scale)), frameByte
	case k == sqltype.Date:
		return b, frameByte
	case k.HasFraction():
		return append(b, byte(t.Scale)), frameByte
	case k == sqltype.XML:
		return append(b, 0), frameChunks
	case k == sqltype.Variant:
		return appendUint(b, 8009, 4), frameLong
	case k.IsCLR():
		b = appendText(appendUint(b, t.Size(), 2), w.database, 1)
		b = appendText(appendText(b, "sys", 1), k.String(), 1)
		const namespace = "Microsoft.SqlServer.Types"
		return appendText(b, strings.Join([]string{
			namespace + "." + clrClasses[k], namespace, "Version=11.0.0.0", "Culture=neutral", "PublicKeyToken=89845dcd8080cc91",
		}, ", "), 2), frameChunks
	case k == sqltype.NText:
		return w.appendCollation(appendUint(b, 0x7FFFFFFE, 4), t), frameTextPointer
	case k.IsLegacyLOB():
		return w.appendCollation(appendUint(b, 0x7FFFFFFF, 4), t), frameTextPointer
	case t.IsMax():
		return w.appendCollation(appendUint(b, lengthMax, 2), t), frameChunks
	case k.HasLength() || k == sqltype.RowVersion:
		return w.appendCollation(appendUint(b, t.Size(), 2), t), frameShort
	}
	return append(b, byte(t.Size())), frameByte
}

func (w *Writer) appendCollation(b []byte, t *sqltype.Type) []byte {
	if t.Collation == nil {
		return b
	}
	wire := t.Collation.Wire
	if !w.utf8 {
		const utf8Flag = 0x04
		wire[3] &^= utf8Flag
	}
	return append(b, wire[:]...)
}

// appendValue appends a value, NULL or not, with its framing.
func (e *encoder) appendValue(b []byte, v sqltype.Value) []byte {
	if v == nil {
		return append(b, nullForms[e.framing]...)
	}
	if e.widen != nil {
		v = sqltype.ToUTF16(v, e.widen)
	}
	switch e.framing {
	case frameByte:
		b = append(b, byte(len(v)))
	case frameShort:
		b = append(b, byte(len(v)), byte(len(v)>>8))
	case frameLong:
		b = appendUint(b, len(v), 4)
	case frameTextPointer:
		b = appendUint(append(b, "\x10dummy textptr\x00\x00\x00dummyTS\x00"...), len(v), 4)
	case frameChunks:
		// A value that is stored off the row is streamed, its length unknown.
		if e.streamed || len(v) > 2*chunkSize {
			b = appendUint(b, chunkedUnknown, 8)
		} else {
			b = appendUint(b, len(v), 8)
		}
		for len(v) > 0 {
			size := min(len(v), chunkSize)
			b, v = append(appendUint(b, size, 4), v[:size]...), v[size:]
		}
		return appendUint(b, 0, 4)
	}
	return append(b, v...)
}
