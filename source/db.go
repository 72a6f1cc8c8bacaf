// Package source reads SQL Server: its catalog, key ranges of its tables, and
// their change tables. All of sqlberg's T-SQL is here, and all of it is read-only
// and valid on SQL Server 2016 SP1. Values travel as parameters, names in brackets.
//
// Rows come out as Arrow batches that are valid only during the callback that
// receives them, and that count only if the read as a whole returns nil.
package source

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source/rowtap"
)

const loginTimeout = 20 * time.Second

// DB is one SQL Server database, safe for concurrent use.
type DB struct {
	// Name is the database's name as the server spells it.
	Name string

	pool          *sql.DB
	server, login string
	cdcEnabled    bool
	// versioned means that reads see row versions instead of waiting for locks.
	versioned bool
}

// Open logs in to the database that address names, and will use at most the given number of connections.
func Open(ctx context.Context, address string, connections int) (*DB, error) {
	config, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	db := &DB{
		Name:   config.Database,
		pool:   sql.OpenDB(mssql.NewConnectorConfig(config)),
		server: serverName(config),
		login:  config.User,
	}
	db.pool.SetMaxOpenConns(connections)
	db.pool.SetMaxIdleConns(connections)
	if err := db.connect(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (db *DB) connect(ctx context.Context) error {
	// The driver can wait for ever on a port that accepts and then stays silent.
	loggedIn := make(chan error, 1)
	go func() { loggedIn <- rowtap.Check(ctx, db.pool) }()
	select {
	case err := <-loggedIn:
		if err != nil {
			return db.explainLogin(err)
		}
	case <-time.After(loginTimeout):
		return db.explainLogin(fmt.Errorf("no answer in %s", loginTimeout))
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return db.explain(db.pool.QueryRowContext(ctx, `
		SELECT name, is_cdc_enabled, is_read_committed_snapshot_on
		FROM sys.databases WHERE name = DB_NAME()`).Scan(&db.Name, &db.cdcEnabled, &db.versioned))
}

// Close closes the connections.
func (db *DB) Close() error { return db.pool.Close() }

// each runs a small query and calls row after scanning each row into fields.
func (db *DB) each(ctx context.Context, query string, args, fields []any, row func()) error {
	rows, err := db.pool.QueryContext(ctx, query, args...)
	if err != nil {
		return db.explain(err)
	}
	defer rows.Close() //nolint:errcheck // rows.Err reports the same error.
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return problem.Transient.Because("unexpected answer from %s: %w", db.server, err).Fix("please report this")
		}
		row()
	}
	return db.explain(rows.Err())
}
