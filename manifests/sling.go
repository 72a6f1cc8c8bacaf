package manifests

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// sling translates a replication file.
type sling struct {
	*decoder
	spec           draft
	source, target value
	// schema is the target's own, for objects that name none.
	schema string
	// envFiles holds the documents of each env.yaml, the one that counts most first.
	envFiles []*yaml.Node
	// settings holds the SLING_ variables, by name.
	settings map[string]value
}

func (d *decoder) sling(root *yaml.Node) *yaml.Node {
	top := value{"the replication", root}
	manifest, spec := d.newManifest(top, "")
	s := &sling{decoder: d, spec: spec, schema: "default", settings: map[string]value{}}
	s.readEnvironment(top)
	s.substitute(top)
	s.checkSettings()
	var defaults, streams value
	d.require(top, d.mapping(top, d.ignore(d.refuse(fields{
		"source": func(v value) { s.source = v }, "target": func(v value) { s.target = v },
		"defaults": func(v value) { defaults = v }, "streams": func(v value) { streams = v },
		"env": func(value) {},
	}, "run them around sqlberg instead", "hooks"), forPeople, "description")), "source", "target", "streams")
	if s.source.Node == nil || s.target.Node == nil || streams.Node == nil {
		return manifest.Node
	}
	source := spec.child("source", s.source)
	if d.needsSource() {
		s.sourceConnection(source)
	}
	source.set("manage_cdc", top, "true")
	if d.Warehouse == "" {
		s.targetConnection(spec.child("sink", s.target))
	}
	manifest.set("name", top, s.schema)

	entries := d.entries(streams, 0)
	if defaults.Node != nil {
		defaults = s.share(defaults, entries, "select", s.selection)
		defaults = s.share(defaults, entries, "columns", s.casts)
		defaults = s.share(defaults, entries, "transforms", s.transforms)
	}
	for _, entry := range byPrecedence(entries) {
		s.stream(value{"streams", entry[0]}, s.overlay(defaults, value{"stream " + entry[0].Value, entry[1]}, ""))
	}
	return manifest.Node
}

// byPrecedence orders streams for a native manifest, in which the later of two wildcards wins. In Sling the
// earlier does; but one that would then apply to no table, as dbo.a* after dbo.*, was meant to count.
func byPrecedence(streams [][2]*yaml.Node) (ordered [][2]*yaml.Node) {
	for _, stream := range streams {
		place := len(ordered)
		if own, err := ParsePattern(stream[0].Value); err == nil && own.Wildcard {
			for place > 0 && !covers(ordered[place-1][0].Value, own) {
				place--
			}
		}
		ordered = slices.Insert(ordered, place, stream)
	}
	return ordered
}

// covers reports whether a stream's name fits every table that a wildcard does.
func covers(name string, narrow Pattern) bool {
	wide, err := ParsePattern(name)
	return err == nil && wide.Wildcard && strings.EqualFold(wide.Database, narrow.Database) && wide.Matches(narrow.schema.literal, narrow.table.literal)
}

// share moves a key that no stream replaces to the native defaults, since only there may it name a column that some tables lack.
func (s *sling) share(defaults value, streams [][2]*yaml.Node, key string, read func(value, draft)) value {
	given := value{key, s.valueOf(defaults, key)}
	if given.Node == defaults.Node || slices.ContainsFunc(streams, func(e [2]*yaml.Node) bool { return s.valueOf(value{"a stream", e[1]}, key) != e[1] }) {
		return defaults
	}
	read(given, s.spec.child("defaults", defaults))
	return s.overlay(defaults, value{}, key)
}

// overlay returns a stream's keys over the defaults', without one. The blocks of options merge; any other key replaces, even if it is empty.
func (s *sling) overlay(defaults, own value, without string) value {
	at := cmp.Or(own, defaults)
	merged := s.newDraft(at)
	for _, layer := range []value{defaults, own} {
		if layer.Node == nil {
			continue
		}
		for _, entry := range s.entries(layer, 0) {
			key := strings.ToLower(entry[0].Value)
			if below := merged.get(key); below != nil && strings.HasSuffix(key, "_options") {
				entry[1] = s.overlay(value{key, below}, value{key, entry[1]}, "").Node
			}
			if merged.remove(key); key != without {
				merged.Content = append(merged.Content, s.nodeAt(entry[0], yaml.ScalarNode, "!!str", key), entry[1])
			}
		}
	}
	return value{at.key, merged.Node}
}

