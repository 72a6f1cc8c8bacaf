package source

import (
	"context"
	"database/sql"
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
	Offset int      `json:"utc_offset"`
	Log    LogPlace `json:"log,omitzero"`
}

// The ways in which the changes after a saved position can be out of reach.
var (
	ErrGap          = errors.New("CDC cleanup has removed changes that were not yet read")
	ErrOtherHistory = errors.New("the database was restored or replaced")
	ErrInstanceGone = errors.New("the capture instance was disabled")
)

// Start returns the position from which changes must be applied to chunks that are read after it returns.
func (r *Reader) Start(ctx context.Context, head Head) (Position, error) {
	first, err := r.firstLSN(ctx)
	if err != nil || !head.LSN.Before(first) {
		return head.Position, err
	}
	// A new instance starts above the head, and what precedes it is in no change table.
	return Position{LSN: first.Previous(), Offset: head.Offset}, nil
}

// firstLSN returns the LSN from which the instance has all changes, waiting if it is not yet established.
func (r *Reader) firstLSN(ctx context.Context) (first LSN, err error) {
	started, err := r.db.poll(ctx, startTicks, func() (bool, error) {
		var created time.Time
		err := r.db.row(ctx, "SELECT start_lsn, create_date FROM cdc.change_tables WHERE object_id = @p1", []any{r.Instance.ID}, &first, &created)
		if err == nil && localTimeOf(created) != r.Instance.Created {
			err = fmt.Errorf("%w (%s)", ErrInstanceGone, r.Instance.Name)
		}
		return first != LSN{}, err
	})
	if err == nil && !started {
		err = problem.Decision.Because("capture instance %s has not started", r.Instance.Name).
			Fix("start SQL Server Agent and have a DBA run: %s", r.db.Use("EXEC sys.sp_cdc_start_job"))
	}
	return first, err
}

// CheckContinuity fails unless the change table holds everything that followed from.
func (r *Reader) CheckContinuity(ctx context.Context, from Position) error {
	if err := r.db.checkHistory(ctx, from); err != nil {
		return err
	}
	first, err := r.firstLSN(ctx)
	if err == nil && from.LSN.Next().Before(first) {
		err = fmt.Errorf("%w (the table is at LSN %s, and the oldest one kept is %s)", ErrGap, from.LSN, first)
	}
	return err
}

// checkHistory fails with ErrOtherHistory if the database should know the commit at a position, and does not.
func (db *DB) checkHistory(ctx context.Context, p Position) error {
	if p.Time == "" {
		return nil
	}
	var (
		committed      sql.NullTime
		oldest, newest LSN
		secondary      bool
	)
	// Cleanup raises every instance's start above a commit before it removes that commit.
	err := db.row(ctx, `SELECT
		(SELECT tran_end_time FROM cdc.lsn_time_mapping WHERE start_lsn = @p1),
		(SELECT MIN(start_lsn) FROM cdc.change_tables), (SELECT MAX(start_lsn) FROM cdc.lsn_time_mapping), `+isSecondary,
		[]any{p.LSN[:]}, &committed, &oldest, &newest, &secondary)
	switch {
	case err != nil || committed.Valid && localTimeOf(committed.Time) == p.Time:
		return err
	case committed.Valid:
	case secondary && newest.Before(p.LSN):
		return db.errBehind()
	case p.LSN.Before(oldest) && !newest.Before(p.LSN):
		return nil
	}
	return fmt.Errorf("%w (it no longer has the commit at LSN %s, %s)", ErrOtherHistory, p.LSN, p.Time)
}

// guarded makes a query fail unless its own connection has reached an LSN, which a
// replica may not have. The query may use @reached and @instance.
func (i *Instance) guarded(reached LSN, query string, args []any) (string, []any) {
	return fmt.Sprintf(`
		IF NOT EXISTS (SELECT 1 FROM cdc.lsn_time_mapping WHERE start_lsn >= @reached)
			AND NOT EXISTS (SELECT 1 FROM cdc.change_tables WHERE object_id = @instance AND start_lsn > @reached)
			THROW %d, N'This replica is behind.', 1;
		%s`, errBehind, query), append(args, lsnArg("reached", reached), sql.Named("instance", i.ID))
}

func lsnArg(name string, lsn LSN) sql.NamedArg { return sql.Named(name, lsn[:]) }
