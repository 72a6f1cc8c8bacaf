package source

import (
	"crypto/cipher"
	"errors"
	"slices"
	"sync"

	"github.com/sqlberg/sqlberg/problem"
)

// Reader reads one table through one capture instance. It is safe for concurrent use.
type Reader struct {
	Table *Table
	// Instance is nil if changes are not captured.
	Instance *Instance
	// Columns are the captured ones, in the order of every batch.
	Columns []Column
	// Key indexes Columns, and is empty if the table has no usable key.
	Key []int
	// LeftOut names the columns that are computed or not captured.
	LeftOut []string

	db *DB
	// scanned is the table that chunks come from: Table, or its history.
	scanned *Table
	// period is nil unless history is read.
	period *period
	filter *Filter
	// locking means that reads wait for the transactions that hold their rows, whatever the database's settings.
	locking bool
	// indexed means that a unique index covers the key.
	indexed bool
	order   []orderedColumn
	// seal is nil unless boundaries hold values that a mask hides.
	seal cipher.AEAD
	// omittable lists the columns to be filled in rows before updates.
	omittable []omittableColumn
	// The pools keep decoders, and so their buffers, from one read to the next.
	chunkDecoders, changeDecoders sync.Pool
}

// Reader prepares to read a selection of the columns that an instance captures, or of all if it is nil.
func (t *Table) Reader(instance *Instance, key Key, selection Selection) (*Reader, error) {
	r := &Reader{Table: t, Instance: instance, db: t.db, scanned: t, filter: selection.Filter}
	for _, c := range t.Columns {
		switch {
		case !c.computed && (instance == nil || instance.Captures(c)):
			r.Columns = append(r.Columns, c)
		case !slices.Contains(selection.Without, c.ID):
			r.LeftOut = append(r.LeftOut, c.Name)
		}
	}
	if len(r.Columns) == 0 {
		return nil, problem.Decision.Because("none of the table's columns is captured").Fix("have a DBA run: %s", t.Script(Capture{}))
	}
	if err := r.chooseKey(key); err != nil {
		return nil, err
	}
	if selection.History {
		if err := r.turnToHistory(selection); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(r.applySelection(selection), r.filter.checkCaptured(instance)); err != nil {
		return nil, err
	}
	return r, r.hideBoundaries()
}

// EstimatedRows is the server's estimate for the table that is read, whatever the filter.
func (r *Reader) EstimatedRows() int64 { return r.scanned.EstimatedRows }

// usedColumns returns those that are read, and then those that only the filter names.
func (r *Reader) usedColumns() []Column {
	if r.filter == nil {
		return r.Columns
	}
	return slices.Concat(r.Columns, slices.DeleteFunc(slices.Clone(r.filter.Columns), func(c Column) bool { return r.columnIndex(c.ID) >= 0 }))
}

// CheckTypes fails while an ALTER COLUMN has reached the table but not its change table, whose rows then have unconverted values.
// It also fails for a change table that lacks the column by which its rows are ordered.
func (r *Reader) CheckTypes() error {
	if _, ordered := r.Instance.types["__$command_id"]; !ordered && len(r.Instance.types) > 0 {
		return problem.Decision.Because("the change table has no __$command_id, without which changes can come in the wrong order").
			Fix("apply SQL Server's latest cumulative update (KB3030352), and have a DBA run: %s", r.db.Use("EXEC sys.sp_cdc_vupgrade"))
	}
	for _, c := range r.usedColumns() {
		// A rowversion is captured as binary(8).
		if captured, ok := r.Instance.types[c.Name]; ok && c.Type.Name != "timestamp" && captured.String() != c.Type.String() {
			return problem.Transient.Because("column %s is now %s, and its change table still has %s", c.Name, c.Type, captured).
				Fix("run again once capture has reached that ALTER")
		}
	}
	return nil
}

// Garbled names the columns whose non-ASCII text CDC may corrupt, because their collation is not the database's.
func (r *Reader) Garbled() (names []string) {
	for _, c := range r.usedColumns() {
		if c.Type.UsesCodePage() && c.Collation != r.db.collation {
			names = append(names, c.Name)
		}
	}
	return names
}
