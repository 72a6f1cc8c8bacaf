// Package rowtap reads the rows of a query without passing them through
// database/sql, which would cost twenty times as much.
//
// For the length of one query a tap sits between go-mssqldb and its transport,
// above TLS. It takes COLMETADATA, ROW and NBCROW tokens out of the reply and
// hands the driver all the others, so the driver still sends the request and
// reports the server's errors.
package rowtap

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"

	"github.com/sqlberg/sqlberg/arrowconv"
)

// Sink receives one result. Its methods run in the driver's reader goroutine,
// one at a time, and never after Query has returned.
type Sink interface {
	Bind(columns []arrowconv.Wire) error
	// Add takes some rows; buf and cells are valid only during the call.
	Add(buf []byte, cells [][]arrowconv.Cell) error
}

// Query runs a query that returns one result, with NOCOUNT off, and sends its
// rows to sink. They are the whole result only if Query returns nil.
func Query(ctx context.Context, db *sql.DB, sink Sink, query string, args ...any) (err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			// Part of the reply may be unread; ErrBadConn keeps the connection out of the pool.
			_ = conn.Raw(func(any) error { return driver.ErrBadConn })
		}
		_ = conn.Close() // It fails only when the line above has closed it.
	}()

	var transport *io.ReadWriteCloser
	if err := conn.Raw(func(driverConn any) (err error) {
		transport, err = transportOf(driverConn)
		return err
	}); err != nil {
		return err
	}
	t := &tap{ReadWriteCloser: *transport, sink: sink}
	*transport = t

	// The driver's own cancellation gives up on its reader after five seconds, and
	// would return while the sink still runs. Closing the socket ends the reader instead.
	stop := context.AfterFunc(ctx, func() { _ = t.Close() })
	_, err = conn.ExecContext(context.WithoutCancel(ctx), query, args...)
	switch {
	case !stop():
		return context.Cause(ctx)
	case t.err != nil:
		return t.err
	case err != nil:
		return err
	}
	*transport = t.ReadWriteCloser
	return t.reply.complete()
}

// tap is a transport whose first Read consumes the server's whole reply.
type tap struct {
	io.ReadWriteCloser
	sink Sink

	reply     *reply
	err       error
	forDriver []byte
}

func (t *tap) Read(p []byte) (int, error) {
	if t.reply == nil {
		t.err = t.consume()
	}
	if t.err != nil {
		return 0, t.err
	}
	if len(t.forDriver) == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	n := copy(p, t.forDriver)
	t.forDriver = t.forDriver[n:]
	return n, nil
}

func (t *tap) consume() (err error) {
	// The driver would take some panics for the clean end of a result.
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("internal error while reading rows: %v", r)
		}
	}()
	in := newMessage(t.ReadWriteCloser, windowBytes)
	defer in.release()
	t.reply = &reply{in: in, sink: t.sink}
	if err := t.reply.read(); err != nil {
		return err
	}
	t.forDriver = packets(t.reply.others)
	return nil
}
