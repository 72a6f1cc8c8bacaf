package manifests

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// nilus translates one DataOS Nilus pipeline.
type nilus struct {
	*decoder
	manifest, spec, defaults draft
	server                   *server
	// literals holds the variables that the manifest itself gives a plain value.
	literals map[string]string
	// unread holds those of them that nothing has asked for yet.
	unread                 []value
	follows, isIncremental bool
	// These are read once all options are known.
	strategy, shape, table, destination, region, endpoint value
}

// dataOS translates a resource of type nilus, or an older service or workflow, which may hold several pipelines.
func (d *decoder) dataOS(root *yaml.Node, kind string) (manifests []*yaml.Node) {
	rewriteScalars(root, referToDataOSVariables)
	top := value{"the manifest", root}
	var schedule value
	translate := func(v value) {
		n := d.newNilus(v)
		if n.read(v); schedule.Node != nil {
			n.schedule(schedule)
		}
		manifests = append(manifests, n.manifest.Node)
	}
	known, body := d.envelope(), "spec"
	if known[body] = translate; kind != "nilus" {
		delete(known, body)
		body, known[kind] = kind, translate
	}
	if kind == "workflow" {
		known[kind] = func(v value) {
			var jobs []value
			d.require(v, d.mapping(v, d.ignore(fields{
				"schedule": func(v value) { schedule = v }, "dag": func(v value) { jobs = d.list(v) },
			}, forPeople, "title")), "dag")
			for _, job := range jobs {
				job.key = "a job"
				known := d.ignore(fields{"spec": translate}, forPeople, "name", "title", "description", "tags")
				d.require(job, d.mapping(job, d.ignore(known, "the jobs run in the order in which they are listed", "dependencies")), "spec")
			}
		}
	}
	d.require(top, d.mapping(top, known), body)
	return manifests
}

var dataOSVariable = regexp.MustCompile(`\$\{(\w+)\}`)

func referToDataOSVariables(text string) string {
	return dataOSVariable.ReplaceAllString(text, "$${env:$1}")
}

// envelope returns the keys that every DataOS resource has.
func (d *decoder) envelope() fields {
	known := fields{"name": func(value) {}, "type": func(value) {}, "version": func(value) {}}
	return d.ignore(d.ignore(known, forPeople, "tags", "description"), forPlatform, "workspace", "layer", "owner")
}

func (d *decoder) newNilus(at value) *nilus {
	n := &nilus{decoder: d, literals: map[string]string{}}
	n.manifest, n.spec = d.newManifest(at, "")
	n.server = &server{source: n.spec.child("source", at)}
	n.defaults = n.spec.child("defaults", at)
	n.defaults.set("naming", at, "snake")
	return n
}

func (n *nilus) read(v value) {
	var source, sink value
	ends := fields{"source": func(v value) { source = v }, "sink": func(v value) { sink = v }}
	known := fields{
		"source": ends["source"], "sink": ends["sink"],
		"stackspec": func(v value) { n.mapping(v, n.ignore(ends, forPlatform, "repo")) },
		"type":      func(v value) { n.follows = n.choice(v, "cdc", "batch") == "cdc" },
		"stack": func(v value) {
			if !strings.HasPrefix(strings.ToLower(n.text(v)), "nilus") {
				n.fault(v.Node, "the stack is not Nilus", "give sqlberg only the jobs with stack: nilus")
			}
		},
		"schedule": n.schedule, "use": n.use, "dataossecrets": n.exposeSecrets,
		"envs": func(v value) {
			for _, item := range n.list(v) {
				for _, entry := range n.entries(item, 0) {
					n.define(value{entry[0].Value, entry[1]})
				}
			}
		},
	}
	n.mapping(v, n.ignore(known, forPlatform, "compute", "loglevel", "runasuser", "runasapikey", "resources", "repo", "serviceport", "replicas",
		"title", "tags", "persistentvolume", "ingress", "autoscaling"))
	if n.require(v, map[string]bool{"source": source.Node != nil, "sink": sink.Node != nil}, "source", "sink"); source.Node == nil || sink.Node == nil {
		return
	}
	var (
		sourceAddress, sinkAddress value
		properties                 []value
	)
	n.mapping(source, fields{
		"address": func(v value) { sourceAddress = v },
		"options": func(v value) { properties = append(properties, n.sourceOptions(v)...) },
		"cdc": func(v value) {
			for _, entry := range n.entries(v, 0) {
				properties = append(properties, value{entry[0].Value, entry[1]})
			}
		},
	})
	n.require(sink, n.mapping(sink, fields{"address": func(v value) { sinkAddress = v }, "options": n.sinkOptions}), "address", "options")
	if sourceAddress.Node != nil && n.needsSource() {
		n.connect(sourceAddress)
	}
	if n.follows = n.follows || sourceAddress.Node != nil && strings.HasPrefix(n.scalar(sourceAddress), debeziumScheme); n.follows {
		n.debezium(source, properties)
	} else {
		n.batch(source, properties)
	}
	if n.needsSource() {
		n.server.finish(source)
	}
	if sinkAddress.Node != nil && n.Warehouse == "" {
		n.lakehouse(sinkAddress)
	}
	n.chooseMode(sink)
	n.reportUnread()
}