func (s *sling) stream(name, v value) {
	pattern := s.scalar(name)
	if strings.TrimSpace(pattern) == "*" {
		s.fault(name.Node, "a stream is only *", "name its schema, as in dbo.*")
	}
	if disabled := s.valueOf(v, "disabled"); disabled != v.Node && s.visit(disabled) != nil && s.flag(value{"disabled", disabled}) {
		s.spec.add("tables", name, "!"+pattern)
		return
	}
	table, mode := s.spec.addTable(name, pattern), "full-refresh"
	if given := s.valueOf(v, "mode"); given != v.Node && s.visit(given) != nil {
		mode = strings.ReplaceAll(s.choice(value{"mode", given}, "change-capture", "change_capture", "full-refresh", "truncate", "incremental"), "_", "-")
	}
	follows := mode == "change-capture"
	known := fields{
		"mode": func(value) {}, "disabled": func(value) {},
		"object":      func(v value) { s.object(v, table) },
		"primary_key": func(v value) { s.vouchFor(v, table) },
		"select":      func(v value) { s.selection(v, table) },
		"where":       table.takes("where"),
		"columns":     func(v value) { s.casts(v, table) },
		"transforms":  func(v value) { s.transforms(v, table) },
		"source_options": func(v value) {
			s.mapping(v, s.refuse(s.ignore(fields{}, forTuning, "chunk_size", "chunk_count", "chunk_expr"), "use where to choose rows", "limit", "offset", "range"))
		},
		"target_options": func(v value) { s.targetOptions(v, table) },
		"change_capture_options": func(v value) {
			if follows {
				s.captureOptions(v, table)
			} else {
				s.noteUnused(v, "the stream's mode is not change-capture")
			}
		},
	}
	s.ignore(known, "sqlberg finds the changed rows by itself", "update_key")
	s.ignore(known, forPlatform, "schedule", "tags", "id", "description")
	s.ignore(known, "it is for files", "single", "files")
	s.refuse(known, "run them around sqlberg instead", "hooks")
	given := s.mapping(v, s.refuse(known, "sqlberg mirrors tables; use select and where", "sql"))
	s.require(v, given, "object")
	if mode == "incremental" && !given["primary_key"] {
		s.fault(v.Node, v.key+" has mode: incremental and no primary_key", "add one, or use mode: change-capture")
	}
	if follows {
		table.addExtras(v, "_sling_synced_at", "synced_at", "_sling_synced_op", "op", "_sling_cdc_seq", "change_seq")
	} else {
		table.set("capture", v, "none")
	}
	if s.isOn("SLING_SYNCED_AT_COLUMN") && !follows {
		table.addExtras(v, "_sling_synced_at", "synced_at", "_sling_synced_op", "{S: I, I: I, U: U, D: D}")
	}
	if s.isOn("SLING_LOADED_AT_COLUMN") {
		table.addExtras(v, "_sling_loaded_at", "synced_at")
	}
}

// streamNames puts native placeholders in place of Sling's variables.
func (s *sling) streamNames(v value, text string) string {
	known := map[string]string{
		"stream_schema": "{schema}", "stream_table": "{table}", "stream_name": "{schema}_{table}", "stream_full_name": "{schema}.{table}",
		"source_name": s.scalar(s.source), "target_name": s.scalar(s.target), "target_schema": s.schema, "source_type": "sqlserver", "target_type": "iceberg",
	}
	return replaceBraces(text, func(name string) string {
		replacement, ok := known[strings.TrimSuffix(strings.TrimSuffix(name, "_lower"), "_upper")]
		if !ok {
			s.fault(v.Node, fmt.Sprintf("%s holds {%s}", v.key, name), "define it under env; a name with a date or time in it would start a new table at every run")
		}
		return replacement
	})
}

var qualifiedObject = regexp.MustCompile(`^(?:` + namePart + `\.)?` + namePart + `$`)

func (s *sling) object(v value, table draft) {
	parts := qualifiedObject.FindStringSubmatch(s.streamNames(v, s.scalar(v)))
	if parts == nil {
		s.fault(v.Node, fmt.Sprintf("object is %q", s.scalar(v)), "write it as SCHEMA.TABLE")
		return
	}
	if parts[1] != "" {
		table.set("namespace", v, unquote(parts[1]))
	}
	table.set("target", v, unquote(parts[2]))
}

var renamed = regexp.MustCompile(`(?i)^(.+?)\s+as\s+(.+)$`)

