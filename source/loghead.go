package source

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source/tlog"
)

// logBounds is the part of a Head that only a Log's has.
type logBounds struct {
	// end is at or above every record that was flushed, and below all others, which a crash would take back.
	end LSN
	// oldest is where the log begins, and recovery is at or before the beginning of every open transaction.
	oldest, recovery LSN
	asked            time.Time
}

// Keeps reports whether the log still reached back to a position.
func (h Head) Keeps(p Position) bool { return !p.Log.From.LSN.Before(h.log.oldest) }

// continues reports whether the log still had all that comes after a position.
func (h Head) continues(p Position) bool {
	return h.Keeps(p) || p.place().Meets(tlog.LSN(h.log.oldest))
}

// logSample is what one query tells of a database's log.
type logSample struct {
	Head
	tables string
	// refusal is why the log must not be followed, or nil.
	refusal error
}

// The values of sys.databases' recovery_model.
const recoveryBulkLogged, recoverySimple = 2, 3

var errAzureLog = problem.Decision.Because("the transaction log of Azure SQL Database cannot be followed").Fix("use capture: cdc")

func (l *Log) sample(ctx context.Context) (s logSample, err error) {
	db := l.db
	if db.azure {
		return s, errAzureLog
	}
	var (
		texts               [3]string
		recovery, delayed   int
		backedUp, secondary bool
	)
	s.log.asked = time.Now()
	err = db.row(ctx, `
		SELECT SYSDATETIMEOFFSET(), ISNULL(s.log_end_lsn, N''), ISNULL(s.log_min_lsn, N''), ISNULL(s.log_recovery_lsn, N''), d.recovery_model, d.delayed_durability,
			CASE WHEN r.last_log_backup_lsn IS NULL THEN 0 ELSE 1 END, `+isSecondary+`, `+catalogSummary("modify_date", "sys.tables")+`
		FROM sys.dm_db_log_stats(DB_ID()) AS s
		JOIN sys.databases AS d ON d.database_id = DB_ID()
		JOIN sys.database_recovery_status AS r ON r.database_id = d.database_id`,
		nil, &s.ServerTime, &texts[0], &texts[1], &texts[2], &recovery, &delayed, &backedUp, &secondary, &s.tables)
	switch {
	case hasNumber(err, errNoObject):
		return s, problem.Decision.Because("%s has no sys.dm_db_log_stats, without which it is not known how much of the log is safe to read", db.server).
			Fix("update it to SQL Server 2016 SP2 or later")
	case isRefusal(err):
		return s, problem.Decision.Because("login %q may not see how far the log has been written", db.login).Fix("have a DBA run: %s", logStateGrant(db.login))
	case err != nil:
		return s, err
	}
	s.Offset, s.seen = offsetOf(s.ServerTime), time.Now()
	if s.refusal = l.refusal(recovery, delayed != 0, backedUp, secondary); secondary {
		return s, nil // Its log says nothing of the primary's end.
	}
	for i, lsn := range []*LSN{&s.log.end, &s.log.oldest, &s.log.recovery} {
		parsed, err := tlog.ParseLSN([]byte(strings.Trim(texts[i], " \x00")))
		if *lsn = LSN(parsed); err != nil {
			return s, db.explain(err)
		}
	}
	s.log.end = s.log.end.Previous()
	s.LSN = s.log.end
	return s, nil
}

func (l *Log) refusal(recovery int, delayed, backedUp, secondary bool) error {
	name := l.db.Name
	if secondary {
		return l.db.errReplica()
	}
	var causes []error
	switch {
	case recovery == recoverySimple:
		causes = append(causes, problem.Decision.Because("database %s has the SIMPLE recovery model, in which the log is gone before it can be read", name).
			Fix("have a DBA run: %s; then take a full backup, and log backups from then on", l.db.Use(fullRecovery)))
	case !backedUp:
		causes = append(causes, problem.Decision.Because("database %s has had no full backup, and until then its log is gone before it can be read", name).
			Fix("have a DBA take one, and log backups from then on"))
	}
	if recovery == recoveryBulkLogged && !l.options.Verified {
		causes = append(causes, problem.Decision.Because("database %s has the BULK_LOGGED recovery model, in which only verification is sure to find a bulk load", name).
			Fix("set verify_interval, or have a DBA run: %s", l.db.Use(fullRecovery)))
	}
	if delayed {
		causes = append(causes, problem.Decision.Because("database %s allows delayed durability, so a row could be read whose commit a crash then takes back", name).
			Fix("have a DBA run: %s", l.db.Use("ALTER DATABASE CURRENT SET DELAYED_DURABILITY = DISABLED")))
	}
	return errors.Join(causes...)
}

func (db *DB) errReplica() error {
	return problem.Decision.Because("database %s is read-only on %s, as a secondary replica is, whose rows can be behind its log", db.Name, db.server).
		Fix("connect to the primary, without applicationintent=ReadOnly")
}

// Head returns the end of the flushed log, and fails if the database's settings do not let it be followed.
func (l *Log) Head(ctx context.Context) (Head, error) {
	s, err := l.sample(ctx)
	if err = errors.Join(err, s.refusal); err == nil {
		s.Identity, err = l.db.identity(ctx)
	}
	return s.Head, err
}

// Fence is Head: a commit is in the flushed log before any reader can see it.
func (l *Log) Fence(ctx context.Context) (head Head, proven bool, err error) {
	head, err = l.Head(ctx)
	return head, true, err
}

// Pulse takes one query. captured says that some table follows the log.
func (l *Log) Pulse(ctx context.Context, captured bool) (Pulse, error) {
	if !captured {
		return l.db.Pulse(ctx, false)
	}
	s, err := l.sample(ctx)
	if err != nil {
		return Pulse{}, err
	}
	l.noteProgress(func(p *logProgress) {
		if p.polled = s.Head; p.reached == s.log.end {
			p.readAt = s.seen
		}
	})
	return Pulse{LSN: s.LSN, Catalog: s.tables, refused: s.refusal != nil}, nil
}

// Check tries everything that following the log takes, and returns the head if nothing is missing.
func (l *Log) Check(ctx context.Context) (head Head, problems []error) {
	head, err := l.Head(ctx)
	if problems = problem.Split(err); !l.db.azure {
		var lsn string
		err := l.db.row(ctx, "SELECT TOP (1) [Current LSN] FROM sys.fn_dblog(NULL, NULL)", nil, &lsn)
		problems = append(problems, problem.Split(l.db.explainLog(err))...)
	}
	if len(problems) > 0 {
		return Head{}, problems
	}
	return head, nil
}

// explainLog gives the way out of a failed read of fn_dblog.
func (db *DB) explainLog(err error) error {
	switch {
	case hasNumber(err, errObjectDenied):
		return problem.Decision.Because("login %q may not call sys.fn_dblog", db.login).Fix("have a DBA run: %s", logFunctionGrant(db.login))
	case hasNumber(err, errLogDenied):
		return problem.Decision.Because("login %q may not read the transaction log, which takes db_owner (VIEW DATABASE STATE is not enough)", db.login).
			Fix("have a DBA run: %s", db.Use(RoleCall("db_owner", db.login)))
	}
	return db.explain(err)
}
