package source

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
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
	// Gone comes only from the log, as an AfterUpdate with no BeforeUpdate does. It has a key that has no row now, and may never have had one.
	Gone Operation = -1
)

// Change describes one row of a change table.
type Change struct {
	Operation Operation
	Commit    LSN
	// CommittedAt is zero if the server no longer knows it.
	CommittedAt time.Time
	// Outside means that this image of the row does not pass the filter.
	Outside bool
}

// Changes is a batch of change rows in the order in which they happened. It may end
// within a transaction, but never between a BeforeUpdate and its AfterUpdate.
type Changes struct {
	Rows arrow.RecordBatch

	// listed describes the rows if they come from the log. The rest does for a change table's.
	listed     []Change
	operations *array.Int32
	commits    *array.Binary
	times      *array.Timestamp
	// outside is nil if no row can be.
	outside *array.Int32
	clock   clock
}

// At describes row i.
func (c Changes) At(i int) Change {
	if c.listed != nil {
		return c.listed[i]
	}
	change := Change{Operation: Operation(c.operations.Value(i)), Outside: c.outside != nil && c.outside.Value(i) == 1}
	copy(change.Commit[:], c.commits.Value(i))
	if c.times.IsValid(i) {
		change.CommittedAt = time.UnixMicro(int64(c.times.Value(i)) - int64(c.clock.offsetAt(change.Commit))*60_000_000)
	}
	return change
}

// changeColumns follow the table's own, in this order. The last two are selected only if they are needed.
var (
	changeColumns = []arrowconv.Column{
		{Name: "__$operation", Type: arrowconv.Type{Name: "int"}},
		{Name: "__$start_lsn", Type: arrowconv.Type{Name: "binary", MaxBytes: len(LSN{})}},
		{Name: "tran_end_time", Type: arrowconv.Type{Name: "datetime"}},
	}
	outsideColumn    = arrowconv.Column{Name: "outside", Type: arrowconv.Type{Name: "int"}}
	updateMaskColumn = arrowconv.Column{Name: "__$update_mask", Type: arrowconv.Type{Name: "varbinary", MaxBytes: 128}}
)

// ReadChanges passes on the changes after from, up to head, and returns the position
// reached. It fails with ErrGap, ErrOtherHistory or ErrInstanceGone if any may be missing.
func (r *Reader) ReadChanges(ctx context.Context, from Position, head Head, use func(Changes) error) (Position, error) {
	if !from.LSN.Before(head.LSN) {
		return from, r.CheckContinuity(ctx, from)
	}
	clock, err := r.db.clockBetween(ctx, from, head)
	if err != nil {
		return from, err
	}
	statements, extra := r.selectChanges()
	args := []any{lsnArg("first", from.LSN.Next())}
	if r.period != nil {
		if err := r.db.Settle(ctx, head); err != nil {
			return from, err
		}
		statements, extra = r.selectClosedVersions(), changeColumns
		args = append(args, sql.Named("offset", max(clock.before, clock.after)))
	}
	// Retention is checked after the read, and on its connection, because cleanup can remove rows during it without any error.
	query, args := r.Instance.guarded(head.LSN, fmt.Sprintf(`%s;
		IF NOT EXISTS (SELECT 1 FROM cdc.change_tables WHERE object_id = @instance AND start_lsn <= @first)
			THROW %d, N'The change table was cleaned up.', 1;`, statements, errTrimmed), args)
	n := len(r.Columns)
	readErr := r.readBatches(ctx, &r.changeDecoders, extra, func(batch arrow.RecordBatch) error {
		var outside *array.Int32
		if r.filter != nil && r.period == nil {
			outside = batch.Column(n + len(changeColumns)).(*array.Int32)
		}
		return use(Changes{
			Rows:       array.NewRecordBatch(arrow.NewSchema(batch.Schema().Fields()[:n], nil), batch.Columns()[:n], batch.NumRows()),
			operations: batch.Column(n).(*array.Int32),
			commits:    batch.Column(n + 1).(*array.Binary),
			times:      batch.Column(n + 2).(*array.Timestamp),
			outside:    outside,
			clock:      clock,
		})
	}, query, args...)
	if err := r.explainRead(ctx, from, readErr); err != nil {
		return from, err
	}
	return Position{LSN: head.LSN, Time: head.Time, Offset: clock.offsetAt(head.LSN)}, nil
}

