package source

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sqlberg/sqlberg/arrowconv"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source/rowtap"
)

// batchBytes is the Arrow size at which a batch is handed over.
const batchBytes = 32 << 20

// Reader reads one table through one capture instance. It is safe for concurrent use.
type Reader struct {
	Table    *Table
	Instance Instance
	// Columns are the captured ones, in the order of every batch.
	Columns []Column
	// Key indexes Columns.
	Key []int
	// LeftOut names the columns that are computed or not captured.
	LeftOut []string

	db    *DB
	order []orderedColumn
	// The pools keep decoders, and so their buffers, from one read to the next.
	chunkDecoders, changeDecoders sync.Pool
}

// Reader prepares to read the table. key holds column ids; if empty, the table's own key is used.
func (t *Table) Reader(instance *Instance, key []int32) (*Reader, error) {
	r := &Reader{Table: t, Instance: *instance, db: t.db}
	for _, c := range t.Columns {
		switch {
		case c.computed || !instance.captured[c.ID]:
			r.LeftOut = append(r.LeftOut, c.Name)
		case c.ArrowType() == nil:
			return nil, problem.Decision.Because("column %s has the type %s, which sqlberg cannot read", c.Name, c.Type).
				Fix("leave it out of the capture instance with @captured_column_list")
		default:
			r.Columns = append(r.Columns, c)
		}
	}
	return r, r.chooseKey(key)
}

// selectList names the columns of the table that is called t, each in a form that arrowconv can read.
func (r *Reader) selectList() string {
	list := make([]string, len(r.Columns))
	for i, c := range r.Columns {
		list[i] = "t." + quoteName(c.Name)
		switch c.Type.Name {
		case "geometry", "geography":
			list[i] += ".STAsBinary()"
		case "hierarchyid":
			list[i] += ".ToString()"
		case "json", "vector":
			list[i] = "CAST(" + list[i] + " AS nvarchar(max))"
		}
	}
	return strings.Join(list, ", ")
}

// stream runs a query whose result is the table's columns followed by extra ones.
func (r *Reader) stream(ctx context.Context, decoders *sync.Pool, extra []arrowconv.Column,
	use func(arrow.RecordBatch) error, query string, args ...any,
) error {
	decoder, _ := decoders.Get().(*arrowconv.Decoder)
	if decoder == nil {
		columns := make([]arrowconv.Column, len(r.Columns))
		for i, c := range r.Columns {
			columns[i] = c.Column
		}
		var err error
		if decoder, err = arrowconv.NewDecoder(slices.Concat(columns, extra)); err != nil {
			return err
		}
	}
	defer decoders.Put(decoder)

	sink := &batcher{Decoder: decoder, use: use}
	// A server can turn NOCOUNT on for everyone, and the tap checks the count.
	if err := rowtap.Query(ctx, r.db.pool, sink, "SET NOCOUNT OFF; "+query, args...); err != nil {
		if sink.useErr != nil {
			return sink.useErr
		}
		return r.db.explain(err)
	}
	return decoder.Flush(use)
}

// batcher hands over a batch whenever one is full.
type batcher struct {
	*arrowconv.Decoder
	use    func(arrow.RecordBatch) error
	useErr error
	grown  bool
}

func (b *batcher) Add(buf []byte, cells [][]arrowconv.Cell) error {
	if err := b.Decoder.Add(buf, cells); err != nil {
		return err
	}
	// Narrow rows are limited by count, because sorting them costs memory by the row.
	const batchRows, growAt = 512 << 10, 32
	switch size := max(b.Size(), b.Rows()*(batchBytes/batchRows)); {
	case size >= batchBytes:
		b.grown, b.useErr = true, b.Flush(b.use)
	case size >= batchBytes/growAt && !b.grown:
		// A result that has come this far is likely to fill the batch, and doubling would leave as much again in garbage.
		b.Grow(batchBytes/size + 2)
		b.grown = true
	}
	return b.useErr
}
