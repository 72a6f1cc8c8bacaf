package source

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/problem"
)

// Error numbers for a login that may not manage CDC, and for a database that cannot have it.
var (
	notAuthorised = []int32{errObjectDenied, errStateDenied, 15247, 22902, 22904}
	cannotHaveCDC = []int32{12839, 22891, 22906, 22988}
)

// Capture describes a capture instance to be made.
type Capture struct {
	// Name is empty for the server's default, and Role for no gating role.
	Name, Role string
	// Omitted holds the ids of the columns to leave out.
	Omitted []int32
	// Replacing, if not nil, is disabled first, since a table has two instances at most.
	Replacing *Instance
}

// Script returns the T-SQL with which a DBA would make the instance.
func (t *Table) Script(c Capture) string {
	calls := []string{"USE " + quoteName(t.db.Name)}
	if t.newLargeColumn(c) != nil {
		calls = append(calls, liftSizeLimit)
	}
	if !t.cdcEnabled {
		calls = append(calls, "EXEC sys.sp_cdc_enable_db")
	}
	if c.Replacing != nil {
		calls = append(calls, "/* only if nothing else reads it: */ "+t.disableCall(c.Replacing))
	}
	return strings.Join(append(calls, t.enableCall(c)), "; ")
}

// liftSizeLimit lets the application write values of any size to captured columns.
const liftSizeLimit = "EXEC sys.sp_configure N'max text repl size', -1; RECONFIGURE"

// newLargeColumn returns a large-value column that c captures and no instance yet does, or nil.
func (t *Table) newLargeColumn(c Capture) *Column {
	for _, column := range t.Columns {
		captured := slices.ContainsFunc(t.Instances, func(i *Instance) bool { return i.Captures(column) })
		if column.Type.IsLarge() && !column.computed && !captured && !slices.Contains(c.Omitted, column.ID) {
			return &column
		}
	}
	return nil
}

func (t *Table) enableCall(c Capture) string {
	role := "NULL"
	if c.Role != "" {
		role = quoteText(c.Role)
	}
	call := fmt.Sprintf("EXEC sys.sp_cdc_enable_table @source_schema = %s, @source_name = %s, @supports_net_changes = 0, @role_name = %s",
		quoteText(t.Schema), quoteText(t.Name), role)
	if c.Name != "" {
		call += ", @capture_instance = " + quoteText(c.Name)
	}
	if len(c.Omitted) == 0 {
		return call
	}
	var list []string
	for _, column := range t.Columns {
		if !slices.Contains(c.Omitted, column.ID) {
			list = append(list, quoteName(column.Name))
		}
	}
	return call + ", @captured_column_list = " + quoteText(strings.Join(list, ", "))
}

func (t *Table) disableCall(instance *Instance) string {
	return fmt.Sprintf("EXEC sys.sp_cdc_disable_table @source_schema = %s, @source_name = %s, @capture_instance = %s",
		quoteText(t.Schema), quoteText(t.Name), quoteText(instance.Name))
}

// AddInstance makes a capture instance, and enables CDC on the database if need be.
func (t *Table) AddInstance(ctx context.Context, c Capture) error {
	if err := t.checkLargeValues(ctx, t.newLargeColumn(c)); err != nil {
		return err
	}
	if !t.cdcEnabled {
		if err := t.db.enableDatabase(ctx); err != nil {
			return err
		}
	}
	if c.Replacing != nil {
		if err := t.DropInstance(ctx, c.Replacing); err != nil {
			return err
		}
	}
	return t.db.manage(ctx, t.enableCall(c))
}

// DropInstance disables a capture instance, and its change table with it.
func (t *Table) DropInstance(ctx context.Context, instance *Instance) error {
	return t.db.manage(ctx, t.disableCall(instance))
}

// checkLargeValues refuses to capture a column to which the application could then no longer write large values.
func (t *Table) checkLargeValues(ctx context.Context, column *Column) error {
	if column == nil {
		return nil
	}
	limit := 65536
	err := t.db.row(ctx, "SELECT CAST(value_in_use AS int) FROM sys.configurations WHERE name = N'max text repl size (B)'", nil, &limit)
	if err != nil || limit == -1 || limit == math.MaxInt32 {
		return err
	}
	return problem.Decision.Because("with CDC on column %s, the application's writes of over %d bytes to it would fail", column.Name, limit).
		Fix("have a DBA run: " + liftSizeLimit)
}

func (db *DB) enableDatabase(ctx context.Context) error {
	call, err := db.enableCall(ctx)
	if err != nil {
		return err
	}
	return db.manage(ctx, call)
}

// enableCall uses the provider's procedure where no login is sysadmin.
func (db *DB) enableCall(ctx context.Context) (string, error) {
	call := "EXEC sys.sp_cdc_enable_db"
	for _, procedure := range []string{"msdb.dbo.rds_cdc_enable_db", "msdb.dbo.gcloudsql_cdc_enable_db"} {
		var exists bool
		if !db.azure { // It refuses to look into another database.
			if err := db.row(ctx, "SELECT CASE WHEN OBJECT_ID(@p1) IS NULL THEN 0 ELSE 1 END", []any{procedure}, &exists); err != nil {
				return "", err
			}
		}
		if exists {
			call = "EXEC " + procedure + " " + quoteText(db.Name)
		}
	}
	return "IF EXISTS (SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND is_cdc_enabled = 0) " + call, nil
}

// manage runs one call at a time, since these procedures deadlock with each other.
func (db *DB) manage(ctx context.Context, call string) error {
	db.managing.Lock()
	defer db.managing.Unlock()
	_, err := db.pool.ExecContext(ctx, call)
	switch {
	case hasNumber(err, notAuthorised...):
		return problem.Decision.Because("login %q may not manage CDC: %w", db.login, err).Fix("have a DBA run: %s", db.Use(call))
	case hasNumber(err, cannotHaveCDC...):
		return problem.Decision.Because("database %s cannot have CDC: %w", db.Name, err).Fix("remove that cause, or copy without it: capture: none")
	}
	return db.explain(err)
}
