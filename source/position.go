package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlberg/sqlberg/problem"
)

// Position is a point between two of the database's transactions.
type Position struct {
	// LSN is the last commit at or before the point.
	LSN LSN `json:"lsn"`
	// Time is when that commit happened, if LSN is a real one. A restore reuses
	// LSNs, but not with the same times.
	Time LocalTime `json:"time,omitempty"`
	// Offset is the server's offset from UTC at the point, in minutes.
	Offset int `json:"utc_offset"`
}

// Head is the newest position that capture has reached, as seen at one moment.
type Head struct {
	Position
	// ServerTime is that moment by the server's clock, and seen by this process's.
	ServerTime time.Time
	seen       time.Time
}

// The ways in which the changes after a saved position can be out of reach.
var (
	ErrGap          = errors.New("CDC cleanup has removed changes that were not yet read")
	ErrOtherHistory = errors.New("the database was restored or replaced")
	ErrInstanceGone = errors.New("the capture instance was disabled")
)

// Head returns how far capture has come. Its LSN is zero before capture's first scan.
func (db *DB) Head(ctx context.Context) (Head, error) {
	var (
		head      Head
		committed time.Time
	)
	err := db.each(ctx, "SELECT TOP (1) start_lsn, tran_end_time FROM cdc.lsn_time_mapping ORDER BY start_lsn DESC",
		nil, []any{&head.LSN, &committed}, func() { head.Time = localTimeOf(committed) })
	if err != nil {
		return head, err
	}
	head.seen = time.Now()
	return head, db.each(ctx, "SELECT SYSDATETIMEOFFSET()", nil, []any{&head.ServerTime}, func() {
		_, seconds := head.ServerTime.Zone()
		head.Offset = seconds / 60
	})
}

// Start returns the position from which changes must be applied to chunks that are read after it returns.
func (r *Reader) Start(ctx context.Context, head Head) (Position, error) {
	const patience, pause = 30 * time.Second, 200 * time.Millisecond
	for waited := time.Duration(0); waited < patience; waited += pause {
		first, err := r.firstLSN(ctx)
		switch {
		case err != nil:
			return Position{}, err
		case first == LSN{}: // Not yet established.
			if err := sleep(ctx, pause); err != nil {
				return Position{}, err
			}
		case head.LSN.Before(first):
			// A new instance starts above the head, and what precedes it is in no change table.
			return Position{LSN: first.Previous(), Offset: head.Offset}, nil
		default:
			return head.Position, nil
		}
	}
	return Position{}, problem.Transient.Because("capture instance %s has not started within %s", r.Instance.Name, patience).
		Fix("start SQL Server Agent and the database's capture job, then run again")
}

// Settle waits until every commit up to head is visible to chunk reads. Capture
// reads the log, and so may see a commit a moment before readers of row versions do.
func (db *DB) Settle(ctx context.Context, head Head) error {
	if !db.versioned {
		return nil
	}
	return sleep(ctx, time.Until(head.seen.Add(time.Second)))
}

// firstLSN returns the LSN from which the instance has all changes.
func (r *Reader) firstLSN(ctx context.Context) (LSN, error) {
	var (
		first   LSN
		created time.Time
		found   bool
	)
	err := r.db.each(ctx, "SELECT start_lsn, create_date FROM cdc.change_tables WHERE object_id = @p1",
		[]any{r.Instance.ID}, []any{&first, &created}, func() { found = localTimeOf(created) == r.Instance.Created })
	if err == nil && !found {
		err = fmt.Errorf("%w (%s)", ErrInstanceGone, r.Instance.Name)
	}
	return first, err
}

// checkContinuity fails unless the change table holds everything that followed from.
func (r *Reader) checkContinuity(ctx context.Context, from Position) error {
	// Cleanup raises start_lsn before it deletes, so asking in the other order
	// can never mistake a cleaned-up commit for one that a restore undid.
	var (
		committed time.Time
		same      bool
	)
	err := r.db.each(ctx, "SELECT tran_end_time FROM cdc.lsn_time_mapping WHERE start_lsn = @p1",
		[]any{from.LSN[:]}, []any{&committed}, func() { same = localTimeOf(committed) == from.Time })
	if err != nil {
		return err
	}
	first, err := r.firstLSN(ctx)
	switch {
	case err != nil:
		return err
	case first == LSN{}:
		return problem.Transient.Because("capture instance %s has no starting LSN", r.Instance.Name).
			Fix("start the database's capture job, then run again")
	case from.LSN.Before(first.Previous()):
		return fmt.Errorf("%w (the table is at LSN %s, and the oldest one kept is %s)", ErrGap, from.LSN, first)
	case from.Time != "" && !same && !from.LSN.Before(first):
		return fmt.Errorf("%w (it no longer has the commit at LSN %s, %s)", ErrOtherHistory, from.LSN, from.Time)
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
