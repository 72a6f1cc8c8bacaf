package engine

import (
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

const (
	mappingTable = "lsn_time_mapping"
	historyTable = "ddl_history"
)

// cdcTables are made by sp_cdc_enable_db. Those with a rows function follow from the instances.
var cdcTables = []struct {
	name    string
	columns string
	key     []string
	rows    func(catalogReader) [][]any
}{
	{"change_tables", `object_id int! version int source_object_id int capture_instance sysname! start_lsn binary(10)
		end_lsn binary(10) supports_net_changes bit has_drop_pending bit role_name sysname index_name sysname
		filegroup_name sysname create_date datetime partition_switch bit!`, []string{"object_id"}, catalogReader.instanceRows},
	{"captured_columns", `object_id int! column_name sysname! column_id int column_type sysname! column_ordinal int!
		is_computed bit masking_function nvarchar(4000)`, []string{"object_id", "column_ordinal"}, catalogReader.capturedColumnRows},
	{"index_columns", `object_id int! column_name sysname! index_ordinal tinyint! column_id int!`,
		[]string{"object_id", "index_ordinal"}, catalogReader.keyColumnRows},
	{historyTable, `source_object_id int object_id int! required_column_update bit ddl_command nvarchar(max)
		ddl_lsn binary(10)! ddl_time datetime`, []string{"object_id", "ddl_lsn"}, nil},
	{mappingTable, `start_lsn binary(10)! tran_begin_time datetime tran_end_time datetime tran_id varbinary(10)
		tran_begin_lsn binary(10)`, []string{"start_lsn"}, nil},
}

func (r catalogReader) instanceRows() (rows [][]any) {
	for _, ci := range r.instances {
		rows = append(rows, []any{
			ci.changeTableID, 0, ci.sourceID, ci.name, ci.start.value(), nil, ci.netChanges, nil,
			orNull(ci.role), orNull(ci.indexName), orNull(ci.filegroup), ci.created, ci.maySwitch,
		})
	}
	return rows
}

func (r catalogReader) capturedColumnRows() (rows [][]any) {
	for _, ci := range r.instances {
		stored := r.table(ci.changeTableID).columns[firstCapturedColumn:]
		for i, col := range ci.columns {
			t := stored[i].typ
			if col.typ.Kind == sqltype.RowVersion {
				t = col.typ
			}
			rows = append(rows, []any{ci.changeTableID, col.name, col.id, t.Name(), i + 1, col.computed != nil, stored[i].mask.definition()})
		}
	}
	return rows
}

func (r catalogReader) keyColumnRows() (rows [][]any) {
	for _, ci := range r.instances {
		for i, col := range ci.keyColumns {
			rows = append(rows, []any{ci.changeTableID, col.name, i + 1, col.id})
		}
	}
	return rows
}

// mayRead checks the gating role, and SELECT on the source.
func (r catalogReader) mayRead(ci *captureInstance) bool {
	return r.rights.isMember("db_owner") ||
		(ci.role == "" || r.rights.isMember(ci.role)) && r.rights.allowedColumns(permissionSelect, r.table(ci.sourceID).tableDef, ci.columns) == len(ci.columns)
}

// maxLSN is nil before the first scan.
func (st *dbState) maxLSN() value {
	newest := make([]value, 1)
	st.tableNamed(cdcSchema, mappingTable).trees[0].Scan(storage.Range{}, true, new(int64), func(encoded []byte) bool {
		storage.DecodeRow(encoded, newest)
		return false
	})
	return newest[0]
}

// minLSN is nil until capture has reached the instance.
func (st *dbState) minLSN(ci *captureInstance) value {
	if newest := st.maxLSN(); newest == nil || ci.start.compare(lsn(newest)) > 0 {
		return nil
	}
	return ci.start.value()
}

func (c *compiler) describeCapture(p parameters) *query {
	c.requireCDC()
	r, instances := c.catalog(c.session.db), c.state().instances
	if p["@source_name"].text() != "" {
		t := c.cdcSource(p)
		if instances = r.instancesOf(t.id); len(instances) == 0 {
			panic(fail(22985, "Change data capture has not been enabled for source table '%s'.", t.qualifiedName()))
		}
	}
	names := func(columns []*column) any {
		quoted := make([]string, len(columns))
		for i, col := range columns {
			quoted[i] = "[" + strings.ReplaceAll(col.name, "]", "]]") + "]"
		}
		return orNull(strings.Join(quoted, ", "))
	}
	var rows [][]any
	for _, ci := range instances {
		if t := r.table(ci.sourceID); r.mayRead(ci) {
			rows = append(rows, []any{
				t.schema.name, t.name, ci.name, ci.changeTableID, ci.sourceID, r.minLSN(ci), nil, ci.netChanges, nil,
				orNull(ci.role), orNull(ci.indexName), orNull(ci.filegroup), ci.created, names(ci.keyColumns), names(ci.columns),
			})
		}
	}
	return c.result(`source_schema sysname source_table sysname capture_instance sysname object_id int
		source_object_id int start_lsn binary(10) end_lsn binary(10) supports_net_changes bit has_drop_pending bit
		role_name sysname index_name sysname filegroup_name sysname create_date datetime index_column_list nvarchar(max)
		captured_column_list nvarchar(max)`, rows)
}

var cdcFunctions = builtins{
	"SYS.FN_CDC_GET_MAX_LSN": {0, 0, func(c *compiler, _ []*expr) *expr {
		c.mapping()
		return derived(lsnType, c.state().maxLSN)
	}},
	"SYS.FN_CDC_GET_MIN_LSN": {1, 1, func(c *compiler, args []*expr) *expr {
		c.mapping()
		r, name := c.catalog(c.session.db), c.coerce(args[0], maxText)
		return derived(lsnType, func() value {
			if ci := r.instance(sqltype.DecodeUTF16(name.eval())); ci != nil && r.mayRead(ci) {
				// Whether it is NULL until capture reaches the instance is not known.
				if c.random().IntN(2) == 0 {
					return ci.start.value()
				}
				return r.minLSN(ci)
			}
			return lsn{}.value()
		}, name)
	}},
	"SYS.FN_CDC_INCREMENT_LSN":   {1, 1, adjacentLSN(1, 0x00)},
	"SYS.FN_CDC_DECREMENT_LSN":   {1, 1, adjacentLSN(0xFF, 0xFF)},
	"SYS.FN_CDC_MAP_LSN_TO_TIME": {1, 1, mapLSNToTime},
	"SYS.FN_CDC_MAP_TIME_TO_LSN": {2, 2, mapTimeToLSN},
}

// mapping returns lsn_time_mapping, which the functions read whatever the login's rights.
func (c *compiler) mapping() storage.Tree {
	if !c.state().cdcEnabled {
		panic(fail(208, "Invalid object name 'cdc.%s'.", mappingTable))
	}
	return c.state().tableNamed(cdcSchema, mappingTable).trees[0]
}

// adjacentLSN adds delta to the last byte, carrying while a byte wraps to wrapped.
func adjacentLSN(delta, wrapped byte) func(*compiler, []*expr) *expr {
	return func(c *compiler, args []*expr) *expr {
		return strict(lsnType, func(v []value) value {
			result := slices.Clone(v[0])
			for i := len(result) - 1; i >= 0; i-- {
				if result[i] += delta; result[i] != wrapped {
					break
				}
			}
			return result
		}, c.coerce(args[0], lsnType))
	}
}

func lsnKey(v value) []byte { return sqltype.AppendKey(nil, v, lsnType, false) }

// mappingEntry reads start_lsn and tran_end_time from a row of lsn_time_mapping.
func mappingEntry(encoded []byte) (start, ended value) {
	var row [3]value
	storage.DecodeRow(encoded, row[:])
	return row[0], row[2]
}

// commitTime is nil unless exactly that LSN is mapped.
func commitTime(mapping storage.Tree, commit value) (ended value) {
	key := lsnKey(commit)
	mapping.Scan(storage.Range{Low: key, High: slices.Concat(key, aboveAll)}, false, new(int64), func(encoded []byte) bool {
		_, ended = mappingEntry(encoded)
		return false
	})
	return ended
}

func mapLSNToTime(c *compiler, args []*expr) *expr {
	mapping := c.mapping()
	return strict(datetimeType, func(v []value) value { return commitTime(mapping, v[0]) }, c.coerce(args[0], lsnType))
}

var timeRelations = map[string]relation{
	"largest less than": less, "largest less than or equal": less | equal,
	"smallest greater than": greater, "smallest greater than or equal": greater | equal,
}

func mapTimeToLSN(c *compiler, args []*expr) *expr {
	mapping, order := c.mapping(), sqltype.Comparator(datetimeType, datetimeType)
	return strict(lsnType, func(v []value) (found value) {
		r := timeRelations[strings.ToLower(sqltype.DecodeUTF16(v[0]))]
		mapping.Scan(storage.Range{}, r&less != 0, new(int64), func(encoded []byte) bool {
			if start, ended := mappingEntry(encoded); r.admits(order(ended, v[1])) {
				found = start
			}
			return found == nil
		})
		return found
	}, c.coerceAll(args, maxText, datetimeType)...)
}
