package source

import (
	"context"

	"github.com/sqlberg/sqlberg/problem"
)

// CheckUnmasked fails if the login would be shown a mask in place of any value.
func (r *Reader) CheckUnmasked(ctx context.Context) error {
	for _, c := range r.usedColumns() {
		if !c.masked {
			continue
		}
		// UNMASK on a column exists from SQL Server 2022; before, asking about it gives NULL.
		var allowed bool
		err := r.db.row(ctx, `SELECT CASE WHEN HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), N'DATABASE', N'UNMASK') = 1
			OR HAS_PERMS_BY_NAME(@p1, N'OBJECT', N'UNMASK', @p2, N'COLUMN') = 1 THEN 1 ELSE 0 END`,
			[]any{r.scanned.quoted(), quoteName(c.Name)}, &allowed)
		if err != nil {
			return err
		}
		if !allowed {
			return problem.Decision.Because("column %s is masked for login %q", c.Name, r.db.login).
				Fix("have a DBA run: %s", r.db.Use("GRANT UNMASK TO "+quoteName(r.db.login)))
		}
	}
	return nil
}

// CheckUnfiltered fails if row-level security hides rows from the login, given how many a
// whole read returned. It filters the table but not its changes, and few logins may see its
// policies, so it is told by a count that stays below the server's own.
func (r *Reader) CheckUnfiltered(ctx context.Context, rowsRead int64) error {
	if rowsRead >= r.scanned.EstimatedRows {
		return nil
	}
	var possible bool
	err := r.db.row(ctx, `SELECT CASE WHEN HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), N'DATABASE', N'VIEW DEFINITION') = 1 AND NOT EXISTS (
			SELECT 1 FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
			WHERE p.target_object_id = @p1 AND p.predicate_type = 0 AND s.is_enabled = 1
		) THEN 0 ELSE 1 END`, []any{r.scanned.ObjectID}, &possible)
	if err != nil || !possible {
		return err
	}
	const stored = "SELECT ISNULL(SUM([rows]), 0) FROM sys.partitions WHERE index_id < 2 AND object_id = @p1"
	var before, visible, after int64
	// Writes can explain one short count, and no more rows than they added or removed meanwhile.
	complete, err := r.db.poll(ctx, 2, func() (bool, error) {
		id := []any{r.scanned.ObjectID}
		if err := r.db.row(ctx, stored, id, &before); err != nil || rowsRead >= before {
			return true, err
		}
		if err := r.db.row(ctx, r.politely("SELECT COUNT_BIG(*) FROM "+r.scanned.quoted()), nil, &visible); err != nil {
			return false, err
		}
		err := r.db.row(ctx, stored, id, &after)
		return visible >= 2*min(before, after)-max(before, after), err
	})
	if err != nil || complete {
		return err
	}
	return problem.Decision.Because("login %q sees %d of the table's %d rows, as when row-level security hides the rest", r.db.login, visible, after).
		Fix("let the login through the table's filter predicate; if there is none, have a DBA run: %s", r.db.Use("GRANT VIEW DEFINITION TO "+quoteName(r.db.login)))
}
