package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

// keepSchedule makes a run at each of the schedule's times. One that passes during a run is skipped.
func (r *run) keepSchedule(ctx context.Context) error {
	report, err := r.tryOut(ctx)
	if isFatal(report, err) {
		return errors.Join(err, report.Err())
	}
	for {
		next := r.spec.Schedule.Next(time.Now())
		for {
			r.noteDatabase(allDatabases, func(g *DatabaseGauges) {
				if g.Up, g.NextRun = err == nil, next; err != nil {
					g.Errors++
				}
				g.Stalled = errors.Is(report.Err(), source.ErrStalled)
			})
			// An outage's end should not wait for the next run to show.
			if pause := troubleTicks * r.Tick; err == nil || time.Until(next) < 2*pause || source.Sleep(ctx, pause) != nil {
				break
			}
			_, err = r.tryOut(ctx)
		}
		if next.IsZero() {
			r.Log.Info("the schedule has ended")
			return nil
		}
		r.Log.Info("waiting", "until", next)
		if !sleepUntil(ctx, next) {
			return nil
		}
		if report, err = Run(ctx, r.spec, r.Options); ctx.Err() != nil {
			return nil //nolint:nilerr // It was told to stop.
		}
		if err != nil {
			r.Log.Error(err.Error())
			continue
		}
		names := map[string]bool{allDatabases: true}
		for _, t := range report.Tables {
			names[t.Source] = true
			r.record(t, next)
		}
		r.keepOnBoard(func(name string) bool { return names[name] })
	}
}

// tryOut logs what a run would meet before it copies anything, so that no fault waits for the night.
func (r *run) tryOut(ctx context.Context) (Report, error) {
	report, err := newDryRun(r.spec, r.Options).do(ctx, nil, func(*database, context.Context) {})
	for _, fault := range problem.Split(errors.Join(err, report.Err())) {
		if ctx.Err() == nil && !isFatal(report, err) && (!r.spec.Source.ManageCDC || !errors.Is(fault, errNoCapture)) {
			r.Log.Error(fault.Error())
		}
	}
	return report, err
}

// sleepUntil goes by the wall clock, which may be set, or run on while the machine sleeps. It reports false if ctx ends first.
func sleepUntil(ctx context.Context, instant time.Time) bool {
	for time.Now().Before(instant) {
		if source.Sleep(ctx, min(time.Until(instant), time.Minute)) != nil {
			return false
		}
	}
	return ctx.Err() == nil
}
