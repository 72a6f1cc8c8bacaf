package source

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// Boundary is a point in the order of the table's key index: one text for each
// index column, which only the server interprets, sealed if the key is masked. nil is the open end.
type Boundary []string

// orderedColumn is a column of the index by which a table is cut into chunks.
type orderedColumn struct {
	Column
	descending bool
}

// Order describes the order of boundaries. A saved Boundary means nothing under another.
func (r *Reader) Order() string {
	terms := make([]string, len(r.order))
	for i, c := range r.order {
		terms[i] = strings.TrimSpace(fmt.Sprint(c.ID, c.direction(), " ", c.Collation))
	}
	if r.seal != nil {
		terms = append(terms, "sealed")
	}
	return strings.Join(terms, ", ")
}

// Takes reports whether a saved boundary has the form of this table's.
func (r *Reader) Takes(b Boundary) bool {
	_, err := r.unsealed(b)
	return err == nil
}

// NextBoundary returns the key that is the given number of rows past after, or nil if fewer remain.
func (r *Reader) NextBoundary(ctx context.Context, after Boundary, rows int64) (next Boundary, err error) {
	if len(r.order) == 0 {
		return nil, nil // With no index to cut it by, the table is one chunk.
	}
	names, texts, fields := make([]string, len(r.order)), make([]string, len(r.order)), make([]any, len(r.order))
	row, exact, isExact := make(Boundary, len(r.order)), false, "1 = 1"
	for i, c := range r.order {
		names[i], texts[i], fields[i] = "t."+quoteName(c.Name), c.toText(), &row[i]
		if c.Type.UsesCodePage() {
			isExact += " AND " + names[i] + " = " + c.fromText(texts[i])
		}
	}
	from, args, err := r.rangeClauses(after, nil, nil)
	if err != nil {
		return nil, err
	}
	// The outer query converts one row; inside, it could be every skipped row.
	query := fmt.Sprintf("SELECT %s, CASE WHEN %s THEN 1 ELSE 0 END FROM (SELECT %s %s OFFSET @skip ROWS FETCH NEXT 1 ROWS ONLY) AS t",
		strings.Join(texts, ", "), isExact, strings.Join(names, ", "), from)
	// A key that does not survive the trip through Unicode would come back as an earlier one, so a later one is taken.
	for further := int64(0); ; further = 2*further + 1 {
		next = nil
		err = r.db.each(ctx, r.politely(query), append(args, sql.Named("skip", rows-1+further)), append(fields, &exact), func() { next = row })
		if err != nil || next == nil || exact {
			return r.sealed(next), err
		}
	}
}

// ReadChunk reads the committed rows that pass the filter and whose key is past after, up to and including
// through, as they are at or after a position, which is zero if changes are not
// followed. It asks for no table lock, so rows may change while it reads.
func (r *Reader) ReadChunk(ctx context.Context, at LSN, after, through Boundary, use func(arrow.RecordBatch) error) error {
	from, args, err := r.rangeClauses(after, through, r.rowConditions())
	if err != nil {
		return err
	}
	query := "SELECT " + r.selectList() + " " + from
	switch {
	case r.locking:
		query = onPrimary(query)
	case at != (LSN{}):
		query, args = r.Instance.guarded(at, r.db.withoutWaiting(query), args)
	default:
		query = r.db.withoutWaiting(query)
	}
	return r.readBatches(ctx, &r.chunkDecoders, nil, use, query, args...)
}

