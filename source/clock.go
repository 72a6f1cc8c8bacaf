package source

import (
	"context"
	"time"
)

// LocalTime is a reading of the server's own clock, which has no zone.
type LocalTime string

func localTimeOf(t time.Time) LocalTime { return LocalTime(t.Format("2006-01-02T15:04:05.000")) }

// offsetOf returns the minutes by which a time's zone is ahead of UTC.
func offsetOf(t time.Time) int {
	_, seconds := t.Zone()
	return seconds / 60
}

// localReading returns what a clock at the given offset from UTC shows at t, as the driver returns zoneless values.
func localReading(t time.Time, offset int) time.Time {
	return t.UTC().Add(time.Duration(offset) * time.Minute)
}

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
	err := db.each(ctx, "SELECT start_lsn, tran_end_time FROM cdc.lsn_time_mapping WHERE start_lsn >= @p1 ORDER BY start_lsn",
		[]any{from.LSN[:]}, []any{&commit, &committed}, func() { jumps.see(commit, committed) })
	// The change may have come after the last captured commit.
	jumps.see(LSN{}, localReading(head.ServerTime, head.Offset))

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

// PositionBefore returns the position just before the first commit at or after an
// instant, or the instance's earliest position and false if it does not reach back so far.
func (r *Reader) PositionBefore(ctx context.Context, instant time.Time, head Head) (_ Position, reaches bool, err error) {
	first, err := r.firstLSN(ctx)
	if err != nil {
		return Position{}, false, err
	}
	var (
		commit  LSN
		reading time.Time
		later   = localReading(head.ServerTime, head.Offset)
		found   = Position{LSN: first.Previous(), Offset: head.Offset}
	)
	// Going back from now, the offset stays the same until the clocks are seen to change.
	err = r.db.eachUntil(ctx, "SELECT start_lsn, tran_end_time FROM cdc.lsn_time_mapping WHERE start_lsn >= @p1 AND start_lsn <= @p2 ORDER BY start_lsn DESC",
		[]any{first[:], head.LSN[:]}, []any{&commit, &reading}, func() bool {
			found.Offset, later = found.Offset-clockChange(reading, later), reading
			if reaches = reading.Before(localReading(instant, found.Offset)); reaches {
				found.LSN, found.Time = commit, localTimeOf(reading)
			}
			return reaches
		})
	return found, reaches, err
}

// clockChange returns the minutes by which daylight saving moved the clock between two
// successive commits: they are an hour and at most six minutes apart, around a whole hour at night.
func clockChange(earlier, later time.Time) int {
	const slack = 6 * time.Minute
	boundary := earlier.Truncate(time.Hour).Add(time.Hour)
	if boundary.Hour() > 4 || boundary.Sub(earlier) > slack {
		return 0
	}
	for _, change := range []time.Duration{-time.Hour, time.Hour} {
		if since := later.Sub(boundary.Add(change)); since >= 0 && since < slack {
			return int(change.Minutes())
		}
	}
	return 0
}
