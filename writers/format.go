package writers

import (
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sqlberg/sqlberg/writers/parquetfile"
)

// image names one of a changelog's two structs.
type image string

const (
	noImage     image = ""
	beforeImage image = "before"
	afterImage  image = "after"
)

// isIn reports whether a row with the given _cdc_op has the image.
func (i image) isIn(op []byte) bool {
	if i == beforeImage {
		return string(op) == string(Update) || string(op) == string(Delete)
	}
	return string(op) != string(Delete)
}

// leaf is one Parquet column. Rows are handled as one array for each, so structs exist only in files.
type leaf struct {
	iceberg.NestedField
	// image is the struct that holds the field, if any.
	image image
	path  string
	arrow arrow.DataType
}

// fileFormat is the columns of a kind of file, and how Parquet stores them.
type fileFormat struct {
	leaves []leaf
	// op and seq index leaves, or are -1.
	op, seq int
	// key indexes leaves, and may be empty.
	key []int

	parquet func() (*parquetfile.Format, error)
}

// newFileFormat fails for a field of a type that sqlberg never gives a table.
func newFileFormat(fields []iceberg.NestedField) (*fileFormat, error) {
	f := new(fileFormat)
	for _, field := range fields {
		members, within := []iceberg.NestedField{field}, noImage
		if parent, ok := field.Type.(*iceberg.StructType); ok && IsImage(field.Name) {
			members, within = parent.FieldList, image(field.Name)
		}
		for _, member := range members {
			l, err := newLeaf(member, within)
			if err != nil {
				return nil, err
			}
			f.leaves = append(f.leaves, l)
		}
	}
	f.op = slices.IndexFunc(f.leaves, func(l leaf) bool { return l.path == opColumn })
	f.seq = slices.IndexFunc(f.leaves, func(l leaf) bool { return l.path == seqColumn })

	// A table with nothing to write does not pay for it.
	f.parquet = sync.OnceValues(func() (*parquetfile.Format, error) { return f.newParquetFormat(fields) })
	return f, nil
}

func (f *fileFormat) newParquetFormat(fields []iceberg.NestedField) (*parquetfile.Format, error) {
	schema, err := table.SchemaToArrowSchema(iceberg.NewSchema(0, fields...), nil, true, false)
	if err != nil {
		return nil, err
	}
	parquet, err := parquetfile.NewFormat(schema)
	if err != nil {
		return nil, err
	}
	for i, l := range f.leaves {
		column, place := &parquet.Columns[i], slices.Index(f.key, i)
		column.Sought, column.Sorted, column.WholeBounds = place >= 0, place == 0, l.ID == filePathField.ID
	}
	return parquet, nil
}

func newLeaf(field iceberg.NestedField, within image) (l leaf, err error) {
	l = leaf{NestedField: field, image: within, path: field.Name}
	if within != noImage {
		l.path = string(within) + "." + field.Name
	}
	switch field.Type.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Int64Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DecimalType,
		iceberg.DateType, iceberg.TimestampType, iceberg.TimestampTzType, iceberg.StringType, iceberg.BinaryType:
		l.arrow, err = table.TypeToArrowType(field.Type, false, false)
	default:
		err = fmt.Errorf("sqlberg cannot write its column %s, of type %s", l.path, field.Type)
	}
	return l, err
}

func typesOf(leaves []leaf) []arrow.DataType {
	types := make([]arrow.DataType, len(leaves))
	for i, l := range leaves {
		types[i] = l.arrow
	}
	return types
}
