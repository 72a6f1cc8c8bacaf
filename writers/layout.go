package writers

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// The columns that every row has after the source's own.
const (
	opColumn          = "_cdc_op"
	lsnColumn         = "_cdc_lsn"
	committedAtColumn = "_cdc_committed_at"
	syncedAtColumn    = "_cdc_synced_at"
	seqColumn         = "_cdc_seq"
)

var stampFields = []iceberg.NestedField{
	{Name: opColumn, Type: iceberg.PrimitiveTypes.String, Required: true, Doc: "S for a copied row, I for an insert, U for an update"},
	{Name: lsnColumn, Type: iceberg.PrimitiveTypes.String, Required: true, Doc: "commit LSN of the change; for S, the position at which the row was copied"},
	{Name: committedAtColumn, Type: iceberg.PrimitiveTypes.TimestampTz, Doc: "when the change was committed at the source; NULL for S"},
	{Name: syncedAtColumn, Type: iceberg.PrimitiveTypes.TimestampTz, Required: true, Doc: "when sqlberg wrote the row"},
	{Name: seqColumn, Type: iceberg.PrimitiveTypes.Int64, Required: true, Doc: "rises with every row version that the table is given"},
}

// IsReserved reports whether sqlberg uses a column name for itself.
func IsReserved(name string) bool {
	return name == "_cdc_deleted" || slices.ContainsFunc(stampFields, func(f iceberg.NestedField) bool { return f.Name == name })
}

// Column is a column of the batches that a table is given.
type Column struct {
	Name string
	Type arrow.DataType
	// Field is the id of the Iceberg field that holds the column, or 0 if it needs a new one.
	Field int
}

// Fits reports whether a field of the schema can go on holding the column, widened if need be.
func (c Column) Fits(schema *iceberg.Schema) bool {
	field, ok := schema.FindFieldByID(c.Field)
	wanted, err := table.ArrowTypeToIceberg(c.Type, false)
	if !ok || err != nil {
		return false
	}
	switch have := field.Type.(type) {
	case iceberg.Int32Type:
		ok = wanted.Equals(iceberg.PrimitiveTypes.Int64)
	case iceberg.Float32Type:
		ok = wanted.Equals(iceberg.PrimitiveTypes.Float64)
	case iceberg.DecimalType:
		wider, isDecimal := wanted.(iceberg.DecimalType)
		ok = isDecimal && wider.Scale() == have.Scale() && wider.Precision() > have.Precision()
	default:
		ok = false
	}
	return ok || field.Type.Equals(wanted)
}

// Layout says how batches become a table's rows.
type Layout struct {
	// Schema and Order are those that the table must have.
	Schema *iceberg.Schema
	Order  []table.SortField
	// OrderID is the id that the table gives to Order, for the caller to set.
	OrderID int

	// fields are the batch's columns followed by stampFields.
	fields []iceberg.NestedField
	key    []int
}

// NewLayout lays columns out in a table that now has the given schema, and has
// given out the field ids up to lastID; key indexes columns, and may be empty.
// Of the schema's other fields, those in dropped go and any that other engines added stay.
func NewLayout(current *iceberg.Schema, lastID int, columns []Column, key, dropped []int) (*Layout, error) {
	l := &Layout{key: key}
	add := func(field iceberg.NestedField) {
		if old, ok := current.FindFieldByID(field.ID); ok {
			field.Doc = old.Doc
		} else {
			lastID++
			field.ID = lastID
		}
		l.fields = append(l.fields, field)
	}
	for i, c := range columns {
		t, err := table.ArrowTypeToIceberg(c.Type, false)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
		add(iceberg.NestedField{ID: c.Field, Name: c.Name, Type: t, Required: slices.Contains(key, i)})
	}
	for _, stamp := range stampFields {
		if old, ok := current.FindFieldByName(stamp.Name); ok && old.Type.Equals(stamp.Type) {
			stamp.ID, stamp.Required = old.ID, old.Required
		} else if current.NumFields() > 0 {
			stamp.Required = false // Another engine dropped it, so older rows lack it.
		}
		add(stamp)
	}

	fields := slices.Clone(l.fields)
	for _, other := range current.Fields() {
		switch i := slices.IndexFunc(l.fields, func(f iceberg.NestedField) bool { return f.ID == other.ID || f.Name == other.Name }); {
		case slices.Contains(dropped, other.ID) || i >= 0 && l.fields[i].ID == other.ID:
		case i >= 0 || other.Required:
			return nil, fmt.Errorf("its column %s is not one of the source's", other.Name)
		default:
			fields = append(fields, other)
		}
	}

	var identifiers []int
	for _, field := range l.keyFields() {
		identifiers = append(identifiers, field.ID)
		l.Order = append(l.Order, table.SortField{
			SourceIDs: []int{field.ID}, Transform: iceberg.IdentityTransform{}, Direction: table.SortASC, NullOrder: table.NullsFirst,
		})
	}
	if slices.ContainsFunc(l.keyFields(), func(f iceberg.NestedField) bool { return isFloating(f.Type) }) {
		identifiers = nil // The specification forbids floating-point identifiers.
	}
	l.Schema = iceberg.NewSchemaWithIdentifiers(current.ID, identifiers, fields...)
	return l, nil
}

// Field returns the field id of a batch's column.
func (l *Layout) Field(column int) int { return l.fields[column].ID }

func (l *Layout) opField() iceberg.NestedField  { return l.fields[len(l.fields)-len(stampFields)] }
func (l *Layout) seqField() iceberg.NestedField { return l.fields[len(l.fields)-1] }

func (l *Layout) keyFields() []iceberg.NestedField { return pick(l.fields, l.key) }

func (l *Layout) keyColumns(batch arrow.RecordBatch) []arrow.Array {
	return pick(batch.Columns(), l.key)
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for n, i := range indexes {
		picked[n] = all[i]
	}
	return picked
}

func isFloating(t iceberg.Type) bool {
	return t.Equals(iceberg.PrimitiveTypes.Float32) || t.Equals(iceberg.PrimitiveTypes.Float64)
}
