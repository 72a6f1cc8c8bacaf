package engine

import (
	"cmp"
	"time"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// agent is what the server, and not the database, knows of a database's CDC: its
// jobs and their scans. Backups and failovers do not carry it. It is immutable.
type agent struct {
	capture, cleanup *job

	scans  []scanSession // the latest, oldest first
	total  scanSession
	errors []scanError
}

// job is immutable. A capture job has no retention, and a cleanup job only that and a threshold.
type job struct {
	id                   value
	captures, stopped    bool
	maxTrans, maxScans   int
	continuous           bool
	pollingSeconds       int // is only reported: RunJobs is called at its own pace
	retention, threshold int
	due                  time.Time // of the next cleanup
}

// changeAgent needs the writing lock.
func (db *database) changeAgent(change func(*agent)) {
	next := *db.agent.Load()
	change(&next)
	db.agent.Store(&next)
}

const defaultThreshold = 5000

func (c *compiler) newJob(captures bool) *job {
	if captures {
		return &job{id: sqltype.NewGUID(), captures: true, maxTrans: 500, maxScans: 10, continuous: true, pollingSeconds: 5}
	}
	return &job{id: sqltype.NewGUID(), retention: 4320, threshold: defaultThreshold, due: nextCleanup(c.session.engine.now())}
}

// nextCleanup returns the first 02:00 after now.
func nextCleanup(now time.Time) time.Time {
	for day := now.Day(); ; day++ {
		if due := time.Date(now.Year(), now.Month(), day, 2, 0, 0, 0, now.Location()); due.After(now) {
			return due
		}
	}
}

// RunJobs makes one pass of every capture job that is not stopped, and runs the
// cleanup jobs that are due. A scan that fails shows in sys.dm_cdc_errors.
func (e *Engine) RunJobs() {
	for _, db := range e.server.Load().databases {
		if !db.state.Load().cdcEnabled {
			continue
		}
		s := e.newSession("sa", nil)
		s.db = db
		e.exclusively(func() {
			a, now := db.agent.Load(), e.now()
			if j := a.capture; j != nil && !j.stopped {
				_ = attempt(func() { s.capture(j.maxTrans, j.maxScans) })
				if !j.continuous {
					db.changeAgent(func(a *agent) { a.capture = j.with(func(j *job) { j.stopped = true }) })
				}
			}
			if j := a.cleanup; j != nil && !now.Before(j.due) {
				db.changeAgent(func(a *agent) { a.cleanup = j.with(func(j *job) { j.due = nextCleanup(now) }) })
				// Like a real job that fails, it tells no one and runs again the next day.
				_ = attempt(func() { s.compiler(&frame{}).cleanUpByRetention(j) })
			}
		})
	}
}

func (j job) with(change func(*job)) *job {
	change(&j)
	return &j
}

// replaceJob gives change the job that @job_type names, or nil, and keeps what it returns.
func (c *compiler) replaceJob(p parameters, change func(old *job, captures bool) *job) {
	c.requireCDCOwner()
	c.session.db.changeAgent(func(a *agent) {
		switch kind := cmp.Or(p["@job_type"].text(), "capture"); {
		case same(kind, "capture"):
			a.capture = change(a.capture, true)
		case same(kind, "cleanup"):
			a.cleanup = change(a.cleanup, false)
		default:
			panic(fail(22992, "The specified @job_type, %s, is not supported. The value specified must be N'capture' to indicate a capture job, or N'cleanup' to indicate a cleanup job.", kind))
		}
	})
}

func (c *compiler) editJob(p parameters, change func(*job)) {
	c.replaceJob(p, func(old *job, _ bool) *job {
		if old == nil {
			panic(fail(22993, "The Change Data Capture job table containing job information for database '%s' cannot be found in the msdb system database. Run the stored procedure 'sys.sp_cdc_add_job' to create the appropriate CDC capture job.", c.session.db.name))
		}
		return old.with(change)
	})
}

func (j *job) configure(p parameters) {
	if j.captures {
		j.maxTrans, j.maxScans = positive(p, "@maxtrans", j.maxTrans), positive(p, "@maxscans", j.maxScans)
		j.pollingSeconds = p["@pollinginterval"].integer(j.pollingSeconds)
		if given := p["@continuous"].integer(-1); given >= 0 {
			j.continuous = given != 0
		}
	} else {
		j.retention, j.threshold = positive(p, "@retention", j.retention), positive(p, "@threshold", j.threshold)
	}
}

func positive(p parameters, name string, fallback int) int {
	n := p[name].integer(fallback)
	if n <= 0 {
		panic(fail(22991, "The value specified for the parameter %s must be greater than 0.", name))
	}
	return n
}

func (c *compiler) addJob(p parameters) {
	c.replaceJob(p, func(old *job, captures bool) *job {
		j := cmp.Or(old, c.newJob(captures)).with(func(j *job) { j.configure(p) })
		j.stopped = p["@start_job"].integer(1) == 0
		return j
	})
}

func (c *compiler) changeJob(p parameters) { c.editJob(p, func(j *job) { j.configure(p) }) }

func (c *compiler) dropJob(p parameters) { c.replaceJob(p, func(*job, bool) *job { return nil }) }

func (c *compiler) stopJob(p parameters) { c.editJob(p, func(j *job) { j.stopped = true }) }

// startJob, unlike the real one, returns only when a cleanup is over.
func (c *compiler) startJob(p parameters) {
	var started *job
	if c.editJob(p, func(j *job) { j.stopped, started = false, j }); !started.captures {
		c.cleanUpByRetention(started)
	}
}

const jobColumns = ` maxtrans int maxscans int continuous bit pollinginterval bigint retention bigint threshold bigint`

var jobTableColumns = columnsOf(`database_id int! job_type nvarchar(20)! job_id uniqueidentifier` + jobColumns)

func (a *agent) jobs(yield func(kind string, j *job) bool) {
	if (a.capture == nil || yield("capture", a.capture)) && a.cleanup != nil {
		yield("cleanup", a.cleanup)
	}
}

func (j *job) settings() []any {
	return []any{j.maxTrans, j.maxScans, j.continuous, j.pollingSeconds, j.retention, j.threshold}
}

func (r catalogReader) jobRows() (rows [][]any) {
	for _, db := range r.session.databases() {
		for kind, j := range db.agent.Load().jobs {
			rows = append(rows, append([]any{db.id, kind, j.id}, j.settings()...))
		}
	}
	return rows
}

func (c *compiler) describeJobs() *query {
	c.requireCDCOwner()
	var rows [][]any
	for kind, j := range c.session.db.agent.Load().jobs {
		rows = append(rows, append([]any{j.id, kind, "cdc." + c.session.db.name + "_" + kind}, j.settings()...))
	}
	return c.result(`job_id uniqueidentifier job_type nvarchar(20) job_name sysname`+jobColumns, rows)
}

// serviceRows says that the agent runs, which tells nothing of its jobs.
func (r catalogReader) serviceRows() [][]any {
	if !r.session.allowedOnServer("VIEW SERVER SECURITY STATE") {
		panic(failAt(14, 300, "VIEW SERVER STATE permission was denied on object 'server', database 'master'."))
	}
	return [][]any{
		{"SQL Server (MSSQLSERVER)", 2, "Automatic", 4, "Running"},
		{"SQL Server Agent (MSSQLSERVER)", 2, "Automatic", 4, "Running"},
	}
}