// rangeClauses returns FROM, WHERE and ORDER BY for the rows in a range of keys that meet some conditions.
func (r *Reader) rangeClauses(after, through Boundary, conditions []string) (clauses string, args []any, err error) {
	if after, err = r.unsealed(after); err != nil {
		return "", nil, err
	}
	if through, err = r.unsealed(through); err != nil {
		return "", nil, err
	}
	var order []string
	bound := func(b Boundary, name string, upper bool) {
		if b == nil {
			return
		}
		values := make([]string, len(r.order))
		for i, c := range r.order {
			parameter := fmt.Sprint(name, i)
			values[i], args = c.fromText("@"+parameter), append(args, sql.Named(parameter, b[i]))
		}
		conditions = append(conditions, keysetCondition(r.order, values, upper))
	}
	bound(after, "after", false)
	bound(through, "through", true)

	clauses = "FROM " + r.scannedAs()
	if len(conditions) > 0 {
		clauses += " WHERE " + strings.Join(conditions, " AND ")
	}
	for _, c := range r.order {
		order = append(order, "t."+quoteName(c.Name)+c.direction())
	}
	if len(order) > 0 {
		clauses += " ORDER BY " + strings.Join(order, ", ")
	}
	return clauses, args, nil
}

// keysetCondition spells out "the key is past values", or for an upper bound its
// negation, since T-SQL cannot compare rows.
func keysetCondition(columns []orderedColumn, values []string, upper bool) string {
	compare := func(i int, orEqual bool) string {
		operator := ">"
		if upper != columns[i].descending {
			operator = "<"
		}
		if orEqual {
			operator += "="
		}
		return fmt.Sprintf("t.%s %s %s", quoteName(columns[i].Name), operator, values[i])
	}
	last := len(columns) - 1
	condition := compare(last, upper)
	for i := last - 1; i >= 0; i-- {
		condition = fmt.Sprintf("(%s OR (t.%s = %s AND %s))", compare(i, false), quoteName(columns[i].Name), values[i], condition)
	}
	if last > 0 { // Redundant, but it is what lets the server seek.
		condition = compare(0, true) + " AND " + condition
	}
	return condition
}

func (c orderedColumn) direction() string {
	if c.descending {
		return " DESC"
	}
	return ""
}

// toText returns an expression for the column's value as text that loses nothing.
func (c orderedColumn) toText() string {
	value := "t." + quoteName(c.Name)
	switch c.Type.Name {
	case "char", "varchar", "nchar", "nvarchar":
		// As hexadecimal UTF-16, because the driver would replace a lone surrogate.
		return "CONVERT(varchar(8000), CAST(CAST(" + value + " AS nvarchar(1700)) AS varbinary(3400)), 1)"
	case "binary", "varbinary", "timestamp":
		return "CONVERT(varchar(8000), CAST(" + value + " AS varbinary(1700)), 1)"
	case "money", "smallmoney":
		return "CONVERT(varchar(50), " + value + ", 2)"
	case "real", "float":
		return "CONVERT(varchar(50), CAST(" + value + " AS float), 3)"
	case "date", "time", "smalldatetime", "datetime", "datetime2", "datetimeoffset":
		return "CONVERT(varchar(50), " + value + ", 121)"
	}
	return "CAST(" + value + " AS nvarchar(4000))"
}

// fromText undoes toText. The result has the column's own type, or the server
// would convert the column instead, compare differently, and scan.
func (c orderedColumn) fromText(parameter string) string {
	binary := "CONVERT(varbinary(3400), " + parameter + ", 1)"
	switch c.Type.Name {
	case "char", "varchar", "nchar", "nvarchar":
		return c.fromUTF16(binary)
	case "binary", "varbinary", "timestamp":
		return binary
	case "date", "time", "smalldatetime", "datetime", "datetime2", "datetimeoffset":
		return fmt.Sprintf("CONVERT(%s, %s, 121)", c.Type, parameter)
	}
	return fmt.Sprintf("CAST(%s AS %s)", parameter, c.Type)
}

// fromUTF16 has COLLATE first, so that the conversion uses the column's code page.
func (c orderedColumn) fromUTF16(bytes string) string {
	return fmt.Sprintf("CAST(CAST(%s AS nvarchar(1700)) COLLATE %s AS %s)", bytes, c.Collation, c.Type)
}
