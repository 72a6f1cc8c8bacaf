package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// keptScans is how many scans the two CDC views remember.
const keptScans = 32

// scanSession is a row of sys.dm_cdc_log_scan_sessions.
type scanSession struct {
	id                                    int
	began, ended                          time.Time
	firstBegin, lastCommit                lsn
	lastCommitTime                        time.Time
	transactions, commands, schemaChanges int
	empty, failed                         int
}

type scanError struct {
	session int
	at      time.Time
	begin   lsn
	*sqltype.Error
}

func (a *agent) forgetScans() { a.scans, a.total, a.errors = nil, scanSession{}, nil }

// record notes a scan, and the error that it failed with, if any.
func (a *agent) record(scan scanSession, err error) {
	scan.id = 1
	if n := len(a.scans); n == 0 {
		a.total.began = scan.began
	} else if scan.id = a.scans[n-1].id + 1; scan.empty > 0 && a.scans[n-1].empty > 0 {
		a.scans = slices.Clone(a.scans)
		a.scans[n-1].empty++
		a.scans[n-1].ended = scan.ended
		a.total.add(scan)
		return
	}
	if e, ok := errors.AsType[*sqltype.Error](err); ok {
		a.errors = appendLatest(a.errors, scanError{scan.id, scan.ended, scan.firstBegin, e})
	}
	a.scans = appendLatest(a.scans, scan)
	a.total.add(scan)
}

func appendLatest[T any](items []T, item T) []T {
	return append(slices.Clip(items[max(0, len(items)+1-keptScans):]), item)
}

func (total *scanSession) add(scan scanSession) {
	if total.ended = scan.ended; scan.transactions > 0 {
		total.lastCommit, total.lastCommitTime = scan.lastCommit, scan.lastCommitTime
	}
	total.transactions += scan.transactions
	total.commands += scan.commands
	total.schemaChanges += scan.schemaChanges
	total.empty += scan.empty
	total.failed += scan.failed
}

// viewText is how the two views print an LSN.
func (l lsn) viewText() string { return fmt.Sprintf("%X:%X:%X\x00", l[:4], l[4:8], l[8:]) }

func (scan scanSession) row(phase string) []any {
	var committed any = sqltype.Epoch
	latency, last := 0, scan.lastCommit.viewText()
	if scan.transactions > 0 {
		committed, latency = scan.lastCommitTime, int(scan.ended.Sub(scan.lastCommitTime).Seconds())
	}
	return []any{
		scan.id, scan.began, scan.ended, int(scan.ended.Sub(scan.began).Seconds()), phase, scan.failed,
		scan.firstBegin.viewText(), lsn{}.viewText(), last, scan.transactions, last, committed,
		scan.commands + 2*scan.transactions, scan.schemaChanges, scan.commands, scan.firstBegin.viewText(), last,
		committed, latency, scan.empty, scan.failed,
	}
}

func (r catalogReader) monitoredAgent() *agent {
	if !r.rights.allows(permissionDatabaseState, nil) {
		panic(fail(297, "The user does not have permission to perform this action."))
	}
	return r.db.agent.Load()
}

func (r catalogReader) scanRows() (rows [][]any) {
	a := r.monitoredAgent()
	if len(a.scans) > 0 {
		rows = append(rows, a.total.row("Aggregate"))
	}
	for _, scan := range a.scans {
		rows = append(rows, scan.row("Done"))
	}
	return rows
}

func (r catalogReader) scanErrorRows() (rows [][]any) {
	const applyingChanges = 7
	for _, e := range r.monitoredAgent().errors {
		message := []rune(e.Message)
		rows = append(rows, []any{
			e.session, applyingChanges, e.at, e.Number, e.Severity, e.State, string(message[:min(len(message), 512)]),
			e.begin.viewText(), e.begin.viewText(), lsn{}.viewText(),
		})
	}
	return rows
}
