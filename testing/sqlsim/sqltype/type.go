// Package sqltype is SQL Server's type system: types, collations, conversions,
// arithmetic and ordering.
//
// A Value is the bytes that TDS carries for it, without the length prefix, so
// that storing and serving a value is copying it. A value means nothing without
// its Type. Values are never modified once made and may be shared freely.
package sqltype

import (
	"fmt"
	"strings"
)

// Value is a value in its wire form. NULL is nil; an empty string is not.
type Value []byte

// Kind is a system type. Kinds are declared in rising data type precedence.
type Kind uint8

// The kinds. Null is the type of the bare NULL literal, which adapts to any other.
const (
	Null Kind = iota
	Binary
	VarBinary
	Char
	VarChar
	NChar
	NVarChar
	GUID
	RowVersion
	Image
	Text
	NText
	Bit
	TinyInt
	SmallInt
	Int
	BigInt
	SmallMoney
	Money
	Decimal
	Numeric
	Real
	Float
	Time
	Date
	SmallDateTime
	DateTime
	DateTime2
	DateTimeOffset
	XML
	Variant
	JSON
	Vector
	HierarchyID
	Geometry
	Geography
)

// Max is the Length of the (max) types.
const Max = -1

// kindFacts holds each kind's row of sys.types.
var kindFacts = [...]struct {
	name                   string
	systemID, userID       int
	size, precision, scale int
}{
	Null:           {"int", 56, 56, 4, 10, 0},
	Binary:         {"binary", 173, 173, 8000, 0, 0},
	VarBinary:      {"varbinary", 165, 165, 8000, 0, 0},
	Char:           {"char", 175, 175, 8000, 0, 0},
	VarChar:        {"varchar", 167, 167, 8000, 0, 0},
	NChar:          {"nchar", 239, 239, 8000, 0, 0},
	NVarChar:       {"nvarchar", 231, 231, 8000, 0, 0},
	GUID:           {"uniqueidentifier", 36, 36, 16, 0, 0},
	RowVersion:     {"timestamp", 189, 189, 8, 0, 0},
	Image:          {"image", 34, 34, 16, 0, 0},
	Text:           {"text", 35, 35, 16, 0, 0},
	NText:          {"ntext", 99, 99, 16, 0, 0},
	Bit:            {"bit", 104, 104, 1, 1, 0},
	TinyInt:        {"tinyint", 48, 48, 1, 3, 0},
	SmallInt:       {"smallint", 52, 52, 2, 5, 0},
	Int:            {"int", 56, 56, 4, 10, 0},
	BigInt:         {"bigint", 127, 127, 8, 19, 0},
	SmallMoney:     {"smallmoney", 122, 122, 4, 10, 4},
	Money:          {"money", 60, 60, 8, 19, 4},
	Decimal:        {"decimal", 106, 106, 17, 38, 38},
	Numeric:        {"numeric", 108, 108, 17, 38, 38},
	Real:           {"real", 59, 59, 4, 24, 0},
	Float:          {"float", 62, 62, 8, 53, 0},
	Time:           {"time", 41, 41, 5, 16, 7},
	Date:           {"date", 40, 40, 3, 10, 0},
	SmallDateTime:  {"smalldatetime", 58, 58, 4, 16, 0},
	DateTime:       {"datetime", 61, 61, 8, 23, 3},
	DateTime2:      {"datetime2", 42, 42, 8, 27, 7},
	DateTimeOffset: {"datetimeoffset", 43, 43, 10, 34, 7},
	XML:            {"xml", 241, 241, Max, 0, 0},
	Variant:        {"sql_variant", 98, 98, 8016, 0, 0},
	JSON:           {"json", 244, 244, Max, 0, 0},
	Vector:         {"vector", 165, 255, 8000, 0, 0},
	HierarchyID:    {"hierarchyid", 240, 128, 892, 0, 0},
	Geometry:       {"geometry", 240, 129, Max, 0, 0},
	Geography:      {"geography", 240, 130, Max, 0, 0},
}

