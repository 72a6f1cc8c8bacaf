package main

import (
	"context"
	"fmt"
	"strings"
	"time"
)

const maxIdleRun, maxIdleRunOfMany = 200 * time.Millisecond, 5 * time.Second

// idle measures runs with nothing to do: of one table on a local disk, and of many on the slow store.
func (b *bench) idle(s *source) error {
	m, err := b.newMirror(s, "idle", "", "")
	if err == nil {
		_, err = m.load()
	}
	if err == nil {
		err = b.idleRuns(m, "1 table", maxIdleRun)
	}
	if err != nil {
		return err
	}

	var script strings.Builder
	for i := 1; i < b.tables; i++ {
		fmt.Fprintf(&script, `CREATE TABLE dbo.t%d (id int PRIMARY KEY, n int, note nvarchar(40), at datetime2); INSERT dbo.t%[1]d (id) VALUES (1);
			EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N't%[1]d', @role_name = NULL;`, i)
	}
	if err := s.server.Exec(database, script.String()+"EXEC sys.sp_cdc_scan"); err != nil {
		return err
	}
	if m, err = b.newSlowMirror(s); err != nil {
		return err
	}
	name := fmt.Sprint(b.tables, " tables")
	for _, step := range []struct{ name, statement string }{{"load, ", ""}, {"a change each, ", "UPDATE dbo.t%d SET n = 1;"}} {
		script.Reset()
		for i := 1; i < b.tables && step.statement != ""; i++ {
			fmt.Fprintf(&script, step.statement, i)
		}
		if err := s.server.Exec(database, script.String()+"EXEC sys.sp_cdc_scan"); err != nil {
			return err
		}
		r, err := m.write("run")
		if r.rows = 0; err != nil {
			return err
		}
		b.report.line(step.name+name, r, "")
		b.report.peak(step.name+name, r)
	}
	if err := b.idleRuns(m, name, maxIdleRunOfMany); err != nil {
		return err
	}
	serving, stop := context.WithTimeout(context.Background(), b.duration/3)
	defer stop()
	before := m.traffic()
	u, err := measureUntil(serving, m.sqlberg, "run", m.manifest, "--follow")
	u.traffic = m.traffic().since(before)
	b.report.line("idle service, "+name, result{usage: u}, "with its start")
	return err
}

func (b *bench) idleRuns(m mirror, name string, limit time.Duration) error {
	for _, command := range []string{"run", "status"} {
		r, err := repeat(b.repeats, func() (result, error) { return m.write(command) })
		if err != nil {
			return err
		}
		if r.bytes > 0 {
			return fmt.Errorf("an idle %s wrote %d bytes", command, r.bytes)
		}
		if b.report.line("idle "+command+", "+name, r, ""); command == "run" {
			b.report.target(r.Wall <= limit, "idle run, %s: %.2f s (at most %.1f)", name, r.Wall.Seconds(), limit.Seconds())
		}
	}
	return nil
}
