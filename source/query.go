package source

import "strings"

// selectList names the columns of the table that is called t, each in a form that arrowconv can read.
func (r *Reader) selectList() string {
	list := make([]string, len(r.Columns))
	for i, c := range r.Columns {
		list[i] = c.readable("t." + quoteName(c.Name))
	}
	return strings.Join(list, ", ")
}

// readable converts a value of the column's type.
func (c Column) readable(value string) string {
	switch c.Type.Name {
	case "geometry", "geography":
		return value + ".STAsBinary()"
	case "hierarchyid":
		return value + ".ToString()"
	case "json", "vector":
		return "CAST(" + value + " AS nvarchar(max))"
	}
	return value
}

// scannedAs names the table that rows are read from, and calls it t.
func (r *Reader) scannedAs() string {
	if r.locking {
		return r.scanned.quoted() + " AS t WITH (READCOMMITTEDLOCK)"
	}
	return r.scanned.quoted() + " AS t"
}

const (
	// yielding lets the application win a deadlock, and ends a long wait for its locks.
	yielding = "SET DEADLOCK_PRIORITY LOW; SET LOCK_TIMEOUT 120000; "
	// A server can turn NOCOUNT on for everyone, and the tap checks the count.
	tapSettings = "SET NOCOUNT OFF; " + yielding
)

// politely is for a small query that scans the application's table.
func (r *Reader) politely(query string) string {
	if r.locking {
		return yielding + query
	}
	return yielding + r.db.withoutWaiting(query)
}

// withoutWaiting has statements on the application's tables read row versions, where they must ask for that.
func (db *DB) withoutWaiting(statements string) string {
	if !db.snapshots {
		return statements
	}
	return "SET TRANSACTION ISOLATION LEVEL SNAPSHOT; " + statements + "; SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
}

// rowConditions returns what a row of the scanned table must meet to be read.
func (r *Reader) rowConditions() (conditions []string) {
	if r.period != nil {
		conditions = append(conditions, r.period.lasts())
	}
	if r.filter != nil {
		conditions = append(conditions, r.filter.predicate)
	}
	return conditions
}

func quoteName(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

// quoteText is for calls that may also be shown to people; queries take parameters.
func quoteText(s string) string { return "N'" + strings.ReplaceAll(s, "'", "''") + "'" }
