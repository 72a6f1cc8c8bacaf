package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

var (
	datetime2Type = sqltype.Of(sqltype.DateTime2)
	offsetType    = sqltype.Of(sqltype.DateTimeOffset)
)

var dateFunctions = builtins{
	"GETDATE":           {0, 0, clock(datetimeType, false)},
	"CURRENTTIMESTAMP":  {0, 0, clock(datetimeType, false)},
	"GETUTCDATE":        {0, 0, clock(datetimeType, true)},
	"SYSDATETIME":       {0, 0, clock(datetime2Type, false)},
	"SYSUTCDATETIME":    {0, 0, clock(datetime2Type, true)},
	"SYSDATETIMEOFFSET": {0, 0, clock(offsetType, false)},
	"DATEADD":           {3, 3, dateAdd},
	"DATEDIFF":          {3, 3, dateDiff(intType)},
	"DATEDIFF_BIG":      {3, 3, dateDiff(bigintType)},
	"DATEPART":          {2, 2, func(c *compiler, args []*expr) *expr { return c.extract(datePartOf(args[0]), args[1]) }},
	"YEAR":              {1, 1, func(c *compiler, args []*expr) *expr { return c.extract(datePartNamed("year"), args[0]) }},
	"MONTH":             {1, 1, func(c *compiler, args []*expr) *expr { return c.extract(datePartNamed("month"), args[0]) }},
	"DAY":               {1, 1, func(c *compiler, args []*expr) *expr { return c.extract(datePartNamed("day"), args[0]) }},
	"DATEFROMPARTS":     {3, 3, dateFromParts},
	"SWITCHOFFSET":      {2, 2, withOffset(true)},
	"TODATETIMEOFFSET":  {2, 2, withOffset(false)},
}

func clock(t *sqltype.Type, utc bool) func(*compiler, []*expr) *expr {
	return func(c *compiler, _ []*expr) *expr {
		now := c.session.engine.now()
		if utc {
			now = now.UTC()
		}
		return goLiteral(t, now)
	}
}

// datePart is a unit of either months or a fixed length, or neither.
type datePart struct {
	names  string
	months int
	length time.Duration
	of     func(time.Time) int
}

const oneDay = 24 * time.Hour

var dateParts = []*datePart{
	{"year yy yyyy", 12, 0, time.Time.Year},
	{"quarter qq q", 3, 0, func(t time.Time) int { return (int(t.Month()) + 2) / 3 }},
	{"month mm m", 1, 0, func(t time.Time) int { return int(t.Month()) }},
	{"week wk ww", 0, 7 * oneDay, func(t time.Time) int { return (t.YearDay()+5-int(t.Weekday()))/7 + 1 }},
	{"day dd d", 0, oneDay, time.Time.Day},
	{"dayofyear dy y", 0, oneDay, time.Time.YearDay},
	{"weekday dw", 0, oneDay, func(t time.Time) int { return int(t.Weekday()) + 1 }},
	{"hour hh", 0, time.Hour, time.Time.Hour},
	{"minute mi n", 0, time.Minute, time.Time.Minute},
	{"second ss s", 0, time.Second, time.Time.Second},
	{"millisecond ms", 0, time.Millisecond, func(t time.Time) int { return t.Nanosecond() / 1e6 }},
	{"microsecond mcs", 0, time.Microsecond, func(t time.Time) int { return t.Nanosecond() / 1e3 }},
	{"nanosecond ns", 0, time.Nanosecond, time.Time.Nanosecond},
	{"tzoffset tz", 0, 0, func(t time.Time) int {
		_, seconds := t.Zone()
		return seconds / 60
	}},
}

func datePartNamed(name string) *datePart {
	part := find(dateParts, func(p *datePart) bool { return slices.Contains(strings.Fields(p.names), strings.ToLower(name)) })
	if part == nil {
		panic(failAt(15, 155, "'%s' is not a recognized datepart option.", name))
	}
	return part
}

func datePartOf(e *expr) *datePart {
	if len(e.reads) > 0 || e.typ.Kind != sqltype.NVarChar || e.nullable {
		panic(failAt(15, 1023, "Invalid parameter 1 specified for a date function."))
	}
	return datePartNamed(sqltype.DecodeUTF16(e.eval()))
}

func (p *datePart) unsuitable(t *sqltype.Type) failure {
	return fail(9810, "The datepart %s is not supported by this date function for data type %s.", strings.Fields(p.names)[0], t.Kind)
}

// toTemporal converts a string to forStrings, and a number to datetime.
func (c *compiler) toTemporal(e *expr, forStrings *sqltype.Type) *expr {
	switch {
	case e.typ.Kind.IsTemporal():
		return e
	case e.typ.Kind.IsString():
		return c.coerce(e, forStrings)
	}
	return c.coerce(e, datetimeType)
}