// KindNamed finds a system type by name.
func KindNamed(name string) (Kind, bool) {
	if strings.EqualFold(name, "rowversion") {
		return RowVersion, true
	}
	for k := Binary; k <= Geography; k++ {
		if strings.EqualFold(name, kindFacts[k].name) {
			return k, true
		}
	}
	return Null, false
}

func (k Kind) String() string { return kindFacts[k].name }

// SystemID is the kind's system_type_id.
func (k Kind) SystemID() int { return kindFacts[k].systemID }

// IsInteger includes bit.
func (k Kind) IsInteger() bool { return k >= Bit && k <= BigInt }

// IsMoney is true of money and smallmoney.
func (k Kind) IsMoney() bool { return k == Money || k == SmallMoney }

// IsDecimal is true of decimal and numeric.
func (k Kind) IsDecimal() bool { return k == Decimal || k == Numeric }

// IsExact is true of the integers, money and decimals.
func (k Kind) IsExact() bool { return k >= Bit && k <= Numeric }

// IsFloat is true of real and float.
func (k Kind) IsFloat() bool { return k == Real || k == Float }

// IsNumber is true of exact and approximate numbers.
func (k Kind) IsNumber() bool { return k >= Bit && k <= Float }

// IsTemporal is true of the date and time kinds.
func (k Kind) IsTemporal() bool { return k >= Time && k <= DateTimeOffset }

// HasFraction is true of the kinds declared with digits of a second.
func (k Kind) HasFraction() bool { return k == Time || k == DateTime2 || k == DateTimeOffset }

// IsString is true of the kinds that have a collation.
func (k Kind) IsString() bool { return k >= Char && k <= NVarChar || k == Text || k == NText }

// IsUnicode is true of the kinds whose values are UTF-16.
func (k Kind) IsUnicode() bool {
	return k == NChar || k == NVarChar || k == NText || k == XML || k == JSON || k == Vector
}

// IsBinary is true of the kinds that are plain bytes.
func (k Kind) IsBinary() bool { return k == Binary || k == VarBinary || k == Image || k == RowVersion }

// HasLength is true of the kinds declared with a length.
func (k Kind) HasLength() bool { return k >= Binary && k <= NVarChar }

// IsLegacyLOB is true of text, ntext and image.
func (k Kind) IsLegacyLOB() bool { return k >= Image && k <= NText }

// IsCLR is true of hierarchyid and the spatial kinds.
func (k Kind) IsCLR() bool { return k >= HierarchyID }

// IsComparable reports whether values can be compared, sorted and grouped.
func (k Kind) IsComparable() bool {
	return !k.IsLegacyLOB() && (k < XML || k == Variant || k == HierarchyID)
}

// Alias names a type made with CREATE TYPE, or sysname.
type Alias struct {
	Name     string
	ID       int
	SchemaID int
	Nullable bool
}

// Type is a kind with its parameters. Types are shared and never modified.
type Type struct {
	Kind      Kind
	Length    int // bytes, UTF-16 units for nchar and nvarchar, dimensions for vector, or Max
	Precision int
	Scale     int
	Collation *Collation
	Alias     *Alias
}

var widest = func() (types [len(kindFacts)]Type) {
	for i, facts := range kindFacts {
		t := Type{Kind: Kind(i), Precision: facts.precision, Scale: facts.scale}
		if t.Kind.HasLength() {
			t.Length = t.Kind.longest()
		}
		if t.Kind.IsString() {
			t.Collation = DefaultCollation
		}
		types[i] = t
	}
	return types
}()

// Of returns the kind's type with the largest parameters short of (max).
func Of(k Kind) *Type { return &widest[k] }

func (k Kind) longest() int {
	if k.IsUnicode() {
		return 4000
	}
	return 8000
}