// sourceOptions returns the Debezium properties, which the older form has among them.
func (n *nilus) sourceOptions(v value) (properties []value) {
	own := n.newDraft(v)
	for _, entry := range n.entries(v, 0) {
		if strings.Contains(entry[0].Value, ".") || strings.EqualFold(entry[0].Value, "transforms") {
			properties = append(properties, value{entry[0].Value, entry[1]})
		} else {
			own.Content = append(own.Content, entry[:]...)
		}
	}
	known := n.sharedOptions()
	known["engine"] = func(v value) { n.follows = n.choice(v, "debezium") != "" }
	known["strategy"] = func(v value) { n.shape = v }
	known["source_table"] = func(v value) { n.table = v }
	known["type_hints"] = n.typeHints
	known["sql_exclude_columns"] = func(v value) {
		for _, column := range n.commaList(v) {
			n.defaults.add("exclude", column, column.Value)
		}
	}
	n.ignore(known, "no SQL Server column is nested", "max_table_nesting")
	n.ignore(known, forTuning, "page_size", "extract_parallelism", "sql_reflection_level", "sql_backend")
	n.mapping(value{v.key, own.Node}, n.refuse(known, "convert the file, and use where to choose rows", "interval_start", "interval_end", "sql_limit", "yield_limit"))
	return properties
}

// sharedOptions are those that may stand under the source or the sink.
func (n *nilus) sharedOptions() fields {
	return fields{
		"primary_key": func(v value) { n.vouchFor(v, n.defaults) },
		"mask":        n.masks,
		"incremental_key": func(v value) {
			n.noteUnused(v, "sqlberg finds the changed rows by itself")
			n.isIncremental = true
		},
	}
}

func (n *nilus) sinkOptions(v value) {
	known := n.sharedOptions()
	known["dest_table"] = func(v value) { n.destination = v }
	known["incremental_strategy"] = func(v value) { n.strategy = v }
	known["aws_region"] = func(v value) { n.region = v }
	known["aws_endpoint"] = func(v value) { n.endpoint = v }
	known["partition_by"] = n.partitionBy
	known["full_refresh"] = func(v value) {
		if n.flag(v) {
			n.defaults.set("snapshot", v, "always")
		}
	}
	n.ignore(known, "files are sorted by the table's key", "cluster_by")
	n.ignore(known, forTuning, "loader_file_size", "staging_bucket", "iceberg_metadata_compression")
	n.require(v, n.mapping(v, known), "dest_table")
	if n.destination.Node != nil {
		namespace, _, _ := strings.Cut(n.scalar(n.destination), ".")
		n.manifest.set("name", n.destination, namespace)
	}
}

func (n *nilus) batch(source value, properties []value) {
	for _, property := range properties {
		n.fault(property.Node, quoteKey(property.key)+" is for CDC, and this is a batch", "remove it, or use type: cdc (in the older form, engine: debezium)")
	}
	n.server.source.set("capture", source, "none")
	if n.table.Node == nil || strings.HasPrefix(strings.ToLower(n.scalar(n.table)), "query:") {
		n.fault(cmp.Or(n.table, source).Node, "a batch needs a table in source_table", "name one as SCHEMA.TABLE; sqlberg runs no queries")
		return
	}
	entry := n.spec.addTable(n.table, n.scalar(n.table))
	if entry.set("target", n.table, "{table}"); n.destination.Node != nil && strings.Contains(n.scalar(n.destination), ".") {
		_, table, _ := strings.Cut(n.scalar(n.destination), ".")
		entry.set("target", n.destination, table)
	}
}

func (n *nilus) chooseMode(sink value) {
	strategy, shape := "replace", "flatten"
	if n.follows {
		strategy = "append"
	}
	if n.strategy.Node != nil && n.follows {
		strategy = n.choice(n.strategy, "append", "merge")
	} else if n.strategy.Node != nil {
		strategy = n.choice(n.strategy, "append", "merge", "replace")
	}
	if n.shape.Node != nil {
		shape = n.choice(n.shape, "flatten", "changelog")
	}
	at := cmp.Or(n.strategy, sink)
	switch {
	case shape == "changelog" && strategy != "append":
		n.fault(at.Node, "a changelog keeps every change, and cannot be merged", "use incremental_strategy: append, or strategy: flatten")
	case shape == "changelog":
		n.defaults.set("mode", at, "changelog")
	case strategy == "append" && !n.follows && n.isIncremental:
		n.fault(at.Node, "a batch cannot append by an incremental_key", "use incremental_strategy: merge, or type: cdc")
	case strategy == "append":
		n.defaults.set("mode", at, "append")
	}
	if n.follows {
		n.defaults.addExtras(at, "_op", "{S: r, I: c, U: u, D: d}", "deleted", `{S: "false", I: "false", U: "false", D: "true"}`,
			"_source_ts_ms", "source_time_ms", "_db", `{text: "{database}"}`, "_table", `{text: "{table}"}`)
	}
	n.defaults.addExtras(at, "_nilus_load_id", "load_id", "_nilus_id", "row_id")
}

