package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sqlberg/sqlberg/arrowconv"
)

// Operation is the __$operation of a change row.
type Operation int32

// An update is a BeforeUpdate and an AfterUpdate, or a Delete and an Insert that need not be adjacent.
const (
	Delete Operation = iota + 1
	Insert
	BeforeUpdate
	AfterUpdate
)

// Change describes one row of a change table.
type Change struct {
	Operation Operation
	Commit    LSN
	// CommittedAt is zero if the server no longer knows it.
	CommittedAt time.Time
}

// Changes is a batch of change rows in the order in which they happened. It may end within a transaction.
type Changes struct {
	Rows arrow.RecordBatch

	operations *array.Int32
	commits    *array.Binary
	times      *array.Timestamp
	clock      clock
}

// At describes row i.
func (c Changes) At(i int) Change {
	change := Change{Operation: Operation(c.operations.Value(i))}
	copy(change.Commit[:], c.commits.Value(i))
	if c.times.IsValid(i) {
		change.CommittedAt = time.UnixMicro(int64(c.times.Value(i)) - int64(c.clock.offsetAt(change.Commit))*60_000_000)
	}
	return change
}

var changeColumns = []arrowconv.Column{
	{Name: "__$operation", Type: arrowconv.Type{Name: "int"}},
	{Name: "__$start_lsn", Type: arrowconv.Type{Name: "binary", MaxBytes: len(LSN{})}},
	{Name: "tran_end_time", Type: arrowconv.Type{Name: "datetime"}},
}

// ReadChanges passes on the changes after from, up to head, and returns the position
// reached. It fails with ErrGap, ErrOtherHistory or ErrInstanceGone if any may be missing.
func (r *Reader) ReadChanges(ctx context.Context, from Position, head Head, use func(Changes) error) (Position, error) {
	if !from.LSN.Before(head.LSN) {
		return from, r.checkContinuity(ctx, from)
	}
	clock, err := r.db.clockBetween(ctx, from, head)
	if err != nil {
		return from, err
	}
	// This is the clustered index's order. __$seqval alone can put an insert before its delete.
	query := fmt.Sprintf(`SELECT %s, t.[__$operation], t.[__$start_lsn], m.tran_end_time
		FROM cdc.%s AS t LEFT JOIN cdc.lsn_time_mapping AS m ON m.start_lsn = t.[__$start_lsn]
		WHERE t.[__$start_lsn] > @p1 AND t.[__$start_lsn] <= @p2
		ORDER BY t.[__$start_lsn], t.[__$command_id], t.[__$seqval], t.[__$operation]`,
		r.selectList(), quoteName(r.Instance.Name+"_CT"))
	n := len(r.Columns)
	readErr := r.stream(ctx, &r.changeDecoders, changeColumns, func(batch arrow.RecordBatch) error {
		return use(Changes{
			Rows:       array.NewRecordBatch(arrow.NewSchema(batch.Schema().Fields()[:n], nil), batch.Columns()[:n], batch.NumRows()),
			operations: batch.Column(n).(*array.Int32),
			commits:    batch.Column(n + 1).(*array.Binary),
			times:      batch.Column(n + 2).(*array.Timestamp),
			clock:      clock,
		})
	}, query, from.LSN[:], head.LSN[:])

	// The check comes after the read, because cleanup can remove rows during it without any error.
	err = r.checkContinuity(ctx, from)
	if readErr != nil && !errors.Is(err, ErrInstanceGone) {
		err = readErr
	}
	if err != nil {
		return from, err
	}
	return Position{LSN: head.LSN, Time: head.Time, Offset: clock.offsetAt(head.LSN)}, nil
}
