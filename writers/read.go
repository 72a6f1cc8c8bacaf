package writers

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
)

// columnReader reads some columns of a Parquet file, whichever engine wrote it.
type columnReader struct {
	*file.Reader
	arrow  *pqarrow.FileReader
	in     *fetchedFile
	fields []leaf
	// leaves holds the Parquet column of each field, or -1 for an optional one that the file lacks.
	leaves []int
}

func openColumns(store Store, f iceberg.DataFile, fields []leaf) (_ *columnReader, err error) {
	if f.FileFormat() != iceberg.ParquetFile {
		return nil, fmt.Errorf("it is %s, and sqlberg reads only Parquet", f.FileFormat())
	}
	in, err := store.IO().Open(f.FilePath())
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, in.Close())
		}
	}()
	r := &columnReader{fields: fields, in: &fetchedFile{File: in}}
	tail := min(f.FileSizeBytes(), tailBytes)
	if err := r.in.fetch([]span{{offset: f.FileSizeBytes() - tail, length: tail}}); err != nil {
		return nil, err
	}
	if r.Reader, err = file.NewParquetReader(r.in); err != nil {
		return nil, err
	}
	// A stored Arrow schema would turn columns into the writer's favourite types.
	for _, entry := range r.MetaData().KeyValueMetadata() {
		entry.Key = ""
	}
	if r.arrow, err = pqarrow.NewFileReader(r.Reader, pqarrow.ArrowReadProperties{BatchSize: readRows}, memory.DefaultAllocator); err != nil {
		return nil, err
	}
	byID := map[int]int{}
	for leaf, column := range r.MetaData().Schema.Columns() {
		byID[int(column.SchemaNode().FieldID())] = leaf
	}
	for _, field := range fields {
		leaf, ok := byID[field.ID]
		if !ok && field.Required {
			return nil, fmt.Errorf("it has no column %s (field id %d)", field.Name, field.ID)
		} else if !ok {
			leaf = -1
		}
		r.leaves = append(r.leaves, leaf)
	}
	return r, nil
}

// useRows receives some rows of a file's columns, and the position of the first.
type useRows func(position int64, columns []arrow.Array) error

// readFile opens some columns of a file for read.
func readFile(store Store, f iceberg.DataFile, fields []leaf, read func(*columnReader) error) error {
	r, err := openColumns(store, f, fields)
	if err == nil {
		defer r.Close()
		err = read(r)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", f.FilePath(), err)
	}
	return nil
}

func readWhole(store Store, f iceberg.DataFile, fields []leaf, use useRows) error {
	return readFile(store, f, fields, func(r *columnReader) error {
		var parts []groupPart
		for group := range r.NumRowGroups() {
			parts = append(parts, r.wholeGroup(group))
		}
		return r.readParts(parts, use)
	})
}
