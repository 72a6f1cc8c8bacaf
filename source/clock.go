package source

import (
	"context"
	"time"
)

// LocalTime is a reading of the server's own clock, which has no zone.
type LocalTime string

func localTimeOf(t time.Time) LocalTime { return LocalTime(t.Format("2006-01-02T15:04:05.000")) }

// clock gives the server's offset from UTC, in minutes, for a stretch of the log.
type clock struct {
	before, after int
	// last is the last commit that has the earlier offset.
	last LSN
}

func (c clock) offsetAt(commit LSN) int {
	if c.last.Before(commit) {
		return c.after
	}
	return c.before
}

// clockBetween dates the commits after from. SQL Server 2016 tells its present
// offset but not its zone, so if the offset has changed, the change is looked for
// in the commit times themselves: capture writes one at least every five minutes.
func (db *DB) clockBetween(ctx context.Context, from Position, head Head) (clock, error) {
	c := clock{before: from.Offset, after: head.Offset}
	if c.before == c.after {
		return c, nil
	}
	var (
		jumps     jumpFinder
		commit    LSN
		committed time.Time
	)
	err := db.each(ctx, "SELECT start_lsn, tran_end_time FROM cdc.lsn_time_mapping WHERE start_lsn >= @p1 AND start_lsn <= @p2 ORDER BY start_lsn",
		[]any{from.LSN[:], head.LSN[:]}, []any{&commit, &committed}, func() { jumps.see(commit, committed) })
	// The change may have come after the last captured commit.
	jumps.see(LSN{}, head.ServerTime.UTC().Add(time.Duration(head.Offset)*time.Minute))

	c.last = jumps.longest.from
	if c.after < c.before && jumps.shortest.length < -time.Minute {
		c.last = jumps.shortest.from
	}
	return c, err
}

// jumpFinder finds the longest and the shortest step between successive clock readings.
type jumpFinder struct {
	commit            LSN
	reading           time.Time
	longest, shortest jump
}

type jump struct {
	from   LSN
	length time.Duration
}

func (f *jumpFinder) see(commit LSN, reading time.Time) {
	if !f.reading.IsZero() {
		step := jump{f.commit, reading.Sub(f.reading)}
		if step.length >= f.longest.length {
			f.longest = step
		}
		if step.length < f.shortest.length {
			f.shortest = step
		}
	}
	f.commit, f.reading = commit, reading
}
