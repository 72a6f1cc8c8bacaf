package pipeline

import (
	"time"

	"github.com/sqlberg/sqlberg/source"
)

// The types in this file are stored in tables as JSON, and so are a format that later releases must read.

// origin says what a table mirrors.
type origin struct {
	Database string `json:"database"`
	Schema   string `json:"schema"`
	Table    string `json:"table"`
	Mode     string `json:"mode"`
	// Key holds source column ids.
	Key     []int32        `json:"key"`
	Columns []mappedColumn `json:"columns"`
}

const modeMerge = "merge"

// mappedColumn ties a source column to an Iceberg field.
type mappedColumn struct {
	ID    int32  `json:"id"`
	Name  string `json:"name"`
	Type  string `json:"type"`
	Field int    `json:"field"`
}

// checkpoint says which of the source's rows and changes a table holds.
type checkpoint struct {
	Instance source.Instance `json:"instance"`
	Position source.Position `json:"position"`
	// ReachedAt is when Position was the newest, by the server's clock.
	ReachedAt time.Time `json:"reached_at"`
	// Load is nil once every row has been copied.
	Load *loadState `json:"load,omitempty"`
}

type loadState struct {
	// Order is the order in which After is a boundary.
	Order string `json:"order"`
	// After is the key up to which rows have been copied, or nil at the start.
	After source.Boundary `json:"after,omitempty"`
	Rows  int64           `json:"rows"`
}