func (c *compiler) extract(part *datePart, arg *expr) *expr {
	e := c.toTemporal(arg, offsetType)
	k := e.typ.Kind
	if part.months == 0 && part.length == 0 && k < sqltype.DateTime2 {
		panic(part.unsuitable(e.typ))
	}
	return strict(intType, func(v []value) value {
		at := sqltype.TimeOf(v[0], e.typ)
		if k == sqltype.DateTime && part.length == time.Millisecond {
			at = at.Round(time.Millisecond)
		}
		return sqltype.Integer(int64(part.of(at)), sqltype.Int)
	}, e)
}

func dateAdd(c *compiler, args []*expr) *expr {
	part, e := datePartOf(args[0]), c.toTemporal(args[2], datetimeType)
	k := e.typ.Kind
	if wholeDays := part.months > 0 || part.length >= oneDay; part.months == 0 && part.length == 0 ||
		k == sqltype.Date && !wholeDays || k == sqltype.Time && wholeDays ||
		!k.HasFraction() && !wholeDays && part.length < time.Millisecond {
		panic(part.unsuitable(e.typ))
	}
	return strict(e.typ, func(v []value) value {
		n, at := sqltype.Int64(v[0]), sqltype.TimeOf(v[1], e.typ)
		switch {
		case part.months > 0:
			// A day that the new month lacks becomes its last.
			first := at.AddDate(0, int(n)*part.months, 1-at.Day())
			at = first.AddDate(0, 0, min(at.Day(), first.AddDate(0, 1, -1).Day())-1)
		case part.length >= time.Second:
			at = time.Unix(at.Unix()+n*int64(part.length/time.Second), int64(at.Nanosecond())).In(at.Location())
		default:
			at = at.Add(time.Duration(n) * part.length).Round(100 * time.Nanosecond)
		}
		sum, err := sqltype.FromTime(at, e.typ)
		if err != nil {
			panic(fail(517, "Adding a value to a '%s' column caused an overflow.", k))
		}
		return sum
	}, c.coerce(args[1], intType), e)
}

// dateDiff counts the boundaries of a unit that lie between two moments.
func dateDiff(t *sqltype.Type) func(*compiler, []*expr) *expr {
	return func(c *compiler, args []*expr) *expr {
		part, from, to := datePartOf(args[0]), c.toTemporal(args[1], offsetType), c.toTemporal(args[2], offsetType)
		if part.months == 0 && part.length == 0 {
			panic(part.unsuitable(from.typ))
		}
		units := func(at time.Time) int64 {
			// Seconds count from the Sunday before year 1, where weeks begin.
			seconds := at.Unix() - time.Time{}.Unix() + 86400
			switch {
			case part.months > 0:
				return int64((12*at.Year() + int(at.Month()) - 1) / part.months)
			case part.length >= time.Second:
				return seconds / int64(part.length/time.Second)
			}
			return seconds*int64(time.Second/part.length) + int64(at.Nanosecond())/int64(part.length)
		}
		return strict(t, func(v []value) value {
			difference, err := sqltype.FromGo(units(sqltype.TimeOf(v[1], to.typ).UTC())-units(sqltype.TimeOf(v[0], from.typ).UTC()), t)
			if err != nil {
				panic(fail(535, "The datediff function resulted in an overflow."))
			}
			return difference
		}, from, to)
	}
}

func dateFromParts(c *compiler, args []*expr) *expr {
	t := sqltype.Of(sqltype.Date)
	return strict(t, func(v []value) value {
		month, day := time.Month(sqltype.Int64(v[1])), int(sqltype.Int64(v[2]))
		at := time.Date(int(sqltype.Int64(v[0])), month, day, 0, 0, 0, 0, time.UTC)
		if at.Month() != month || at.Day() != day {
			panic(fail(289, "Cannot construct data type date, some of the arguments have values which are not valid."))
		}
		return must(sqltype.FromTime(at, t))
	}, c.coerceAll(args, intType)...)
}

// withOffset gives a moment another offset, keeping its instant or else its wall clock.
func withOffset(keepInstant bool) func(*compiler, []*expr) *expr {
	return func(c *compiler, args []*expr) *expr {
		e, minutes := c.toTemporal(args[0], offsetType), args[1]
		if minutes.typ.Kind.IsString() {
			minutes = c.extract(datePartNamed("tzoffset"), minutes)
		}
		t := sqltype.Fractional(sqltype.DateTimeOffset, e.typ.Scale)
		return strict(t, func(v []value) value {
			at, offset := sqltype.TimeOf(v[0], e.typ), 60*int(sqltype.Int64(v[1]))
			if max(offset, -offset) > 14*3600 {
				panic(fail(9812, "The timezone provided to the function is invalid."))
			}
			if _, old := at.Zone(); !keepInstant {
				at = at.Add(time.Duration(old-offset) * time.Second)
			}
			return must(sqltype.FromTime(at.In(time.FixedZone("", offset)), t))
		}, e, c.coerce(minutes, intType))
	}
}
