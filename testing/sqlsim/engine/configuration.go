package engine

import (
	"bytes"
	"math"
	"strings"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

// configuration holds the server's options, in the order of serverOptions.
type configuration [2]int

const maxTextReplSize = 1

var serverOptions = [len(configuration{})]struct {
	id                int
	name, description string
	least, most       int
}{
	{518, "show advanced options", "show advanced options", 0, 1},
	{1536, "max text repl size (B)", "Maximum size of a text field in replication.", -1, math.MaxInt32},
}

var defaultConfiguration = configuration{maxTextReplSize: 65536}

func (r catalogReader) configurationRows() (rows [][]any) {
	server := r.session.engine.server.Load()
	for i, o := range serverOptions {
		rows = append(rows, []any{o.id, o.name, server.configured[i], o.least, o.most, server.running[i], o.description, true, false})
	}
	return rows
}

// configure is sp_configure, which takes any part of an option's name that no other has.
func (s *Session) configure(f *frame, p parameters) {
	c, name := s.compiler(f), strings.ToLower(p["@configname"].text())
	var rows [][]any
	chosen, server := 0, s.engine.server.Load()
	for i, o := range serverOptions {
		if strings.Contains(strings.ToLower(o.name), name) {
			chosen, rows = i, append(rows, []any{o.name, o.least, o.most, server.configured[i], server.running[i]})
		}
	}
	if len(rows) != 1 && name != "" {
		panic(fail(15123, "The configuration option '%s' does not exist, or it may be an advanced option.", name))
	}
	if given := p["@configvalue"]; name == "" || given == nil || given.Value == nil {
		s.done(f, commandSelect, s.send(c.result(`name nvarchar(35) minimum int maximum int config_value int run_value int`, rows)))
		return
	}
	c.requireSysadmin()
	o, setting := serverOptions[chosen], p["@configvalue"].integer(0)
	if setting < o.least || setting > o.most {
		panic(fail(15129, "'%d' is not a valid value for configuration option '%s'.", setting, o.name))
	}
	s.engine.exclusively(func() { s.engine.changeServer(func(server *serverState) { server.configured[chosen] = setting }) })
}

func (c *compiler) reconfigure() {
	c.requireSysadmin()
	if c.session.transaction != nil {
		panic(fail(574, "RECONFIGURE statement cannot be used inside a user transaction."))
	}
	c.session.engine.changeServer(func(server *serverState) { server.running = server.configured })
}

// requireReplicable refuses to write a captured LOB that is over max text repl size.
func (c *compiler) requireReplicable(state *dbState, rows *rowChanges) {
	limit, def := c.session.engine.server.Load().running[maxTextReplSize], rows.def
	if limit < 0 || !state.isTracked(def.id) {
		return
	}
	before, after := make([]value, len(def.columns)), make([]value, len(def.columns))
	for _, change := range rows.changes {
		if len(change.after) <= limit {
			continue
		}
		if storage.DecodeRow(change.after, after); change.before == nil {
			clear(before)
		} else {
			storage.DecodeRow(change.before, before)
		}
		for i, col := range def.columns {
			large := col.typ.Size() == sqltype.Max || col.typ.Kind.IsLegacyLOB()
			if large && len(after[i]) > limit && col.computed == nil && !bytes.Equal(before[i], after[i]) && state.isCaptured(def.id, col.id) {
				panic(fail(7139, "Length of LOB data (%d) to be replicated exceeds configured maximum %d. Use the stored procedure sp_configure to increase the configured maximum value for max text repl size option, which defaults to 65536. A configured value of -1 indicates no limit, other that the limit imposed by the data type.", len(after[i]), limit))
			}
		}
	}
}
