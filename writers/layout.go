package writers

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// Mode says which rows a table keeps. Its values are stored in tables.
type Mode string

// The modes.
const (
	Merge      Mode = "merge"       // one row for each of the source's
	SoftDelete Mode = "soft_delete" // the same, and a deleted row stays, marked
	Append     Mode = "append"      // one row for each change
	Changelog  Mode = "changelog"   // the same, with the row before and after
)

// IsHistory reports whether rows are only ever added.
func (m Mode) IsHistory() bool { return m == Append || m == Changelog }

// Column is a column of the batches that a table is given.
type Column struct {
	Name string
	Type arrow.DataType
	// Field is the id of the Iceberg field that holds the column, or 0 if it needs a new one.
	Field int
	// Large means that the image of a deleted row may have NULL for the column's value.
	// NotNull means that NULL in such an image is never its true value.
	Large, NotNull bool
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

// Design is what a table is to hold.
type Design struct {
	Mode Mode
	// SplitUpdates records an update as a delete and an insert.
	SplitUpdates bool
	Columns      []Column
	// Key indexes Columns, and may be empty.
	Key         []int
	PartitionBy []Partition
	Extra       []Extra
	// Former gives the fate of each field that held a column and no longer does.
	Former map[int]Fate
}

// Layout says how batches become a table's rows.
type Layout struct {
	Design
	// Schema, Order and Partitioning are those that the table must have.
	Schema       *iceberg.Schema
	Order        []table.SortField
	Partitioning []iceberg.PartitionField
	// Fates is Former with a changelog's other copies of each field, and with Keep for those that cannot be dropped.
	Fates map[int]Fate

	// fields are those that are written: the batch's columns, or in a changelog some of them and the two images; then the stamps.
	fields []iceberg.NestedField
	// top indexes the Columns that have a field outside the images.
	top []int
	// fieldIDs holds the field by which each column is known.
	fieldIDs []int

	// These are set by Bind.
	metadata table.Metadata
	format   *dataFormat
}

// NewLayout lays a design out in a table, which is nil if it has yet to be made. Fields that other engines added stay.
func NewLayout(current table.Metadata, design Design) (*Layout, error) {
	l, e := &Layout{Design: design}, newEvolution(current, design.Former)
	var wanted []wantedField
	for i, c := range design.Columns {
		t, err := table.ArrowTypeToIceberg(c.Type, false)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
		wanted = append(wanted, wantedField{iceberg.NestedField{Name: c.Name, Type: t}, e.nameOf(c.Field)})
		if design.Mode != Changelog || slices.Contains(design.Key, i) || e.holder(e.schema.Fields(), wanted[i].was) >= 0 ||
			slices.ContainsFunc(design.PartitionBy, func(p Partition) bool { return p.Column == c.Name }) {
			l.top = append(l.top, i)
		}
	}
	top := pick(wanted, l.top)
	for n, i := range l.top {
		top[n].Required = slices.Contains(design.Key, i)
	}
	// A catalog numbers a new table's fields itself, so the images, which it is made without, come last.
	written, others, err := e.arrange(e.schema.Fields(), append(top, e.stamps(design)...), design.Mode == Changelog)
	if err != nil {
		return nil, err
	}
	l.fields, l.fieldIDs = written, make([]int, len(wanted))
	all := slices.Concat(written, others)
	if design.Mode == Changelog {
		var images, wholeImages []iceberg.NestedField
		for _, name := range []image{beforeImage, afterImage} {
			part, whole, err := e.arrangeImage(name, wanted)
			if err != nil {
				return nil, err
			}
			images, wholeImages = append(images, part), append(wholeImages, whole)
		}
		l.fields, all = slices.Insert(slices.Clone(written), len(top), images...), slices.Insert(all, len(top), wholeImages...)
		for i, field := range images[1].Type.(*iceberg.StructType).FieldList {
			l.fieldIDs[i] = field.ID
		}
	}
	for n, i := range l.top {
		if design.Mode != Changelog || written[n].Required {
			l.fieldIDs[i] = written[n].ID
		}
	}

	identifiers := pick(l.fieldIDs, design.Key)
	l.Order, l.Fates = keyOrder(identifiers), e.fates
	if design.Mode.IsHistory() || slices.ContainsFunc(pick(wanted, design.Key), func(f wantedField) bool { return isFloating(f.Type) }) {
		identifiers = nil // The specification forbids floating-point identifiers.
	}
	l.Schema = iceberg.NewSchemaWithIdentifiers(e.schema.ID, identifiers, all...)
	return l, l.partition(written)
}

// PartitionError marks a Partition that the table cannot have.
type PartitionError struct{ error }

func (l *Layout) partition(fields []iceberg.NestedField) error {
	var hasDecimal bool
	for _, term := range l.PartitionBy {
		i := slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return f.Name == term.Column })
		switch {
		case i < 0:
			return PartitionError{fmt.Errorf("the table has no column %s", term.Column)}
		case !term.Transform.CanTransform(fields[i].Type):
			return PartitionError{fmt.Errorf("%s cannot be applied to %s, which is of type %s", term.Transform, term.Column, fields[i].Type)}
		}
		// iceberg-go gives every decimal the same Avro name, and so cannot write a manifest with two.
		if _, isDecimal := term.Transform.ResultType(fields[i].Type).(iceberg.DecimalType); isDecimal {
			if hasDecimal {
				return PartitionError{fmt.Errorf("only one term may give a decimal, and %s(%s) is a second; bucket gives none", term.Transform, term.Column)}
			}
			hasDecimal = true
		}
		l.Partitioning = append(l.Partitioning, iceberg.PartitionField{SourceIDs: []int{fields[i].ID}, Transform: term.Transform})
	}
	return nil
}

// Bind ties the layout to a table that has been given its Schema and Order. It must precede any writing.
func (l *Layout) Bind(metadata table.Metadata) (err error) {
	l.metadata = metadata
	l.format, err = newDataFormat(metadata, l.fields, pick(l.fieldIDs, l.Key))
	return err
}

// IsPartitioned reports whether the bound table is.
func (l *Layout) IsPartitioned() bool { return l.format.partitioner != nil }

// Field returns the field id of a batch's column.
func (l *Layout) Field(column int) int { return l.fieldIDs[column] }

// valueLeaves returns the leaves that hold a live row's value for each of the Columns.
func (l *Layout) valueLeaves() []leaf {
	var first int
	if l.Mode == Changelog {
		first = len(l.top) + len(l.Columns)
	}
	return l.format.leaves[first:][:len(l.Columns)]
}

// Split takes apart rows that have the layout's Schema: into the Columns, _cdc_op and _cdc_seq.
func (l *Layout) Split(rows arrow.RecordBatch) (values []arrow.Array, ops *array.String, seqs *array.Int64) {
	named := func(name string) arrow.Array { return rows.Column(rows.Schema().FieldIndices(name)[0]) }
	column := rows.Column
	if l.Mode == Changelog {
		column = named(string(afterImage)).(*array.Struct).Field
	}
	for i := range l.Columns {
		values = append(values, column(i))
	}
	for n, i := range l.top { // A changelog has the key of a deleted row only there.
		if slices.Contains(l.Key, i) {
			values[i] = rows.Column(n)
		}
	}
	return values, named(opColumn).(*array.String), named(seqColumn).(*array.Int64)
}

func isFloating(t iceberg.Type) bool {
	return t.Equals(iceberg.PrimitiveTypes.Float32) || t.Equals(iceberg.PrimitiveTypes.Float64)
}
