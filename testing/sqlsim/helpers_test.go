package sqlsim_test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

// client is one connection to a server's database "shop".
type client struct {
	t      testing.TB
	server *sqlsim.Server
	conn   *sql.Conn
}

// start runs the script in a new database. Capture runs only when a test asks for it.
func start(t testing.TB, script string) client {
	return startWith(t, sqlsim.Config{CaptureInterval: -1}, script)
}

func startWith(t testing.TB, config sqlsim.Config, script string) client {
	t.Helper()
	server, err := sqlsim.Start(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	require.NoError(t, server.Exec("", "CREATE DATABASE shop"))
	require.NoError(t, server.Exec("shop", script))
	return client{t: t, server: server}.connect(server.DSN("shop"))
}

func (c client) open(dsn string) *sql.DB {
	db, err := sql.Open("sqlserver", dsn)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { db.Close() })
	return db
}

func (c client) connect(dsn string) client {
	c.t.Helper()
	var err error
	c.conn, err = c.open(dsn).Conn(c.t.Context())
	require.NoError(c.t, err)
	c.t.Cleanup(func() { c.conn.Close() })
	return c
}

func (c client) exec(query string, args ...any) {
	c.t.Helper()
	_, err := c.conn.ExecContext(c.t.Context(), query, args...)
	require.NoError(c.t, err, query)
}

// show prints a result as "a|b; c|d", and an error as "error 208" after any rows.
func (c client) show(query string, args ...any) string {
	lines, err := c.lines(query, args...)
	if e, ok := errors.AsType[mssql.Error](err); ok && e.Number != 3624 {
		lines = append(lines, fmt.Sprintf("error %d", e.Number))
	} else if err != nil {
		lines = append(lines, err.Error())
	}
	return strings.Join(lines, "; ")
}

func (c client) lines(query string, args ...any) (lines []string, err error) {
	rows, err := c.conn.QueryContext(c.t.Context(), query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	for err == nil && rows.Next() {
		values, cells := make([]any, len(types)), make([]string, len(types))
		for i := range values {
			values[i] = new(any)
		}
		err = rows.Scan(values...)
		for i, v := range values {
			cells[i] = cell(*v.(*any), types[i].DatabaseTypeName())
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines, errors.Join(err, rows.Err())
}

func cell(v any, typeName string) string {
	switch v := v.(type) {
	case nil:
		return "NULL"
	case time.Time:
		return v.Format("2006-01-02T15:04:05.9999999Z07:00")
	case []byte:
		if typeName == "DECIMAL" || strings.HasSuffix(typeName, "MONEY") {
			return string(v)
		}
		return fmt.Sprintf("0x%X", v)
	}
	return fmt.Sprint(v)
}

// expect runs lines of the form "query => what show prints", in order.
func (c client) expect(transcript string) {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		query, want, _ := strings.Cut(strings.TrimSpace(line), " =>")
		if got := c.show(query); got != strings.TrimSpace(want) {
			c.t.Errorf("%s\n got: %s\nwant:%s", query, got, want)
		}
	}
}