// Sized returns a string or binary type. A length past the kind's limit gives
// the (max) type, and the collation is ignored for binary kinds.
func Sized(k Kind, length int, collation *Collation) *Type {
	if length > k.longest() || length == Max {
		length, k = Max, k.Varying()
	}
	if !k.IsString() {
		collation = nil
	}
	return &Type{Kind: k, Length: length, Collation: collation}
}

// Varying returns the variable-length kind that holds the same values.
func (k Kind) Varying() Kind {
	switch {
	case k.IsBinary():
		return VarBinary
	case k.IsUnicode():
		return NVarChar
	}
	return VarChar
}

// DecimalOf returns numeric(precision, scale).
func DecimalOf(precision, scale int) *Type {
	return &Type{Kind: Numeric, Precision: precision, Scale: scale}
}

// Fractional returns time, datetime2 or datetimeoffset with that many digits.
func Fractional(k Kind, scale int) *Type {
	precision := kindFacts[k].precision - 7 + scale
	if scale == 0 {
		precision--
	}
	return &Type{Kind: k, Precision: precision, Scale: scale}
}

var sysnameAlias = &Alias{Name: "sysname", ID: 256, SchemaID: 4}

// Sysname returns the type of identifiers.
func Sysname(collation *Collation) *Type {
	return &Type{Kind: NVarChar, Length: 128, Collation: collation, Alias: sysnameAlias}
}

// Collated returns t under another collation, if it has one.
func (t *Type) Collated(collation *Collation) *Type {
	if !t.Kind.IsString() || t.Collation == collation {
		return t
	}
	changed := *t
	changed.Collation = collation
	return &changed
}

// SameAs reports whether the two types hold the same values in the same form.
func (t *Type) SameAs(other *Type) bool {
	a, b := *t, *other
	a.Alias, b.Alias = nil, nil
	return a == b
}

// IsMax is true of varchar(max), nvarchar(max) and varbinary(max).
func (t *Type) IsMax() bool { return t.Length == Max }

// UserID is the type's user_type_id.
func (t *Type) UserID() int {
	if t.Alias != nil {
		return t.Alias.ID
	}
	return kindFacts[t.Kind].userID
}

// Name is the type's name in sys.types.
func (t *Type) Name() string {
	if t.Alias != nil {
		return t.Alias.Name
	}
	return t.Kind.String()
}

// Size is max_length of sys.columns: bytes, or Max.
func (t *Type) Size() int {
	switch k := t.Kind; {
	case t.IsMax():
		return Max
	case k == NChar || k == NVarChar:
		return 2 * t.Length
	case k.HasLength():
		return t.Length
	case k.IsDecimal():
		return [...]int{5, 9, 13, 17}[min(t.Precision/10, 2)+t.Precision/29]
	case k.HasFraction():
		return kindFacts[k].size - 5 + clockSize(t.Scale)
	case k == Vector && t.Length > 0:
		return 8 + 4*t.Length
	}
	return kindFacts[t.Kind].size
}

// Error is an error as the server reports it.
type Error struct {
	Number   int
	Severity int
	State    int
	Message  string
}

// Errorf returns an error of severity 16, which most mistakes in a statement have.
func Errorf(number int, format string, args ...any) *Error {
	return &Error{Number: number, Severity: 16, State: 1, Message: fmt.Sprintf(format, args...)}
}

// Unsupported reports valid T-SQL that the simulator does not implement. Its
// number is the one Azure SQL gives to a feature that it lacks.
func Unsupported(format string, args ...any) *Error {
	return Errorf(40517, "The simulator does not implement %s.", fmt.Sprintf(format, args...))
}

// WithSeverity sets the severity and returns e.
func (e *Error) WithSeverity(severity int) *Error {
	e.Severity = severity
	return e
}

func (e *Error) Error() string { return fmt.Sprintf("error %d: %s", e.Number, e.Message) }
