package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Pulse is what one query tells of a database: whether anything has happened since the last.
type Pulse struct {
	// LSN is the newest that capture has reached, or zero.
	LSN LSN
	// CaptureAge is the time since that commit. An idle database notes one every five minutes.
	CaptureAge time.Duration
	// Catalog differs whenever a table or a capture instance has been made, altered or dropped.
	Catalog string
	// refused means that the database's settings do not let its log be followed.
	refused bool
}

// MayBeStalled reports whether capture has been still for so long, or is so unlikely to work, that Head should be asked.
func (p Pulse) MayBeStalled() bool {
	return p.refused || p.LSN == (LSN{}) || p.CaptureAge >= stalledAge
}

// catalogSummary returns an expression that differs whenever an object of a view is made, dropped or given a new date.
// Without NOLOCK it would wait for every open transaction that has made a table.
func catalogSummary(date, view string) string {
	return fmt.Sprintf("(SELECT CONCAT(COUNT(*), ' ', SUM(CAST(object_id AS bigint)), ' ', CONVERT(varchar(30), MAX(%s), 126)) FROM %s WITH (NOLOCK))", date, view)
}

// Pulse takes one query. withCDC says that the database is known to have CDC.
func (db *DB) Pulse(ctx context.Context, withCDC bool) (p Pulse, err error) {
	var (
		head   Head
		tables string
	)
	query := "SELECT SYSDATETIMEOFFSET(), " + catalogSummary("modify_date", "sys.tables")
	fields := []any{&head.ServerTime, &tables}
	if withCDC {
		query += ", " + catalogSummary("create_date", "cdc.change_tables") + `,
			(SELECT MAX(start_lsn) FROM cdc.lsn_time_mapping),
			ISNULL((SELECT TOP (1) tran_end_time FROM cdc.lsn_time_mapping ORDER BY start_lsn DESC), GETDATE())`
		fields = append(fields, &p.Catalog, &p.LSN, &head.committed)
	}
	if err := db.row(ctx, query, nil, fields...); err != nil {
		return p, err
	}
	if p.Catalog += tables; withCDC {
		head.Offset = offsetOf(head.ServerTime)
		p.CaptureAge = max(head.age(), 0)
	}
	return p, nil
}

// ChangedSince returns the object ids of those described tables that have changes, or DDL, after an LSN. It takes a query for each few hundred.
func (db *DB) ChangedSince(ctx context.Context, tables []*Table, since LSN) (map[int32]bool, error) {
	const probesPerQuery = 250
	probes := []string{
		"SELECT DISTINCT source_object_id FROM cdc.ddl_history WHERE ddl_lsn > @p1 AND source_object_id IS NOT NULL",
		// Cleanup may have taken the changes.
		"SELECT source_object_id FROM cdc.change_tables WHERE start_lsn > @p1 AND source_object_id IS NOT NULL",
	}
	for _, t := range tables {
		for _, instance := range t.Instances {
			probes = append(probes, fmt.Sprintf("SELECT %d WHERE EXISTS (SELECT 1 FROM %s WHERE [__$start_lsn] > @p1)", t.ObjectID, instance.changeTable()))
		}
	}
	changed := map[int32]bool{}
	for some := range slices.Chunk(probes, probesPerQuery) {
		var id int32
		if err := db.each(ctx, strings.Join(some, " UNION ALL "), []any{since[:]}, []any{&id}, func() { changed[id] = true }); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

// Version differs between two descriptions of a table if it has been replaced or altered, or has gained or lost a capture instance.
func (t *Table) Version() string {
	version := fmt.Sprint(t.ObjectID, t.modified, len(t.Columns))
	for _, instance := range t.Instances {
		version += fmt.Sprint(" ", instance.ID, instance.Created)
	}
	return version
}

// HasCDC reports whether the table's database had CDC when the table was described.
func (t *Table) HasCDC() bool { return t.cdcEnabled }

// Backlog returns the age of the oldest change after from, up to head, and whether there is one.
func (r *Reader) Backlog(ctx context.Context, from Position, head Head) (age time.Duration, waiting bool, err error) {
	first, err := r.commitOfEvent(ctx, from, head, 0)
	if err != nil || first == (LSN{}) {
		return 0, false, err
	}
	oldest, err := r.db.headAt(ctx, head, first)
	return max(oldest.age(), 0), true, err
}
