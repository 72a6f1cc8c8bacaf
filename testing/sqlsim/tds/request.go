package tds

import (
	"fmt"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// body skips the headers that begin every request after the login.
func body(payload []byte) *cursor {
	c := &cursor{data: payload}
	c.bytes(c.uint(4) - 4)
	return c
}

// ParseBatch returns the text of a SQL batch.
func ParseBatch(payload []byte) (string, error) {
	c := body(payload)
	return sqltype.DecodeUTF16(c.data), c.err
}

// ParseTransactionRequest returns the T-SQL that does what a transaction
// manager request asks.
func ParseTransactionRequest(payload []byte) (string, error) {
	const begin, commit, rollback = 5, 7, 8
	c := body(payload)
	beginning := func() string {
		levels := map[int]string{1: "READ UNCOMMITTED", 2: "READ COMMITTED", 3: "REPEATABLE READ", 4: "SERIALIZABLE", 5: "SNAPSHOT"}
		if level, ok := levels[c.uint(1)]; ok {
			return "SET TRANSACTION ISOLATION LEVEL " + level + "; BEGIN TRANSACTION;"
		}
		return "BEGIN TRANSACTION;"
	}
	var sql string
	switch request := c.uint(2); request {
	case begin:
		sql = beginning()
	case commit, rollback:
		sql = map[int]string{commit: "COMMIT;", rollback: "ROLLBACK;"}[request]
		c.text(1) // the transaction's name
		if beginAnother := c.uint(1)&1 != 0; beginAnother {
			sql += beginning()
		}
	default:
		return "", sqltype.Unsupported("transaction manager request %d", request)
	}
	return sql, c.err
}

// Call is a remote procedure call.
type Call struct {
	Procedure  string
	Parameters []Parameter
}

// Parameter is an argument of a Call. Its name may be empty.
type Parameter struct {
	Name    string
	Type    *sqltype.Type
	Value   sqltype.Value
	Output  bool
	Default bool
}

var proceduresByID = map[int]string{10: "sp_executesql", 11: "sp_prepare", 12: "sp_execute", 13: "sp_prepexec", 15: "sp_unprepare"}

// ParseCalls returns the calls of an RPC request.
func ParseCalls(payload []byte) ([]Call, error) {
	const byID, callSeparator = 0xFFFF, 0xFF
	var calls []Call
	c := body(payload)
	for len(c.data) > 0 {
		var call Call
		if length := c.uint(2); length != byID {
			call.Procedure = sqltype.DecodeUTF16(c.bytes(2 * length))
		} else if id := c.uint(2); proceduresByID[id] != "" {
			call.Procedure = proceduresByID[id]
		} else {
			return nil, sqltype.Unsupported("the procedure with id %d", id)
		}
		c.uint(2) // options
		for len(c.data) > 0 && c.data[0] != callSeparator {
			p := Parameter{Name: c.text(1)}
			status := c.uint(1)
			p.Output, p.Default = status&1 != 0, status&2 != 0
			p.Type, p.Value = c.typedValue()
			call.Parameters = append(call.Parameters, p)
		}
		if calls = append(calls, call); len(c.data) > 0 {
			c.uint(1)
		}
	}
	return calls, c.err
}

// typedValue reads TYPE_INFO and the value that follows it.
func (c *cursor) typedValue() (*sqltype.Type, sqltype.Value) {
	id := byte(c.uint(1))
	if id == idNull {
		return sqltype.Of(sqltype.Null), nil
	}
	var kinds []sqltype.Kind
	for k := sqltype.Binary; k <= sqltype.Variant; k++ {
		if ids := typeIDs[k]; ids.fixed == id && id != 0 {
			return sqltype.Of(k), c.bytes(sqltype.Of(k).Size())
		} else if ids.nullable == id {
			kinds = append(kinds, k)
		}
	}
	if len(kinds) == 0 {
		c.data, c.err = nil, sqltype.Unsupported("parameters of TDS type 0x%02X", id)
		return nil, nil
	}
	switch k := kinds[0]; {
	case k.HasLength() || k.IsLegacyLOB():
		return c.stringValue(k)
	case k == sqltype.XML:
		c.uint(1) // no schema
		return sqltype.Of(k), c.chunkedValue()
	case k == sqltype.Variant:
		c.uint(4)
		if size := c.uint(4); size > 0 {
			return sqltype.Of(k), c.bytes(size)
		}
		return sqltype.Of(k), nil
	}
	t := c.smallType(kinds)
	v := c.bytes(c.uint(1))
	if len(v) == 0 {
		return t, nil
	}
	if len(v) != t.Size() && !t.Kind.IsDecimal() {
		c.err = fmt.Errorf("%w: a %s of %d bytes", errMalformed, t.Kind, len(v))
	}
	return t, v
}

// smallType reads the rest of a TYPE_INFO whose id the kinds share.
func (c *cursor) smallType(kinds []sqltype.Kind) *sqltype.Type {
	k := kinds[0]
	switch {
	case k == sqltype.Date:
		return sqltype.Of(k)
	case k.HasFraction():
		return sqltype.Fractional(k, min(c.uint(1), 7))
	}
	size := c.uint(1)
	if k.IsDecimal() {
		return &sqltype.Type{Kind: k, Precision: c.uint(1), Scale: c.uint(1)}
	}
	for _, candidate := range kinds {
		if sqltype.Of(candidate).Size() == size {
			k = candidate
		}
	}
	return sqltype.Of(k)
}

func (c *cursor) stringValue(k sqltype.Kind) (*sqltype.Type, sqltype.Value) {
	lengthSize, null := 2, 0xFFFF
	if k.IsLegacyLOB() {
		lengthSize, null = 4, 0xFFFFFFFF
	}
	declared := c.uint(lengthSize)
	var collation *sqltype.Collation
	if k.IsString() {
		collation = sqltype.CollationOnWire(c.bytes(5))
	}
	t := sqltype.Sized(k, sqltype.Max, collation)
	if k.HasLength() && declared == lengthMax {
		return t, c.chunkedValue()
	}
	if k.IsUnicode() {
		declared /= 2
	}
	if k.HasLength() {
		t = sqltype.Sized(k, max(declared, 1), collation)
	}
	if size := c.uint(lengthSize); size != null {
		return t, c.bytes(size)
	}
	return t, nil
}

func (c *cursor) chunkedValue() sqltype.Value {
	if c.uint(8) == chunkedNull {
		return nil
	}
	v := sqltype.Value{}
	for size := c.uint(4); size > 0; size = c.uint(4) {
		v = append(v, c.bytes(size)...)
	}
	return v
}
