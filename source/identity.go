package source

import (
	"context"
	"database/sql"
)

// Identity tells a database from its copies and its restores. A part that the login may not see is empty.
type Identity struct {
	// All replicas of one database share these. Not every restore changes them.
	Family string `json:"family,omitempty"`
	Fork   string `json:"fork,omitempty"`
	// Restore is the last entry for the database in the restore history of Server, or 0.
	Server  string `json:"server,omitempty"`
	Restore int    `json:"restore,omitempty"`
}

// Contradicts reports whether what is known of a later identity shows that it is not this one.
func (i Identity) Contradicts(later Identity) bool {
	return i.Family != "" && later.Family != "" && (i.Family != later.Family || i.Fork != later.Fork) ||
		i.Server != "" && i.Server == later.Server && i.Restore < later.Restore
}

func (db *DB) identity(ctx context.Context) (i Identity, err error) {
	if db.azure { // It restores only to new databases, and refuses a batch that names either source.
		return i, nil
	}
	var family, fork, server sql.NullString
	err = db.row(ctx, `SELECT CAST(family_guid AS char(36)), CAST(recovery_fork_guid AS char(36))
		FROM sys.database_recovery_status WHERE database_id = DB_ID()`, nil, &family, &fork)
	if err == nil {
		// A standby's log restores are not meant: they lose nothing.
		err = db.row(ctx, `SELECT @@SERVERNAME, ISNULL(MAX(restore_history_id), 0) FROM msdb.dbo.restorehistory
			WHERE destination_database_name = DB_NAME() AND restore_type <> 'L'`, nil, &server, &i.Restore)
		if isRefusal(err) {
			err = nil
		}
	}
	i.Family, i.Fork, i.Server = family.String, fork.String, server.String
	return i, err
}
