package arrowconv

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// ErrOtherType means that a result does not have the types that were asked for.
var ErrOtherType = errors.New("the server sent another type")

// Decoder gathers wire values into Arrow batches. It may serve many results in
// turn, but only one goroutine at a time.
type Decoder struct {
	columns  []Column
	schema   *arrow.Schema
	builders []builder
	validity []validity
	rows     int
	// KeptBytes, unless 0, is the most memory for text and binary that is kept from one batch to the next.
	KeptBytes int
}

// NewDecoder returns a decoder for results with these columns.
func NewDecoder(columns []Column) (*Decoder, error) {
	d := &Decoder{columns: columns, validity: make([]validity, len(columns))}
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		if err := c.Check(); err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
		fields[i] = arrow.Field{Name: c.Name, Type: c.ArrowType(), Nullable: true}
		d.builders = append(d.builders, newBuilder(c))
	}
	d.schema = arrow.NewSchema(fields, nil)
	return d, nil
}

// Bind starts a result whose columns have the given wire types.
func (d *Decoder) Bind(wire []Wire) error {
	d.reset()
	if len(wire) != len(d.columns) {
		return fmt.Errorf("the server sent %d columns instead of %d", len(wire), len(d.columns))
	}
	for i, c := range d.columns {
		if !wire[i].carries(c.Type) {
			return fmt.Errorf("column %s: %w than %s", c.Name, ErrOtherType, c.Type)
		}
		if err := d.builders[i].bind(wire[i]); err != nil {
			return fmt.Errorf("column %s: %w", c.Name, err)
		}
	}
	return nil
}

// Add appends rows: cells holds, for each column, where its values lie in buf.
func (d *Decoder) Add(buf []byte, cells [][]Cell) error {
	for i, b := range d.builders {
		d.validity[i].extend(d.rows + len(cells[i]))
		if err := b.add(d.rows, buf, cells[i], &d.validity[i]); err != nil {
			return fmt.Errorf("column %s: %w", d.columns[i].Name, err)
		}
	}
	d.rows += len(cells[0])
	return nil
}

// Grow makes room, in one step, for so many times the rows gathered.
func (d *Decoder) Grow(times int) {
	for _, b := range d.builders {
		b.grow(d.rows, times)
	}
}

// Rows returns the number of rows gathered.
func (d *Decoder) Rows() int { return d.rows }

// Size returns the bytes gathered.
func (d *Decoder) Size() (bytes int) {
	for _, b := range d.builders {
		bytes += b.size(d.rows)
	}
	return bytes
}

// Flush passes the gathered rows, if any, to use. The batch shares the decoder's
// memory and is valid only until use returns.
func (d *Decoder) Flush(use func(arrow.RecordBatch) error) error {
	if d.rows == 0 {
		return nil
	}
	defer d.reset()
	arrays := make([]arrow.Array, len(d.builders))
	for i, b := range d.builders {
		v := d.validity[i]
		buffers := append([]*memory.Buffer{memory.NewBufferBytes(v.bits)}, b.buffers(d.rows)...)
		arrays[i] = array.MakeFromData(array.NewData(d.schema.Field(i).Type, d.rows, buffers, nil, v.nulls, 0))
	}
	return use(array.NewRecordBatch(d.schema, arrays, int64(d.rows)))
}

func (d *Decoder) reset() {
	d.rows = 0
	for i := range d.validity {
		d.validity[i] = validity{bits: d.validity[i].bits[:0]}
	}
	// Each column keeps its own peak, and one after another may have filled a batch.
	var kept int
	for _, b := range d.builders {
		if text, ok := b.(*bytesBuilder); ok {
			if kept += cap(text.data); 0 < d.KeptBytes && d.KeptBytes < kept {
				kept, text.data = kept-cap(text.data), nil
			}
		}
	}
}
