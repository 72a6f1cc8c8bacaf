package rowtap

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"reflect"
)

var errDriverChanged = errors.New("this build's go-mssqldb keeps its transport elsewhere; build sqlberg with the version in its go.mod")

// Check fails if a tap cannot be installed on db's connections.
func Check(ctx context.Context, db *sql.DB) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	return errors.Join(conn.Raw(func(driverConn any) error {
		_, err := transportOf(driverConn)
		return err
	}), conn.Close())
}

// transportOf returns the address of the private field Conn.sess.buf.transport,
// for which the driver has no hook. Nothing else in sqlberg reaches into the driver.
func transportOf(driverConn any) (*io.ReadWriteCloser, error) {
	v := reflect.ValueOf(driverConn)
	for _, field := range []string{"sess", "buf", "transport"} {
		if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
			return nil, errDriverChanged
		}
		v = v.Elem().FieldByName(field)
	}
	if !v.IsValid() || v.Type() != reflect.TypeFor[io.ReadWriteCloser]() {
		return nil, errDriverChanged
	}
	return (*io.ReadWriteCloser)(v.Addr().UnsafePointer()), nil
}
