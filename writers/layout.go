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

// NewSchema returns the schema and sort order of a new table. Column i gets the field id i+1; key indexes columns.
func NewSchema(columns []arrow.Field, key []int) (*iceberg.Schema, table.SortOrder, error) {
	var fields []iceberg.NestedField
	for i, c := range columns {
		t, err := table.ArrowTypeToIceberg(c.Type, false)
		if err != nil {
			return nil, table.SortOrder{}, fmt.Errorf("column %s: %w", c.Name, err)
		}
		fields = append(fields, iceberg.NestedField{Name: c.Name, Type: t, Required: slices.Contains(key, i)})
	}
	fields = append(fields, stampFields...)
	for i := range fields {
		fields[i].ID = i + 1
	}

	var identifiers []int
	var sortFields []table.SortField
	for _, i := range key {
		identifiers = append(identifiers, fields[i].ID)
		sortFields = append(sortFields, table.SortField{
			SourceIDs: []int{fields[i].ID}, Transform: iceberg.IdentityTransform{},
			Direction: table.SortASC, NullOrder: table.NullsFirst,
		})
	}
	if slices.ContainsFunc(key, func(i int) bool { return isFloating(fields[i].Type) }) {
		identifiers = nil // The specification forbids floating-point identifiers.
	}
	order, err := table.NewSortOrder(keySortOrderID, sortFields)
	return iceberg.NewSchemaWithIdentifiers(0, identifiers, fields...), order, err
}

// keySortOrderID is the id of a new table's sort order, which stays in its metadata for good.
const keySortOrderID = table.InitialSortOrderID

// Layout says how batches become a table's rows.
type Layout struct {
	// fields are the batch's columns followed by stampFields.
	fields []iceberg.NestedField
	key    []int
}

// NewLayout maps batch column i, of the given Arrow type, to the schema's field
// fieldIDs[i]; key indexes them. It fails if the schema can no longer take such rows.
func NewLayout(schema *iceberg.Schema, columns []arrow.Field, fieldIDs, key []int) (*Layout, error) {
	want, _, err := NewSchema(columns, key)
	if err != nil {
		return nil, err
	}
	l := &Layout{key: key}
	for i, w := range want.Fields() {
		field, ok := schema.FindFieldByName(w.Name)
		if i < len(fieldIDs) {
			field, ok = schema.FindFieldByID(fieldIDs[i])
		}
		if !ok || !field.Type.Equals(w.Type) || field.Required && !w.Required {
			return nil, fmt.Errorf("it has no column %s of type %s", w.Name, w.Type)
		}
		l.fields = append(l.fields, field)
	}
	for _, field := range schema.Fields() {
		if field.Required && !slices.ContainsFunc(l.fields, func(f iceberg.NestedField) bool { return f.ID == field.ID }) {
			return nil, fmt.Errorf("its required column %s is not in the source", field.Name)
		}
	}
	return l, nil
}

func (l *Layout) opField() iceberg.NestedField { return l.fields[len(l.fields)-len(stampFields)] }

func (l *Layout) keyColumns(batch arrow.RecordBatch) []arrow.Array {
	columns := make([]arrow.Array, len(l.key))
	for n, i := range l.key {
		columns[n] = batch.Column(i)
	}
	return columns
}

func isFloating(t iceberg.Type) bool {
	return t.Equals(iceberg.PrimitiveTypes.Float32) || t.Equals(iceberg.PrimitiveTypes.Float64)
}
