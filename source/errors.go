package source

import (
	"context"
	"errors"
	"slices"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/sqlberg/sqlberg/arrowconv"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source/rowtap"
)

// SQL Server's error numbers.
const (
	errObjectDenied   = 229
	errColumnDenied   = 230
	errCannotOpenDB   = 4060
	errDefaultDBInUse = 4063
	errLoginFailed    = 18456
)

// hasNumber looks through all of the server's errors: the driver's Number is only the last.
func hasNumber(err error, numbers ...int32) bool {
	e, ok := errors.AsType[mssql.Error](err)
	return ok && slices.ContainsFunc(append(e.All, e), func(e mssql.Error) bool {
		return slices.Contains(numbers, e.Number)
	})
}

func (db *DB) explainLogin(err error) error {
	switch {
	case hasNumber(err, errCannotOpenDB, errDefaultDBInUse):
		return problem.Usage.Because("%s will not open database %q for login %q", db.server, db.Name, db.login).
			Fix("check the database's name, that it is online, and that the login is a user in it")
	case hasNumber(err, errLoginFailed):
		return problem.Usage.Because("%s refused the login %q", db.server, db.login).
			Fix("check the user name and password in the source address")
	case strings.Contains(err.Error(), "x509: "): // The driver flattens the TLS error.
		return problem.Usage.Because("the certificate of %s is not trusted: %w", db.server, err).
			Fix("add &certificate=CA.pem to the source address, or &TrustServerCertificate=true to skip the check")
	}
	return problem.Transient.Because("cannot connect to SQL Server at %s: %w", db.server, err).
		Fix("check the host and port, that the server is running, and that it accepts TCP connections from here")
}

// explain gives the way out of a failed query.
func (db *DB) explain(err error) error {
	_, explained := errors.AsType[*problem.Error](err)
	switch {
	case err == nil || explained || errors.Is(err, context.Canceled):
		return err
	case hasNumber(err, errObjectDenied, errColumnDenied):
		return problem.Decision.Because("login %q may not read all that is needed: %w", db.login, err).
			Fix("have a database owner run: ALTER ROLE db_datareader ADD MEMBER %s", quoteName(db.login))
	case errors.Is(err, arrowconv.ErrOtherType):
		return problem.Transient.Because("%w", err).
			Fix("if the column was just altered, run again once capture has caught up (Always Encrypted columns cannot be read)")
	case errors.Is(err, rowtap.ErrRowTooLarge):
		return problem.Decision.Because("%w", err).Fix("leave its large column out of the capture instance with @captured_column_list")
	}
	return problem.Transient.Because("reading from %s failed: %w", db.server, err).Fix("run again to continue from the last commit")
}
