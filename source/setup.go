package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqlberg/sqlberg/problem"
)

// Setup is what a database needs before a pipeline can read it.
type Setup struct {
	// Login is the pipeline's, and User its name within the database, or empty if it needs no rights.
	Login, User string
	// ReadsAll asks for the right to read every table, for a pipeline that takes new ones by itself.
	ReadsAll bool
	// Tables are described. Those in Captures are to have CDC.
	Tables   []*Table
	Captures map[*Table]Capture
	// FollowsLog asks for what reading the transaction log takes, which a login that IsSysadmin has.
	FollowsLog, IsSysadmin bool
	// Retention, unless 0, is how long changes must be kept.
	Retention time.Duration
}

// Step is one batch of a script, which does nothing if it has been run before.
type Step struct{ Why, SQL string }

// Script is T-SQL for a DBA.
type Script []Step

// String returns the script as sqlcmd and Management Studio take it.
func (s Script) String() string {
	var text strings.Builder
	for _, step := range s {
		// A name may hold a line break, which would end the comment.
		fmt.Fprintf(&text, "-- %s\n%s\nGO\n\n", strings.Join(strings.Fields(step.Why), " "), step.SQL)
	}
	return text.String()
}

// SetupScript returns the steps of a Setup.
func (db *DB) SetupScript(ctx context.Context, s Setup) (script Script, err error) {
	if script = (Script{{"The steps for database " + db.Name + ". They are safe to run twice.", "USE " + quoteName(db.Name) + ";"}}); db.azure {
		script[0].SQL = "IF DB_NAME() <> " + quoteText(db.Name) + " THROW 50000, N'Connect to the database itself.', 1;"
	}
	if s.FollowsLog {
		steps, err := db.logSteps(s)
		return append(script, steps...), err
	}
	var roles []string
	if len(s.Captures) > 0 {
		enable, err := db.enableCall(ctx)
		if err != nil {
			return nil, err
		}
		script = append(script, Step{"Enable CDC on the database. This takes sysadmin, except on Azure SQL Database, RDS and Cloud SQL.", enable + ";"})
	}
	if slices.ContainsFunc(s.Tables, func(t *Table) bool {
		_, captured := s.Captures[t]
		return captured && problem.KindOf(t.CheckLargeValues(ctx)) == problem.Decision
	}) {
		script = append(script, Step{
			"For the whole server: or else the application's writes of large values to captured columns would fail. On RDS and Cloud SQL, set this in the console.",
			liftSizeLimit + ";",
		})
	}
	for _, t := range s.Tables {
		c, captured := s.Captures[t]
		if !captured {
			continue
		}
		exists, role := "source_object_id = OBJECT_ID("+quoteText(t.quoted())+")", c.Role
		if c.Name != "" {
			exists = "capture_instance = " + quoteText(c.Name)
		}
		if t.Newest() != nil {
			role = t.Newest().role
		}
		// A fixed role would give more than the right to read changes, and nobody can be added to public.
		if role != "" && !slices.Contains(roles, role) && !strings.HasPrefix(role, "db_") && role != "public" {
			roles = append(roles, role)
		}
		script = append(script, Step{
			"Capture " + t.String() + ". TRUNCATE, and renaming its columns, then fail.",
			fmt.Sprintf("IF NOT EXISTS (SELECT 1 FROM cdc.change_tables WHERE %s)\n    %s;", exists, t.enableCall(c)),
		})
	}
	if s.Retention > 0 {
		script = append(script, Step{"Keep changes for longer than the time between two runs.", db.RetentionCall(s.Retention) + ";"})
	}
	if s.User != "" {
		script = append(script, s.grants(roles))
	}
	return script, nil
}

func (s Setup) grants(roles []string) Step {
	user := quoteName(s.User)
	statements := []string{createUser(s.User, s.Login)}
	var readable []string
	if s.ReadsAll {
		roles = slices.Insert(roles, 0, "db_datareader")
	} else if len(s.Captures) > 0 {
		readable = []string{"cdc.change_tables", "cdc.captured_columns", "cdc.index_columns", "cdc.ddl_history", "cdc.lsn_time_mapping"}
	}
	for _, t := range s.Tables {
		if s.ReadsAll {
			break
		}
		if readable = append(readable, t.quoted()); t.History != nil {
			readable = append(readable, t.History.quoted())
		}
		c, captured := s.Captures[t]
		instances := t.Instances
		if len(instances) == 0 {
			instances = []*Instance{{Name: cmp.Or(c.Name, t.Schema+"_"+t.Name)}}
		}
		for i := 0; captured && i < len(instances); i++ {
			readable = append(readable, instances[i].changeTable())
		}
	}
	for _, name := range readable {
		statements = append(statements, "GRANT SELECT ON "+name+" TO "+user)
	}
	for _, role := range roles {
		statements = append(statements, RoleCall(role, s.User))
	}
	return Step{"Let " + s.User + " read the tables and their changes.", strings.Join(statements, ";\n") + ";"}
}

func createUser(user, login string) string {
	return fmt.Sprintf("IF NOT EXISTS (SELECT 1 FROM sys.database_principals WHERE name = %s) CREATE USER %s FOR LOGIN %s", quoteText(user), quoteName(user), quoteName(login))
}

// RoleCall returns the T-SQL that puts a user in a role.
func RoleCall(role, user string) string {
	return "ALTER ROLE " + quoteName(role) + " ADD MEMBER " + quoteName(user)
}

// RetentionCall returns the T-SQL that keeps changes for at least so long. Few logins can see whether they already are.
func (db *DB) RetentionCall(retention time.Duration) string {
	return fmt.Sprintf("IF NOT EXISTS (SELECT 1 FROM %s AND retention >= %d) EXEC sys.sp_cdc_change_job @job_type = N'cleanup', @retention = %[2]d",
		db.cleanupJob(), int64(retention.Minutes()))
}

// Use returns the T-SQL that runs some more in this database.
func (db *DB) Use(statement string) string { return "USE " + quoteName(db.Name) + "; " + statement }

// Apply runs a script up to its first failure.
func (db *DB) Apply(ctx context.Context, script Script) error {
	for _, step := range script {
		if err := db.manage(ctx, step.SQL); err != nil {
			return err
		}
	}
	return nil
}
