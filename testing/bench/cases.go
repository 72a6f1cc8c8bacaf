package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

type bench struct {
	options
	dir    string // scratch space
	out    string // where the measured process writes
	report *report
}

func runCases(opts options) error {
	dir, err := os.MkdirTemp("", "sqlberg-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{opts, dir, filepath.Join(dir, "out"), newReport(os.Stdout, opts.repeats)}

	if b.wants("load", "changes", "idle") {
		if err := withSource(b.rows, false, b.plainCases); err != nil {
			return err
		}
	}
	if b.wants("tls") {
		if err := withSource(b.rows, true, func(s *source) error { return b.loadAlone(s, "load, TLS", b.repeats) }); err != nil {
			return err
		}
	}
	if b.wants("large") {
		if err := withSource(b.largeRows, false, func(s *source) error { return b.loadAlone(s, "load, large", 1) }); err != nil {
			return err
		}
	}
	b.report.finish()
	return nil
}

// plainCases are those that share one source without TLS.
func (b *bench) plainCases(s *source) error {
	var err error
	if b.wants("load") {
		err = b.loadBesideBaseline(s)
	} else {
		_, err = b.load(s)
	}
	// Either way the table is now in the warehouse.
	if err == nil && b.wants("changes") {
		err = b.catchUp(s)
	}
	if err == nil && b.wants("idle") {
		err = b.idle(s)
	}
	return err
}

func (b *bench) loadBesideBaseline(s *source) error {
	// The two take turns, so that a change in the machine's load falls on both.
	var baselines []result
	loads, err := repeat(b.repeats, func() (result, error) {
		r, err := b.baseline(s)
		if err != nil {
			return r, err
		}
		baselines = append(baselines, r)
		return b.load(s)
	})
	if err != nil {
		return err
	}
	b.report.comparison(summarize(baselines), loads)
	return nil
}

func (b *bench) loadAlone(s *source, name string, repeats int) error {
	r, err := repeat(repeats, func() (result, error) { return b.load(s) })
	if err != nil {
		return err
	}
	b.report.load(name, r)
	return nil
}

func (b *bench) catchUp(s *source) error {
	loaded, err := readFooters(b.out)
	if err != nil {
		return err
	}
	saved := filepath.Join(b.dir, "loaded")
	if err := os.Rename(b.out, saved); err != nil {
		return err
	}
	changes, err := s.change(b.changes)
	if err != nil {
		return err
	}
	r, err := repeat(b.repeats, func() (result, error) {
		// Iceberg's paths are absolute, so each run's copy goes back to the same place.
		if err := errors.Join(os.RemoveAll(b.out), os.CopyFS(b.out, os.DirFS(saved))); err != nil {
			return result{}, err
		}
		return b.sync(s)
	})
	if err != nil {
		return err
	}
	r.rows, r.bytes = changes, r.bytes-loaded.bytes
	b.report.line("catch-up", r, fmt.Sprintf("%.0f changes per CPU second", float64(changes)/r.CPU.Seconds()))
	return nil
}

func (b *bench) idle(s *source) error {
	before, err := readFooters(b.out)
	if err != nil {
		return err
	}
	r, err := repeat(b.repeats, func() (result, error) { return b.sync(s) })
	if err != nil {
		return err
	}
	if r.contents != before {
		return errors.New("an idle run changed the Parquet files")
	}
	b.report.line("idle", result{usage: r.usage}, "")
	return nil
}

func (b *bench) baseline(s *source) (result, error) {
	self, err := os.Executable()
	if err := errors.Join(err, os.RemoveAll(b.out), os.Mkdir(b.out, 0o700)); err != nil {
		return result{}, err
	}
	return b.measureAndCheck(s, self, baselineRole, s.dsn, filepath.Join(b.out, "lineitem.parquet"))
}

func (b *bench) load(s *source) (result, error) {
	if err := os.RemoveAll(b.out); err != nil {
		return result{}, err
	}
	return b.sync(s)
}

func (b *bench) sync(s *source) (result, error) {
	return b.measureAndCheck(s, b.sqlberg, "run", "--source", s.dsn, "--warehouse", b.out, "--tables", "dbo.*")
}

func (b *bench) measureAndCheck(s *source, command ...string) (r result, err error) {
	if r.usage, err = measure(command...); err != nil {
		return r, err
	}
	if r.contents, err = readFooters(b.out); err != nil {
		return r, err
	}
	if r.rows != s.rows {
		return r, fmt.Errorf("%s left %d rows, but the source has %d", command[0], r.rows, s.rows)
	}
	return r, nil
}
