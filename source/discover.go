package source

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sqlberg/sqlberg/arrowconv"
)

// Table is a user table that the login can see.
type Table struct {
	Schema, Name string
	ObjectID     int32
	// EstimatedRows is the server's own estimate.
	EstimatedRows int64
	// Columns and Instances are filled only for tables with CDC; Instances is oldest first.
	Columns   []Column
	Instances []*Instance

	db      *DB
	indexes []*uniqueIndex
}

func (t *Table) String() string { return t.Schema + "." + t.Name }

// Column is a column of a source table.
type Column struct {
	arrowconv.Column
	// ID is the column_id, which the table never gives to another column.
	ID int32

	nullable, computed bool
	collation          string
}

// Instance is a capture instance. A name can be reused, so ID and Created identify it.
type Instance struct {
	Name    string    `json:"name"`
	ID      int32     `json:"id"`
	Created LocalTime `json:"created"`

	captured map[int32]bool
}

// Is reports whether both are the same capture instance.
func (i Instance) Is(other Instance) bool { return i.ID == other.ID && i.Created == other.Created }

// Tables lists the database's user tables, in a few queries however many there are.
func (db *DB) Tables(ctx context.Context) ([]*Table, error) {
	var tables []*Table
	byID := map[int32]*Table{}
	row := Table{db: db}
	err := db.each(ctx, `
		SELECT t.object_id, s.name, t.name, ISNULL(p.row_count, 0)
		FROM sys.tables AS t
		JOIN sys.schemas AS s ON s.schema_id = t.schema_id
		LEFT JOIN (
			SELECT object_id, SUM([rows]) AS row_count FROM sys.partitions WHERE index_id < 2 GROUP BY object_id
		) AS p ON p.object_id = t.object_id
		WHERE t.is_ms_shipped = 0 AND s.name <> N'cdc'
		ORDER BY s.name, t.name`,
		nil, []any{&row.ObjectID, &row.Schema, &row.Name, &row.EstimatedRows}, func() {
			t := row
			tables, byID[t.ObjectID] = append(tables, &t), &t
		})
	if err != nil || !db.cdcEnabled {
		return tables, err
	}
	for _, find := range []func(context.Context, map[int32]*Table) error{db.findInstances, db.findColumns, db.findIndexes} {
		if err := find(ctx, byID); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

func (db *DB) findInstances(ctx context.Context, tables map[int32]*Table) error {
	var (
		tableID, columnID int32
		row               Instance
		created           time.Time
	)
	return db.each(ctx, `
		SELECT t.source_object_id, t.object_id, t.capture_instance, t.create_date, c.column_id
		FROM cdc.change_tables AS t
		JOIN cdc.captured_columns AS c ON c.object_id = t.object_id
		WHERE c.column_id IS NOT NULL
		ORDER BY t.create_date, t.object_id`,
		nil, []any{&tableID, &row.ID, &row.Name, &created, &columnID}, func() {
			t := tables[tableID]
			if t == nil {
				return
			}
			if n := len(t.Instances); n == 0 || t.Instances[n-1].ID != row.ID {
				t.Instances = append(t.Instances,
					&Instance{Name: row.Name, ID: row.ID, Created: localTimeOf(created), captured: map[int32]bool{}})
			}
			t.Instances[len(t.Instances)-1].captured[columnID] = true
		})
}

func (db *DB) findColumns(ctx context.Context, tables map[int32]*Table) error {
	var (
		tableID int32
		c       Column
	)
	// An alias type takes its base type's name. CLR types share system type 240,
	// and json and vector have their own user type, so all of those keep their names.
	return db.each(ctx, `
		SELECT c.object_id, c.column_id, c.name,
			ISNULL(CASE WHEN c.system_type_id = 240 OR c.user_type_id < 256
				THEN TYPE_NAME(c.user_type_id) ELSE TYPE_NAME(c.system_type_id) END, N'unknown'),
			c.max_length, c.[precision], c.scale, c.is_nullable, c.is_computed, ISNULL(c.collation_name, N'')
		FROM sys.columns AS c
		JOIN sys.tables AS t ON t.object_id = c.object_id
		WHERE t.is_tracked_by_cdc = 1
		ORDER BY c.object_id, c.column_id`,
		nil, []any{
			&tableID, &c.ID, &c.Name, &c.Type.Name,
			&c.Type.MaxBytes, &c.Type.Precision, &c.Type.Scale, &c.nullable, &c.computed, &c.collation,
		}, func() {
			if t := tables[tableID]; t != nil {
				c.Type.Name = strings.ToLower(c.Type.Name)
				t.Columns = append(t.Columns, c)
			}
		})
}

// EnableCDC returns the T-SQL that starts capturing the table's changes.
func (t *Table) EnableCDC() string {
	script := fmt.Sprintf("EXEC sys.sp_cdc_enable_table @source_schema = %s, @source_name = %s, @role_name = NULL, @supports_net_changes = 0",
		quoteText(t.Schema), quoteText(t.Name))
	if !t.db.cdcEnabled {
		script = "EXEC sys.sp_cdc_enable_db; " + script
	}
	return "USE " + quoteName(t.db.Name) + "; " + script
}
