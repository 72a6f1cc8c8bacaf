package manifests

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// What capture: tlog changes of the pipeline's defaults.
const logPollInterval, logVerifyInterval = 200 * time.Millisecond, 6 * time.Hour

// logFields are the source's keys that only capture: tlog uses.
func (d *decoder) logFields(s *Source) fields {
	return fields{
		"log_batch_size":    func(v value) { s.LogBatchSize = d.count(v) },
		"max_xact_age":      func(v value) { s.MaxXactAge = d.duration(v) },
		"max_xact_memory":   func(v value) { s.MaxXactMemory = d.size(v) },
		"lob_fetch_timeout": func(v value) { s.LOBFetchTimeout = d.duration(v) },
	}
}

// verifyInterval takes a flag for never, or for the log's default.
func (d *decoder) verifyInterval(v value) time.Duration {
	if text := d.text(v); text != "" && !strings.ContainsAny(text, "0123456789") {
		if d.flag(v) {
			return logVerifyInterval
		}
		return 0
	}
	return d.duration(v)
}

func (p *Pipeline) takeLogDefaults(given map[string]bool) {
	if p.PollInterval = cmp.Or(p.PollInterval, logPollInterval); !given["verify_interval"] {
		p.VerifyInterval = logVerifyInterval
	}
}

// refuseWithLog faults what the log cannot give a table. It has a row's key, and nothing of what the row held.
func (d *decoder) refuseWithLog(entry value, t Table) {
	if t.NoCapture || t.Snapshot == SnapshotOnly || t.Pattern.Exclude {
		return
	}
	for _, option := range []struct {
		given        bool
		name, reason string
	}{
		{t.Mode == ModeChangelog, "mode: changelog", "the row before each update"},
		{t.SplitUpdates, "split_updates", "the row before each update"},
		{t.TrackHistory, "track_history", "every version of a row"},
		{!t.ReplayFrom.IsZero(), "replay_from", "the rows as they were"},
		{t.CaptureInstance != "", "capture_instance", "CDC"},
	} {
		if option.given {
			d.fault(entry.Node, fmt.Sprintf("%s needs %s, which capture: tlog does not have", option.name, option.reason), "remove that option, or use capture: cdc")
		}
	}
}
