package sqltype

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A tick is 100 ns. Days count from 0001-01-01.
const (
	ticksPerSecond = 10_000_000
	ticksPerMinute = 60 * ticksPerSecond
	ticksPerDay    = 24 * 60 * ticksPerMinute
	day1753        = 639_905
	day1900        = 693_595
	day1970        = 719_162
	lastDay        = 3_652_058
)

func clockSize(scale int) int { return [...]int{3, 3, 3, 4, 4, 5, 5, 5}[scale] }

func littleEndian(b []byte) (n int64) {
	for i := len(b) - 1; i >= 0; i-- {
		n = n<<8 | int64(b[i])
	}
	return n
}

func appendLittleEndian(v Value, n int64, size int) Value {
	return binary.LittleEndian.AppendUint64(v, uint64(n))[:len(v)+size]
}

// ticksOf returns a temporal value as ticks since year 1, in UTC for a
// datetimeoffset. A time falls on 1900-01-01.
func ticksOf(v Value, t *Type) int64 {
	switch t.Kind {
	case Date:
		return littleEndian(v) * ticksPerDay
	case SmallDateTime:
		return (day1900+littleEndian(v[:2]))*ticksPerDay + littleEndian(v[2:])*ticksPerMinute
	case DateTime:
		return (day1900+Int64(v[:4]))*ticksPerDay + (littleEndian(v[4:])*100_000+1)/3
	}
	size, day := clockSize(t.Scale), int64(day1900)
	if t.Kind != Time {
		day = littleEndian(v[size : size+3])
	}
	return day*ticksPerDay + littleEndian(v[:size])*smallPowers[7-t.Scale]
}

// TimeOf returns a temporal value. Only a datetimeoffset is not in UTC.
func TimeOf(v Value, t *Type) time.Time {
	ticks := ticksOf(v, t)
	at := time.Unix(ticks/ticksPerSecond-day1970*86400, ticks%ticksPerSecond*100).UTC()
	if t.Kind == DateTimeOffset {
		return at.In(time.FixedZone("", 60*int(Int64(v[len(v)-2:]))))
	}
	return at
}

// FromTime encodes at's wall clock, and for a datetimeoffset its offset,
// rounding to the type's precision.
func FromTime(at time.Time, to *Type) (Value, error) {
	_, offset := at.Zone()
	seconds := at.Unix() + int64(offset) + day1970*86400
	if to.Kind == DateTimeOffset {
		seconds -= int64(offset / 60 * 60)
	}
	if seconds < 0 || seconds/86400 > lastDay {
		return nil, outOfRange(to)
	}
	day, clock := seconds/86400, seconds%86400*ticksPerSecond+int64(at.Nanosecond()/100)
	v := make(Value, 0, 16)
	switch to.Kind {
	case Date:
		return appendLittleEndian(v, day, 3), nil
	case DateTime:
		const unitsPerDay = 300 * 86400
		units := (clock*3 + 50_000) / 100_000
		if day += units / unitsPerDay; day < day1753 || day > lastDay {
			return nil, outOfRange(to)
		}
		return appendLittleEndian(appendLittleEndian(v, day-day1900, 4), units%unitsPerDay, 4), nil
	case SmallDateTime:
		// 29.999 s is a whole 30 s as a datetime, and so rounds up.
		minutes := ((clock*3+50_000)/100_000 + 30*300) / (60 * 300)
		if day += minutes/1440 - day1900; day < 0 || day > 0xFFFF {
			return nil, outOfRange(to)
		}
		return appendLittleEndian(appendLittleEndian(v, day, 2), minutes%1440, 2), nil
	}
	unit := smallPowers[7-to.Scale]
	units := (clock + unit/2) / unit
	if units*unit == ticksPerDay {
		if to.Kind == Time || day == lastDay {
			units--
		} else {
			day, units = day+1, 0
		}
	}
	v = appendLittleEndian(v, units, clockSize(to.Scale))
	if to.Kind != Time {
		v = appendLittleEndian(v, day, 3)
	}
	if to.Kind == DateTimeOffset {
		v = appendLittleEndian(v, int64(offset/60), 2)
	}
	return v, nil
}

func outOfRange(to *Type) *Error {
	return Errorf(242, "The conversion to a %s data type resulted in an out-of-range value.", to.Kind)
}

// Epoch is the moment that the number 0 and the empty string convert to.
var Epoch = time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)

