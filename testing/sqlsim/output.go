package sqlsim

import (
	"errors"
	"fmt"
	"math"

	"github.com/sqlberg/sqlberg/testing/sqlsim/engine"
	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/tds"
)

// reply is the engine.Output of a network client, and is where faults strike.
type reply struct {
	*tds.Writer
	server *Server
	hangUp func()

	sql      string // of the running request
	answered bool   // it has begun a result
	rows     int    // sent of the current result
	pauses   []*fault
	failure  *fault
}

func (r *reply) Disconnect() { r.hangUp() }

func (r *reply) beginRequest(sql string) {
	r.sql, r.answered, r.pauses, r.failure = sql, false, nil, nil
}

func (r *reply) Columns(columns []engine.Column, orderedBy []int) {
	described := make([]tds.Column, len(columns))
	for i, c := range columns {
		described[i] = tds.Column(c)
	}
	r.Writer.Columns(described, orderedBy)
	r.rows, r.pauses, r.failure = 0, nil, nil
	if !r.answered {
		r.answered = true
		r.pauses, r.failure = r.server.takeFaults(r.sql)
		r.pause(0)
	}
}

// pause takes the pauses that are due after that many rows.
func (r *reply) pause(rows int) {
	for ; len(r.pauses) > 0 && r.pauses[0].afterRows <= rows; r.pauses = r.pauses[1:] {
		r.pauses[0].do()
	}
}

func (r *reply) Row(values []sqltype.Value) error {
	if r.failure != nil && r.rows >= r.failure.afterRows {
		return r.EndRows()
	}
	err := r.Writer.Row(values)
	r.rows++
	r.pause(r.rows)
	return err
}

func (r *reply) EndRows() error {
	r.pause(math.MaxInt)
	f := r.failure
	if r.failure = nil; f == nil {
		return nil
	}
	if f.errorNumber == 0 {
		err := r.Abandon()
		r.hangUp()
		return errors.Join(errors.New("the connection was dropped on purpose"), err)
	}
	const deadlockVictim = 1205
	err := sqltype.Errorf(f.errorNumber, "The simulator failed this query on purpose.")
	if f.errorNumber == deadlockVictim {
		err.Severity = 13
	}
	return err
}

func (r *reply) Done(c engine.Completion) {
	token, status := tds.Done, tds.DoneStatus(0)
	if c.OfProcedure {
		token = tds.DoneProc
	} else if c.InProcedure {
		token = tds.DoneInProc
	}
	if c.Counted {
		status |= tds.DoneCount
	}
	if c.Failed {
		status |= tds.DoneError
	}
	r.Writer.Done(token, status, int(c.Command), c.Rows)
}

// firstError is the engine.Output of Exec. It discards all else.
type firstError struct{ err error }

func (f *firstError) Message(m *sqltype.Error, line int) {
	if f.err == nil && m.Severity > 10 {
		f.err = fmt.Errorf("line %d: %w", line, m)
	}
}

func (*firstError) Columns([]engine.Column, []int)                        {}
func (*firstError) Row([]sqltype.Value) error                             { return nil }
func (*firstError) EndRows() error                                        { return nil }
func (*firstError) Done(engine.Completion)                                {}
func (*firstError) ReturnStatus(int)                                      {}
func (*firstError) ReturnValue(int, string, *sqltype.Type, sqltype.Value) {}
func (*firstError) DatabaseChanged(string, *sqltype.Collation)            {}
func (*firstError) TransactionBegan(uint64)                               {}
func (*firstError) TransactionEnded(uint64, bool)                         {}
func (*firstError) Disconnect()                                           {}
