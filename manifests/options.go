package manifests

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (d *decoder) defaults(v value) (o Options) {
	// With no mode of their own, the defaults may hold a flag for the tables of each.
	if given := d.mapping(v, d.optionFields(&o)); given["mode"] {
		d.fitFlagsToMode(v, &o, given)
	}
	return o
}

func (d *decoder) table(v value, defaults Options) Table {
	t := Table{Options: defaults}
	readName := func(v value) {
		text := d.name(v)
		var err error
		if t.Pattern, err = ParsePattern(text); err != nil && text != "" {
			d.fault(v.Node, err.Error(), patternForm)
		}
	}
	var given map[string]bool
	if v.key = "a table"; v.Kind == yaml.MappingNode {
		known := d.optionFields(&t.Options)
		known["name"] = readName
		given = d.mapping(v, known)
		d.require(v, given, "name")
	} else {
		readName(v)
	}
	d.fitFlagsToMode(v, &t.Options, given)
	d.requireMaskKey(v, t)
	return t
}

// fitFlagsToMode switches off the flag that the mode has no use for. That is a fault unless it was inherited.
func (d *decoder) fitFlagsToMode(v value, o *Options, given map[string]bool) {
	key, flag, modes := "soft_delete", &o.SoftDelete, "merge"
	if o.Mode == ModeMerge {
		key, flag, modes = "split_updates", &o.SplitUpdates, "append or changelog"
	}
	if *flag && given[key] {
		d.fault(d.valueOf(v, key), fmt.Sprintf("%s has no meaning with mode: %s", key, o.Mode), "remove it, or use mode: "+modes)
	}
	*flag = false
}

func (d *decoder) optionFields(o *Options) fields {
	return fields{
		"mode": func(v value) {
			o.Mode = map[string]Mode{"append": ModeAppend, "changelog": ModeChangelog}[d.choice(v, "merge", "append", "changelog")]
		},
		"soft_delete":           func(v value) { o.SoftDelete = d.flag(v) },
		"split_updates":         func(v value) { o.SplitUpdates = d.flag(v) },
		"track_history":         func(v value) { o.TrackHistory = d.flag(v) },
		"snapshot":              func(v value) { o.Snapshot = Snapshot(d.choice(v, "initial", "always", "never", "only")) },
		"on_gap":                func(v value) { o.StopOnGap = d.choice(v, "reload", "stop") == "stop" },
		"replay_from":           func(v value) { o.ReplayFrom = d.instant(v) },
		"run_max_events":        func(v value) { o.MaxEvents = d.count(v) },
		"run_max_duration":      func(v value) { o.MaxDuration = d.duration(v) },
		"snapshot_run_duration": func(v value) { o.SnapshotDuration = d.duration(v) },
		"snapshot_chunk_size":   func(v value) { o.ChunkRows = d.count(v) },
		"key":                   func(v value) { o.Key = d.columnNames(v) },
		"key_is_unique":         func(v value) { o.KeyIsUnique = d.flag(v) },
		"include":               func(v value) { o.Include = d.columnNames(v) },
		"exclude": func(v value) {
			// A table's list adds to the defaults', or it would let their columns in unnoticed. Only an empty one cancels them.
			if own := d.columnNames(v); len(own) > 0 {
				o.Exclude = slices.Concat(o.Exclude, own)
			} else {
				o.Exclude = nil
			}
		},
		"where":            func(v value) { o.Where = d.predicate(v) },
		"columns":          func(v value) { o.Columns = d.columns(v, o.Columns) },
		"mask_key":         func(v value) { o.MaskKey = d.maskKey(v) },
		"partition_by":     func(v value) { o.PartitionBy = d.partitions(v) },
		"maintenance":      func(v value) { d.maintenance(v, &o.Maintenance) },
		"target":           func(v value) { o.Target = d.template(v) },
		"namespace":        func(v value) { o.Namespace = d.template(v) },
		"naming":           func(v value) { o.SnakeCase = d.choice(v, "lower", "snake") == "snake" },
		"types":            func(v value) { o.Types = d.types(v, o.Types) },
		"extra_columns":    func(v value) { o.Extra = d.extraColumns(v, o.Extra) },
		"capture":          func(v value) { o.NoCapture = d.choice(v, "source", "none") == "none" },
		"capture_instance": func(v value) { o.CaptureInstance = d.template(v) },
		"captured_only":    func(v value) { o.CapturedOnly = d.flag(v) },
		"retry_delay":      func(v value) { o.RetryDelay = d.duration(v) },
		"retry_attempts": func(v value) {
			if o.Attempts = 1; d.text(v) != "0" {
				o.Attempts += int(d.count(v))
			}
		},
	}
}

func (d *decoder) template(v value) string {
	text := d.text(v)
	for _, name := range placeholder.FindAllString(text, -1) {
		if !slices.Contains([]string{"{database}", "{schema}", "{table}"}, name) {
			d.fault(v.Node, fmt.Sprintf("%s holds the unknown placeholder %s", v.key, name), "use {database}, {schema} or {table}")
		}
	}
	return text
}

// predicate lets "" cancel the defaults' filter, but not a variable that happens to be empty.
func (d *decoder) predicate(v value) string {
	if strings.TrimSpace(d.scalar(v)) == "" {
		return ""
	}
	return d.name(v)
}