var temporalText = regexp.MustCompile(`^(?i)` +
	`(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)|(\d\d?)[-/.](\d\d?)[-/.](\d{4}))?` +
	`(?:(?:^|T| +)(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,9}))?)? *([AP]M)?)?` +
	` *(Z|[-+]\d\d?:\d\d)?$`)

// parseTemporal reads the ISO forms, and y/m/d and m/d/y as us_english does.
func parseTemporal(s string, to *Type) (Value, error) {
	if len(s) == len(time.DateOnly) {
		if at, err := time.Parse(time.DateOnly, s); err == nil {
			return FromTime(at, to)
		}
	}
	malformed := Errorf(241, "Conversion failed when converting date and/or time from character string.")
	m := temporalText.FindStringSubmatch(strings.TrimSpace(s))
	if m == nil {
		return nil, malformed
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits)
		return n
	}
	year, month, day := 1900, 1, 1
	if y := m[1] + m[4] + m[9]; y != "" {
		year, month, day = number(y), number(m[2]+m[5]+m[7]), number(m[3]+m[6]+m[8])
	}
	hour, minute, second, fraction, zone := number(m[10]), number(m[11]), number(m[12]), m[13], m[15]
	switch strings.ToUpper(m[14]) {
	case "AM":
		hour %= 12
	case "PM":
		hour = hour%12 + 12
	}
	offset := 0
	if hours, minutes, ok := strings.Cut(zone, ":"); ok {
		if offset = number(hours[1:])*60 + number(minutes); hours[0] == '-' {
			offset = -offset
		}
	}
	legacy := to.Kind == DateTime || to.Kind == SmallDateTime
	if hour > 23 || minute > 59 || second > 59 || max(offset, -offset) > 14*60 || legacy && (len(fraction) > 3 || len(zone) > 1) {
		return nil, malformed
	}
	at := time.Date(year, time.Month(month), day, hour, minute, second, number((fraction + "000000000")[:9]), time.FixedZone("", 60*offset))
	if year == 0 || at.Day() != day || int(at.Month()) != month {
		if legacy {
			return nil, outOfRange(to)
		}
		return nil, malformed
	}
	return FromTime(at.Add(50*time.Nanosecond), to)
}

// temporalStyles gives CONVERT's layouts. A clock ending in a point takes the type's fraction.
var temporalStyles = map[int]struct{ date, separator, clock string }{
	20: {"2006-01-02", " ", "15:04:05"}, 120: {"2006-01-02", " ", "15:04:05"},
	21: {"2006-01-02", " ", "15:04:05."}, 25: {"2006-01-02", " ", "15:04:05."}, 121: {"2006-01-02", " ", "15:04:05."},
	126: {"2006-01-02", "T", "15:04:05."}, 127: {"2006-01-02", "T", "15:04:05."},
	23: {date: "2006-01-02"}, 101: {date: "01/02/2006"}, 102: {date: "2006.01.02"}, 103: {date: "02/01/2006"},
	111: {date: "2006/01/02"}, 112: {date: "20060102"}, 8: {clock: "15:04:05"}, 108: {clock: "15:04:05"},
}

func formatTemporal(v Value, t *Type, style int) (string, error) {
	at, legacy := TimeOf(v, t), t.Kind == DateTime || t.Kind == SmallDateTime
	if legacy && (style == 0 || style == 100) {
		return fmt.Sprintf("%s %7s", at.Format("Jan _2 2006"), at.Format("3:04PM")), nil
	}
	if style == 0 {
		style = 121
	}
	layout, ok := temporalStyles[style]
	if !ok {
		return "", Unsupported("style %d of %s", style, t.Kind)
	}
	digits := t.Scale
	if legacy {
		at, digits = at.Round(time.Millisecond), 3
	}
	if style == 127 {
		at = at.UTC()
	}
	var parts []string
	if layout.date != "" && t.Kind != Time {
		parts = append(parts, at.Format(layout.date))
	}
	if layout.clock != "" && t.Kind != Date {
		clock, fractional := strings.CutSuffix(layout.clock, ".")
		if fractional && digits > 0 && (layout.separator != "T" || at.Nanosecond() != 0) {
			clock += "." + strings.Repeat("0", digits)
		}
		if t.Kind == DateTimeOffset {
			switch style {
			case 126:
				clock += "-07:00"
			case 127:
				clock += "Z07:00"
			default:
				clock += " -07:00"
			}
		}
		parts = append(parts, at.Format(clock))
	}
	return strings.Join(parts, layout.separator), nil
}
