// Package parquetfile writes chosen rows of Arrow arrays as a Parquet file, so that sorting a batch never has to copy it.
//
// Files have only version 1 pages, the PLAIN and dictionary encodings, and zstd, which every release of Spark and Trino
// reads. A column that has a value has both bounds, or neither if a value is NaN or has no short upper bound. The libraries
// do the schema, the Thrift, the run-length coding and the compression. Their whole writers are not used: they handle each
// value several times over, and drop one long bound but keep the other, after which some readers skip rows.
package parquetfile

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Format is the columns of a kind of file. Once set up, it is safe for concurrent use.
type Format struct {
	// Columns are the schema's leaves.
	Columns []Column
	// footer has the schema, and no rows.
	footer format.FileMetaData
}

// Column is one leaf, with what may be chosen for it.
type Column struct {
	*schema.Column
	// Sought gives it small pages, since finding a row costs a page. Sorted also gives each page its bounds.
	Sought, Sorted bool
	// WholeBounds keeps long bounds from being shortened.
	WholeBounds bool
}

// NewFormat takes plain fields, and structs of them.
func NewFormat(fields *arrow.Schema) (*Format, error) {
	properties := parquet.NewWriterProperties(parquet.WithStoreDecimalAsInteger(true),
		parquet.WithRootRepetition(parquet.Repetitions.Required), parquet.WithCreatedBy("sqlberg version 1.0.0"))
	leaves, err := pqarrow.ToParquet(fields, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	f := new(Format)
	for _, leaf := range leaves.Columns() {
		f.Columns = append(f.Columns, Column{Column: leaf})
	}
	empty, err := metadata.NewFileMetadataBuilder(leaves, properties, nil).Finish()
	if err != nil {
		return nil, err
	}
	encoded, err := empty.Serialize(context.Background())
	if err != nil {
		return nil, err
	}
	return f, thrift.Unmarshal(new(thrift.CompactProtocol), encoded, &f.footer)
}