var nilusTypes = map[string]string{
	"text": "string", "json": "string", "time": "string", "bool": "boolean", "timestamp": "timestamptz", "decimal": "decimal(38,9)",
}

// perColumn reads a mapping from columns to values, or a list of COLUMN:VALUE.
func (n *nilus) perColumn(v value, use func(column draft, v value, text string)) {
	columns := n.defaults.child("columns", v)
	if spellNulls(v.Node); followAlias(v.Node).Kind == yaml.MappingNode {
		for _, entry := range n.entries(v, 0) {
			item := value{v.key, entry[1]}
			use(columns.child(entry[0].Value, item), item, n.scalar(item))
		}
		return
	}
	for _, item := range n.commaList(v) {
		name, text, _ := strings.Cut(item.Value, ":")
		use(columns.child(strings.TrimSpace(name), item), item, strings.TrimSpace(text))
	}
}

func (n *nilus) typeHints(v value) {
	n.perColumn(v, func(column draft, v value, hint string) {
		column.set("type", v, cmp.Or(nilusTypes[strings.ToLower(hint)], hint))
	})
}

func (n *nilus) masks(v value) {
	n.perColumn(v, func(column draft, v value, text string) {
		algorithm, key, _ := strings.Cut(text, ":")
		if key != "" && slices.Contains([]string{"hash", "sha256", "redact"}, strings.ToLower(algorithm)) {
			n.fault(v.Node, fmt.Sprintf("the mask %s takes no parameter", algorithm), "remove it, or use hmac:KEY for a keyed hash")
		}
		switch other := n.defaults.get("mask_key"); strings.ToLower(algorithm) {
		case "hash", "sha256":
			column.set("mask", v, "sha256")
		case "redact":
			column.set("mask", v, "redact")
		case "hmac":
			if key = n.withVariables(key, false); other != nil && other.Value != key {
				n.fault(v.Node, "the hmac masks have different keys", "use one key")
			}
			column.set("mask", v, "hash")
			if n.defaults.set("mask_key", v, key); len(key) < minMaskKeyBytes && !variable.MatchString(key) {
				n.fault(v.Node, "the key of the hmac mask is too short", fmt.Sprintf("give it at least %d bytes, as in hmac:{MASK_KEY}", minMaskKeyBytes))
				n.excused[n.defaults.get("mask_key")] = true
			}
		default:
			n.fault(v.Node, fmt.Sprintf("the mask %s is not implemented", quoteKey(algorithm)), "use hash, sha256, hmac:KEY or redact, or leave the column out")
		}
	})
}

func (n *nilus) partitionBy(v value) {
	type term struct {
		value
		text  string
		index int
	}
	var terms []term
	for _, item := range n.list(v) {
		if item.Kind != yaml.MappingNode {
			for _, column := range n.commaList(item) {
				terms = append(terms, term{value: column, text: QuoteName(column.Value)})
			}
			continue
		}
		t, column, transform, width := term{value: item}, "", "identity", ""
		given := n.mapping(item, n.ignore(fields{
			"column":       func(v value) { column = "[" + strings.ReplaceAll(n.scalar(v), "]", "]]") + "]" },
			"type":         func(v value) { transform = n.choice(v, "identity", "year", "month", "day", "hour", "bucket") },
			"bucket_count": func(v value) { width = n.scalar(v) + ", " },
			"index":        func(v value) { t.index, _ = strconv.Atoi(n.text(v)) },
		}, "a partition field is named for its column and transform", "name"))
		if n.require(item, given, "column"); transform == "bucket" {
			n.require(item, given, "bucket_count")
		}
		t.text = transform + "(" + width + column + ")"
		terms = append(terms, t)
	}
	slices.SortStableFunc(terms, func(a, b term) int { return a.index - b.index })
	for _, t := range terms {
		n.defaults.add("partition_by", t.value, t.text)
	}
}

func (n *nilus) schedule(v value) {
	schedule := n.spec.child("schedule", v)
	crons := func(v value) {
		for _, item := range n.list(v) {
			schedule.add("cron", item, n.scalar(item))
		}
	}
	n.mapping(v, n.ignore(fields{
		"cron": crons, "crons": crons, "timezone": schedule.takes("timezone"), "endon": schedule.takes("until"),
	}, "runs never overlap", "concurrencypolicy"))
}
