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
	notAuthorised = []int32{229, 297, 15247, 22902, 22904}
	cannotHaveCDC = []int32{12839, 22891, 22906, 22988}
)

// EnableCDC returns the T-SQL that starts capturing the table's changes.
func (t *Table) EnableCDC() string {
	script := t.enableCall("", nil)
	if !t.cdcEnabled {
		script = "EXEC sys.sp_cdc_enable_db; " + script
	}
	if slices.ContainsFunc(t.Columns, Column.isLarge) {
		script = liftSizeLimit + "; " + script
	}
	return "USE " + quoteName(t.db.Name) + "; " + script
}

// liftSizeLimit lets the application write values of any size to captured columns.
const liftSizeLimit = "EXEC sys.sp_configure N'max text repl size', -1; RECONFIGURE"

func (c Column) isLarge() bool { return c.Type.IsLarge() && !c.computed }

// CaptureColumns returns the T-SQL that makes an instance with more columns than the newest has.
func (t *Table) CaptureColumns(name string, more []Column) string {
	script := t.enableCall(name, more)
	if slices.ContainsFunc(more, Column.isLarge) {
		script = liftSizeLimit + "; " + script
	}
	if len(t.Instances) > 1 { // A table has two at most.
		script = t.disableCall(t.Instances[0]) + "; " + script
	}
	return "USE " + quoteName(t.db.Name) + "; " + script
}

// enableCall keeps the newest instance's columns and gating role, so that a new instance shows no one more than was meant.
func (t *Table) enableCall(name string, more []Column) string {
	call := fmt.Sprintf("EXEC sys.sp_cdc_enable_table @source_schema = %s, @source_name = %s, @supports_net_changes = 0",
		quoteText(t.Schema), quoteText(t.Name))
	if name != "" {
		call += ", @capture_instance = " + quoteText(name)
	}
	if len(more) == 0 {
		return call + ", @role_name = NULL"
	}
	newest, role := t.Newest(), "NULL"
	if newest.role != "" {
		role = quoteText(newest.role)
	}
	var list []string
	for _, c := range t.Columns {
		if newest.captured[c.ID] || slices.ContainsFunc(more, func(m Column) bool { return m.ID == c.ID }) {
			list = append(list, quoteName(c.Name))
		}
	}
	return call + ", @role_name = " + role + ", @captured_column_list = " + quoteText(strings.Join(list, ", "))
}

func (t *Table) disableCall(instance *Instance) string {
	return fmt.Sprintf("EXEC sys.sp_cdc_disable_table @source_schema = %s, @source_name = %s, @capture_instance = %s",
		quoteText(t.Schema), quoteText(t.Name), quoteText(instance.Name))
}

// AddInstance starts a capture instance: the table's first, with every column, or
// one with more columns than the newest, in place of another if one is given. It
// enables CDC on the database if need be.
func (t *Table) AddInstance(ctx context.Context, name string, more []Column, replacing *Instance) error {
	newlyCaptured := more
	if len(t.Instances) == 0 {
		newlyCaptured = t.Columns
	}
	if err := t.checkLargeValues(ctx, newlyCaptured); err != nil {
		return err
	}
	if !t.cdcEnabled {
		if err := t.db.enableDatabase(ctx); err != nil {
			return err
		}
	}
	if replacing != nil {
		if err := t.DropInstance(ctx, replacing); err != nil {
			return err
		}
	}
	return t.db.manage(ctx, t.enableCall(name, more))
}

// DropInstance disables a capture instance, and its change table with it.
func (t *Table) DropInstance(ctx context.Context, instance *Instance) error {
	return t.db.manage(ctx, t.disableCall(instance))
}

// checkLargeValues refuses to capture a column to which the application could then no longer write large values.
func (t *Table) checkLargeValues(ctx context.Context, columns []Column) error {
	i := slices.IndexFunc(columns, Column.isLarge)
	if i < 0 {
		return nil
	}
	limit := 65536
	err := t.db.row(ctx, "SELECT CAST(value_in_use AS int) FROM sys.configurations WHERE name = N'max text repl size (B)'", nil, &limit)
	if err != nil || limit == -1 || limit == math.MaxInt32 {
		return err
	}
	return problem.Decision.Because("with CDC on column %s, the application's writes of over %d bytes to it would fail", columns[i].Name, limit).
		Fix("have a DBA run: " + liftSizeLimit)
}

// enableDatabase uses the provider's procedure where no login is sysadmin.
func (db *DB) enableDatabase(ctx context.Context) error {
	call := "EXEC sys.sp_cdc_enable_db"
	for _, procedure := range []string{"msdb.dbo.rds_cdc_enable_db", "msdb.dbo.gcloudsql_cdc_enable_db"} {
		var exists bool
		if !db.azure { // It refuses to look into another database.
			if err := db.row(ctx, "SELECT CASE WHEN OBJECT_ID(@p1) IS NULL THEN 0 ELSE 1 END", []any{procedure}, &exists); err != nil {
				return err
			}
		}
		if exists {
			call = "EXEC " + procedure + " " + quoteText(db.Name)
		}
	}
	return db.manage(ctx, "IF EXISTS (SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND is_cdc_enabled = 0) "+call)
}

// manage runs one call at a time, since these procedures deadlock with each other.
func (db *DB) manage(ctx context.Context, call string) error {
	db.managing.Lock()
	defer db.managing.Unlock()
	_, err := db.pool.ExecContext(ctx, call)
	switch {
	case hasNumber(err, notAuthorised...):
		return problem.Decision.Because("login %q may not manage CDC: %w", db.login, err).Fix("have a DBA run: USE %s; %s", quoteName(db.Name), call)
	case hasNumber(err, cannotHaveCDC...):
		return problem.Decision.Because("database %s cannot have CDC: %w", db.Name, err).Fix("remove that cause, or copy without it: capture: none")
	}
	return db.explain(err)
}