// selectChanges returns the query for the changes from @first to @reached, and the columns that it has after the table's.
func (r *Reader) selectChanges() (query string, extra []arrowconv.Column) {
	list, extra := r.selectList()+", t.[__$operation], t.[__$start_lsn], m.tran_end_time", slices.Clone(changeColumns)
	if r.filter != nil {
		list, extra = list+", CASE WHEN "+r.filter.predicate+" THEN 0 ELSE 1 END", append(extra, outsideColumn)
	}
	if len(r.omittable) > 0 {
		list, extra = list+", t.[__$update_mask]", append(extra, updateMaskColumn)
	}
	return fmt.Sprintf(`
		SELECT %s
		FROM %s AS t LEFT JOIN cdc.lsn_time_mapping AS m ON m.start_lsn = t.[__$start_lsn]
		WHERE t.[__$start_lsn] >= @first AND t.[__$start_lsn] <= @reached
		ORDER BY %s`, list, r.changeTable(), changeOrder), extra
}

// changeOrder is that of the change table's clustered index. __$seqval alone can put an insert before its delete.
const changeOrder = "t.[__$start_lsn], t.[__$command_id], t.[__$seqval], t.[__$operation]"

func (r *Reader) changeTable() string   { return r.Instance.changeTable() }
func (i *Instance) changeTable() string { return "cdc." + quoteName(i.Name+"_CT") }

// explainRead prefers a break in the change stream to the error that it caused.
func (r *Reader) explainRead(ctx context.Context, from Position, readErr error) error {
	err := r.CheckContinuity(ctx, from)
	if readErr == nil || errors.Is(err, ErrGap) || errors.Is(err, ErrInstanceGone) || errors.Is(err, ErrOtherHistory) {
		return err
	}
	return readErr
}

// Changed reports whether the table has changes after from, up to head, and returns the position of head.
func (r *Reader) Changed(ctx context.Context, from Position, head Head) (_ Position, changed bool, err error) {
	first, err := r.commitOfEvent(ctx, from, head, 0)
	if err := r.explainRead(ctx, from, err); err != nil || !from.LSN.Before(head.LSN) {
		return from, false, err
	}
	return head.Position, first != LSN{}, nil
}

// Within returns the furthest head, up to the given one, before which there are at most so
// many changes after from; an update counts once. If the first transaction alone has more,
// it returns the head just past that one, with over set.
func (r *Reader) Within(ctx context.Context, from Position, head Head, events int64) (within Head, over bool, err error) {
	excess, err := r.commitOfEvent(ctx, from, head, events)
	if err != nil || excess == (LSN{}) {
		return head, false, err
	}
	first, err := r.commitOfEvent(ctx, from, head, 0)
	if err != nil {
		return head, false, err
	}
	last := excess.Previous()
	if over = first == excess; over {
		last = excess
	}
	within, err = r.db.headAt(ctx, head, last)
	if err == nil && !from.LSN.Before(within.LSN) {
		err = r.explainRead(ctx, from, errors.New("the commit times were cleaned up while they were read"))
	}
	return within, over, err
}

// commitOfEvent returns the commit LSN of the change that has so many before it, or zero if there is none.
func (r *Reader) commitOfEvent(ctx context.Context, from Position, head Head, skip int64) (commit LSN, err error) {
	query, args := r.Instance.guarded(head.LSN, fmt.Sprintf(`
		SELECT t.[__$start_lsn] FROM %s AS t
		WHERE t.[__$start_lsn] > @applied AND t.[__$start_lsn] <= @reached AND t.[__$operation] <> 3
		ORDER BY t.[__$start_lsn] OFFSET @skip ROWS FETCH NEXT 1 ROWS ONLY`, r.changeTable()),
		[]any{lsnArg("applied", from.LSN), sql.Named("skip", skip)})
	err = r.db.row(ctx, query, args, &commit)
	return commit, err
}
