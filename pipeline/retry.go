package pipeline

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/sqlberg/sqlberg/catalog"
	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
)

// backoffTicks are the pauses between attempts. With the usual tick they span the half minute of a failover.
var backoffTicks = []int{1, 4, 16, 32, 64}

const (
	// maxConflicts is how many commits in a row may be lost to other writers.
	maxConflicts = 20
	// fewRetries is for failures that are unlikely to pass: a first connection that gets no answer
	// is usually a wrong address, and an outage that one table has waited out would hold up every other.
	fewRetries = 2
)

var errInterrupted = problem.Transient.Because("interrupted").Fix("run again to continue from the last commit")

// backoff counts the failures of one piece of work.
type backoff struct {
	*run
	about               []any
	failures, conflicts int
	// attempts and delay are the manifest's, or 0.
	attempts int
	delay    time.Duration
}

// allows reports whether err deserves another attempt, having waited for it.
func (b *backoff) allows(ctx context.Context, err error) bool {
	if problem.KindOf(err) != problem.Transient || ctx.Err() != nil || b.dry {
		return false
	}
	var pause time.Duration
	switch {
	case errors.Is(err, catalog.ErrConflict):
		if b.conflicts++; b.conflicts > maxConflicts {
			return false
		}
		pause = rand.N(b.Tick)
	case b.failures+1 == cmp.Or(b.attempts, len(backoffTicks)+1):
		b.outage.Store(true)
		return false
	case b.attempts == 0 && b.failures >= fewRetries && (b.outage.Load() || errors.Is(err, source.ErrUnreachable)):
		return false
	default:
		pause = cmp.Or(b.delay, time.Duration(backoffTicks[min(b.failures, len(backoffTicks)-1)])*b.Tick+rand.N(b.Tick))
		b.failures++
	}
	if !errors.Is(err, source.ErrUnreachable) {
		if explained, ok := errors.AsType[*problem.Error](err); ok {
			err = explained.Cause
		}
		b.Log.Warn("trying again", append(b.about, "in", pause.Round(time.Millisecond), "after", err)...)
	}
	return source.Sleep(ctx, pause) == nil
}

// retry repeats an action while its failures may be passing ones.
func (r *run) retry(ctx context.Context, action func() error) error {
	// Until there are tables, the most patient of them counts.
	b := backoff{run: r}
	for _, t := range r.spec.Tables {
		b.attempts, b.delay = max(b.attempts, t.Attempts), max(b.delay, t.RetryDelay)
	}
	for {
		if err := action(); !b.allows(ctx, err) {
			return err
		}
	}
}

// persist is retry for a table's step. It looks at the source again before each
// further attempt, and a commit between two failures forgives those before it.
func (m *mirror) persist(ctx context.Context, lookAgain, step func(context.Context) error) error {
	b, commits := backoff{run: m.run, about: []any{"table", m.report.Source}, attempts: m.options.Attempts, delay: m.options.RetryDelay}, m.report.Commits
	err := step(ctx)
	for b.allows(ctx, err) {
		m.meter.finish(err)
		if err = lookAgain(ctx); err == nil {
			err = step(ctx)
		}
		if m.report.Commits > commits {
			b.failures, b.conflicts, commits = 0, 0, m.report.Commits
		}
	}
	if err == nil && m.report.Commits > 0 {
		m.outage.Store(false)
	}
	return err
}
