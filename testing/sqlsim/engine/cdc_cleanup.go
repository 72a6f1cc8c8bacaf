package engine

import (
	"bytes"
	"slices"
	"time"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
	"github.com/sqlberg/sqlberg/testing/sqlsim/storage"
)

func (c *compiler) cleanUpChangeTable(p parameters) {
	c.requireCDCOwner()
	name := p["@capture_instance"].text()
	current := c.state().instance(name)
	if current == nil {
		panic(noSuchInstance(name))
	}
	low := current.start
	if mark := p["@low_water_mark"].as(lsnType); mark != nil {
		if commitTime(c.mapping(), mark) == nil {
			panic(fail(22964, "LSN 0x%X, specified as the new low endpoint for change table cleanup, must represent the start_lsn value of a current entry in the cdc.lsn_time_mapping table.", []byte(mark)))
		}
		if low = lsn(mark); low.compare(current.start) < 0 {
			panic(fail(22957, "LSN 0x%X, specified as the new low endpoint for the change table associated with capture instance '%s', is not within the Change Data Capture timeline.", []byte(mark), name))
		}
	}
	c.cleanUp([]*captureInstance{current}, low, positive(p, "@threshold", defaultThreshold))
}

// cleanUpByRetention counts back from the newest mapped commit, not from now, and heeds no reader.
func (c *compiler) cleanUpByRetention(j *job) {
	mapping, newest := c.mapping(), c.state().maxLSN()
	if newest == nil {
		return
	}
	oldest := sqltype.TimeOf(commitTime(mapping, newest), datetimeType).Add(-time.Duration(j.retention) * time.Minute)
	var mark lsn
	mapping.Scan(storage.Range{}, false, new(int64), func(encoded []byte) bool {
		start, ended := mappingEntry(encoded)
		mark = lsn(start)
		return sqltype.TimeOf(ended, datetimeType).Before(oldest)
	})
	if instances := c.state().instances; len(instances) > 0 {
		c.cleanUp(instances, mark, j.threshold)
	}
}

// cleanUp first raises the instances' start_lsn in one commit, and only then
// deletes the rows below it, threshold rows to a commit.
func (c *compiler) cleanUp(instances []*captureInstance, mark lsn, threshold int) {
	c.change(func(state *dbState) {
		for i, ci := range state.instances {
			if slices.Contains(instances, ci) && ci.start.compare(mark) < 0 {
				state.instances[i] = new(*ci)
				state.instances[i].start = mark
			}
		}
	})
	for _, ci := range instances {
		for more := true; more; {
			c.change(func(state *dbState) {
				t, end := state.table(ci.changeTableID), lsnKey(mark.value())
				more = !t.trees[0].Entries(storage.Range{High: end}, false, new(int64(threshold)), func(key, _ []byte) bool {
					end = key
					return false
				})
				c.session.deleteRange(state, t, nil, end)
			})
		}
	}
	c.change(func(state *dbState) {
		oldest := slices.MinFunc(state.instances, func(a, b *captureInstance) int { return a.start.compare(b.start) })
		// The newest mapping row stays, as it is the database's max LSN.
		keep := slices.MinFunc([][]byte{lsnKey(oldest.start.value()), lsnKey(state.maxLSN())}, bytes.Compare)
		c.session.deleteRange(state, state.tableNamed(cdcSchema, mappingTable), nil, keep)
	})
}

// deleteRange deletes the rows whose clustered keys are from low up to high.
func (s *Session) deleteRange(state *dbState, t *table, low, high []byte) {
	editor := s.edit(state, t)
	t.trees[0].Scan(storage.Range{Low: low, High: high}, false, new(int64), func(encoded []byte) bool {
		editor.delete(encoded)
		return true
	})
	state.putTable(editor.finish())
}