func (s *sling) selection(v value, table draft) {
	items := s.commaList(v)
	all := slices.ContainsFunc(items, func(item value) bool { return item.Value == "*" })
	for _, item := range items {
		name, excluded := strings.CutPrefix(item.Value, "-")
		newName := ""
		if m := renamed.FindStringSubmatch(name); m != nil {
			name, newName = m[1], m[2]
		}
		if name = strings.TrimSpace(name); strings.ContainsAny(name, "(@") && bracketed(name) == name || name == "" {
			s.fault(item.Node, fmt.Sprintf("select holds %q", item.Value), "name only columns")
			continue
		}
		switch name = bracketed(name); {
		case excluded:
			table.add("exclude", item, name)
		case !all:
			table.add("include", item, name)
		}
		if newName != "" {
			table.child("columns", item).child(name, item).set("rename", item, bracketed(newName))
		}
	}
}

var slingTypes = map[string]string{
	"string": "string", "text": "string", "json": "string", "uuid": "string", "time": "string", "binary": "binary", "bool": "boolean",
	"smallint": "int", "integer": "int", "bigint": "long", "float": "double", "decimal": "decimal(38,9)",
	"date": "date", "datetime": "timestamp", "timestamp": "timestamp", "timestampz": "timestamptz",
}

var sizedText = regexp.MustCompile(`^(string|text)\(\d+\)$`)

func (s *sling) casts(v value, table draft) {
	for _, entry := range s.entries(v, 0) {
		cast := value{"columns", entry[1]}
		name := sizedText.ReplaceAllString(strings.ToLower(strings.TrimSpace(s.scalar(cast))), "string")
		table.child("columns", cast).child(entry[0].Value, cast).set("type", cast, cmp.Or(slingTypes[name], name))
	}
}

func (s *sling) transforms(v value, table draft) {
	const wayOut = "sqlberg has only COLUMN: [hash_sha256]"
	if followAlias(v.Node).Kind != yaml.MappingNode {
		if len(s.list(v)) > 0 {
			s.unsupported(v, wayOut)
		}
		return
	}
	for _, entry := range s.entries(v, 0) {
		for _, transform := range s.list(value{"transforms", entry[1]}) {
			if name := s.scalar(transform); name != "hash_sha256" || strings.ContainsAny(entry[0].Value, "*?") {
				s.fault(transform.Node, fmt.Sprintf("the transform %s of %s is not supported", name, entry[0].Value), wayOut)
			}
			table.child("columns", transform).child(entry[0].Value, transform).set("mask", transform, "sha256")
		}
	}
}

func (s *sling) targetOptions(v value, table draft) {
	known := fields{
		"add_new_columns": func(v value) {
			if !s.flag(v) {
				s.unsupported(value{"add_new_columns: false", v.Node}, "list the columns under select")
			}
		},
		"column_casing": func(v value) {
			if s.choice(v, "normalize", "target", "lower", "snake") == "snake" {
				table.set("naming", v, "snake")
			}
		},
		"table_keys": func(v value) {
			s.mapping(v, s.ignore(fields{
				"primary":   func(v value) { s.vouchFor(v, table) },
				"partition": func(v value) { table.put("partition_by", s.copyOf(v.Node)) },
			}, "files are sorted by the table's key, and Iceberg has no indexes", "cluster", "sort", "index", "unique", "distribution", "hash"))
		},
	}
	s.ignore(known, "sqlberg widens a column whenever the source does", "adjust_column_type")
	s.ignore(known, forTuning, "use_bulk", "batch_limit", "batch_max_duration", "concurrency", "compression", "file_max_rows", "file_max_bytes",
		"direct_insert", "table_tmp", "isolation_level", "merge_strategy")
	known["delete_missing"] = func(v value) {
		if s.choice(v, "hard", "soft") == "soft" {
			table.set("soft_delete", v, "true")
		}
	}
	s.mapping(v, s.refuse(known, "remove it", "pre_sql", "post_sql", "table_ddl", "ignore_existing", "max_decimals", "column_typing"))
}

func (s *sling) captureOptions(v value, table draft) {
	known := fields{
		"snapshot_start": func(v value) {
			if s.choice(v, "now", "beginning") == "beginning" && table.get("replay_from") == nil {
				table.set("replay_from", v, "1970-01-01T00:00:00Z")
			}
		},
		"change_feed": func(v value) { table.set("capture_instance", v, s.streamNames(v, s.scalar(v))) },
		"slot_level": func(v value) {
			s.choice(v, "stream", "shared")
			s.noteUnused(v, "each table keeps its own position")
		},
	}
	for _, key := range []string{"run_max_events", "run_max_duration", "snapshot_chunk_size", "snapshot_run_duration", "soft_delete", "replay_from", "retry_attempts", "retry_delay"} {
		known[key] = func(v value) {
			if text := s.scalar(v); text != "" && (text != "0" || key == "retry_attempts") { // Sling takes those for no limit.
				table.set(key, v, text)
			}
		}
	}
	s.mapping(v, known)
}
