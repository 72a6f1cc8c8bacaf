package pipeline

import "sync"

// Progress says how far a table has come in this run, committed or not.
type Progress struct {
	Table string
	// Copied counts the rows of the table's load, also from earlier runs. Estimate is 0 if it is not loading.
	Copied, Estimate int64
	Changes          int64
	// Comparing means that Copied counts the rows of both sides that Verify has read.
	Comparing bool
	// Done ends the work that was under way; Failed says how.
	Done, Failed bool
}

// meter keeps a table's Progress and reports each step.
type meter struct {
	report func(Progress)

	mu     sync.Mutex
	now    Progress
	active bool
}

func (m *meter) update(change func(*Progress)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.now)
	m.active = true
	m.report(m.now)
}

func (m *meter) finish(err error) {
	if m.active {
		m.now.Done, m.now.Failed = true, err != nil
		m.report(m.now)
		m.now, m.active = Progress{Table: m.now.Table}, false
	}
}
