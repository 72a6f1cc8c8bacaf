package source

import (
	"context"
	"errors"
	"time"

	"github.com/sqlberg/sqlberg/problem"
)

// Head is the newest position that capture has reached, as seen at one moment.
type Head struct {
	Position
	Identity Identity
	// ServerTime is that moment by the server's clock, and seen by this process's.
	ServerTime time.Time
	seen       time.Time
	committed  time.Time
	log        logBounds
}

// ErrStalled starts the error for capture that has stalled, or has never run.
var ErrStalled = errors.New("CDC capture")

const (
	// stalledAge is twice the interval at which capture notes that an idle database is still idle.
	stalledAge = 10 * time.Minute
	// scanTicks spans two scans of the capture job at its usual pace, and startTicks its start.
	scanTicks, startTicks = 48, 120
)

// Head returns how far capture has come, and fails if it has stalled.
func (db *DB) Head(ctx context.Context) (Head, error) {
	first, err := db.sampleHead(ctx)
	if err != nil {
		return first, err
	}
	head, patience := first, db.scanTicks()
	if first.LSN == (LSN{}) {
		patience = startTicks
	} else if first.age() < stalledAge {
		return first, nil
	} else if scanned, known, err := db.scannedSince(ctx, localReading(first.ServerTime, first.Offset).Add(-stalledAge)); err != nil || scanned || !known && db.azure {
		// Whether Azure SQL Database notes its idleness is not documented.
		return first, err
	}
	// A head that is old but moves belongs to a capture job that is only behind.
	moved, err := db.poll(ctx, patience, func() (_ bool, err error) {
		head, err = db.sampleHead(ctx)
		return head.LSN != first.LSN, err
	})
	if moved || err != nil {
		return head, err
	}
	return head, db.errStalled(ctx, head)
}

func (db *DB) scanTicks() int {
	if db.azure {
		return 4 * scanTicks // It scans every 20 seconds instead of every five.
	}
	return scanTicks
}

// SeenAt returns when the head was sampled, by this process's clock.
func (h Head) SeenAt() time.Time { return h.seen }

func (h Head) age() time.Duration {
	now := localReading(h.ServerTime, h.Offset)
	return now.Sub(h.committed) - time.Duration(clockChange(h.committed, now))*time.Minute
}

func (db *DB) errStalled(ctx context.Context, head Head) error {
	cause := "has never run in database " + db.Name
	if head.LSN != (LSN{}) {
		cause = "has stalled in database " + db.Name + ": its last sign of life was " + head.age().Round(time.Minute).String() + " ago"
	}
	var message string
	if db.row(ctx, "SELECT TOP (1) error_message FROM sys.dm_cdc_errors ORDER BY entry_time DESC", nil, &message) == nil && message != "" {
		cause += " (its last error: " + message + ")"
	}
	return problem.Decision.Because("%w %s", ErrStalled, cause).
		Fix("start SQL Server Agent and have a DBA run: %s (after a failover, first: EXEC sys.sp_cdc_add_job N'capture')", db.Use("EXEC sys.sp_cdc_start_job"))
}

// scannedSince reports whether capture has begun and finished a scan, which left nothing
// to capture, since a reading of the server's clock. Few logins may know.
func (db *DB) scannedSince(ctx context.Context, reading time.Time) (scanned, known bool, err error) {
	// Empty scans in a row share one session, whose end moves on.
	err = db.row(ctx, `
		SELECT CASE WHEN EXISTS (
			SELECT 1 FROM sys.dm_cdc_log_scan_sessions
			WHERE session_id > 0 AND scan_phase = N'Done' AND error_count = 0 AND tran_count = 0 AND end_time > CONVERT(datetime, @p1, 126)
		) THEN 1 ELSE 0 END`, []any{string(localTimeOf(reading))}, &scanned)
	if isRefusal(err) {
		return false, false, nil
	}
	return scanned, err == nil, err
}

// Now returns a Head with no position, for a database whose changes are not followed.
func (db *DB) Now(ctx context.Context) (head Head, err error) {
	err = db.row(ctx, "SELECT SYSDATETIMEOFFSET()", nil, &head.ServerTime)
	head.Offset = offsetOf(head.ServerTime)
	return head, err
}

func (db *DB) sampleHead(ctx context.Context) (Head, error) {
	head, err := db.Now(ctx)
	if err != nil {
		return head, err
	}
	if head.Identity, err = db.identity(ctx); err != nil {
		return head, err
	}
	head, err = db.headAt(ctx, head, LSN{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF})
	head.seen = time.Now()
	return head, err
}

// headAt returns head moved to the last commit at or below an LSN.
func (db *DB) headAt(ctx context.Context, head Head, limit LSN) (Head, error) {
	head.LSN, head.Time = LSN{}, ""
	err := db.each(ctx, "SELECT TOP (1) start_lsn, tran_end_time FROM cdc.lsn_time_mapping WHERE start_lsn <= @p1 ORDER BY start_lsn DESC",
		[]any{limit[:]}, []any{&head.LSN, &head.committed}, func() { head.Time = localTimeOf(head.committed) })
	return head, err
}

// Settle waits until every commit up to head is visible to chunk reads. Capture
// reads the log, and so may see a commit a moment before readers of row versions do.
func (db *DB) Settle(ctx context.Context, head Head) error {
	if !db.versioned {
		return nil
	}
	return Sleep(ctx, time.Until(head.seen.Add(4*db.tick)))
}

// Fence returns a head that has every commit made before the call, and whether that is proven. A login
// that cannot see capture's scans takes two scans' time without news to mean that there is none.
func (db *DB) Fence(ctx context.Context) (head Head, proven bool, err error) {
	const patienceTicks = 2400
	if head, err = db.sampleHead(ctx); err != nil {
		return head, false, err
	}
	still, called := 0, localReading(head.ServerTime, head.Offset)
	var scanned, known bool
	passed, err := db.poll(ctx, patienceTicks, func() (_ bool, err error) {
		scanned, known, err = db.scannedSince(ctx, called.Add(db.tick))
		if err != nil {
			return false, err
		}
		previous := head.LSN
		if head, err = db.sampleHead(ctx); head.LSN != previous {
			still = 0
		}
		still++
		proven = scanned || head.committed.After(called)
		return proven || !known && still > db.scanTicks() || still > 5*db.scanTicks(), err
	})
	if err == nil && !proven && (known || !passed) {
		err = problem.Decision.Because("CDC capture has not caught up, so a difference cannot be told from a change").
			Fix("see that the capture job runs (EXEC sys.sp_cdc_start_job), and verify again")
	}
	return head, proven, err
}
