package sqlsim

import (
	"errors"
	"fmt"

	"github.com/sqlberg/sqlberg/testing/sqlsim/engine"
	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/tds"
)

// reply is the engine.Output of a network client, and is where faults strike.
type reply struct {
	*tds.Writer
	server *Server
	hangUp func()
	sql    string // of the running request
	fault  *fault // of the current result
}

func (r *reply) Columns(columns []engine.Column, orderedBy []int) {
	described := make([]tds.Column, len(columns))
	for i, c := range columns {
		described[i] = tds.Column(c)
	}
	r.Writer.Columns(described, orderedBy)
	r.fault = r.server.takeFault(r.sql)
}

func (r *reply) Row(values []sqltype.Value) error {
	if r.fault != nil {
		if r.fault.rowsLeft--; r.fault.rowsLeft < 0 {
			return r.EndRows()
		}
	}
	return r.Writer.Row(values)
}

func (r *reply) EndRows() error {
	f := r.fault
	if r.fault = nil; f == nil {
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
