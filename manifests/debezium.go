package manifests

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// debezium translates the properties of Debezium's SQL Server connector.
type debezium struct {
	*nilus
	// lists holds the include and exclude lists, by their keys.
	lists     map[string][]value
	databases []value
	keys      value
}

// unusedProperties gives why the properties that start with each text cannot affect the data.
var unusedProperties = map[string][]string{
	forTuning: {"max.batch.size", "max.queue.size", "max.iteration.transactions", "snapshot.max.threads", "snapshot.fetch.size", "query.fetch.size",
		"streaming.fetch.size", "incremental.snapshot.", "snapshot.delay.ms", "streaming.delay.ms", "tasks.max", "data.query.mode", "database.query.timeout.ms"},
	forState:                                {"offset.", "schema.history.", "database.history"},
	"an idle table's position moves anyway": {"heartbeat.", "topic.heartbeat.prefix"},
	"sqlberg takes no table locks":          {"snapshot.isolation.mode", "snapshot.lock"},
	"sqlberg retries by itself":             {"errors.", "retriable.restart.connector.wait.ms"},
	"it shapes Kafka messages, of which there are none": {"name", "connector.class", "include.schema.", "tombstones.on.delete", "provide.transaction.metadata",
		"key.converter", "value.converter", "topic.creation.", "topic.delimiter", "schema.name.adjustment.mode", "field.name.adjustment.mode"},
}

// refusedProperties gives the way out for the properties that start with each text.
var refusedProperties = map[string]string{
	"column.mask.": "use the mask option, or column.exclude.list", "column.truncate.": "use the mask option, or column.exclude.list",
	"snapshot.select.statement.overrides": "convert the file and use where, which also applies to changes",
	"snapshot.include.collection.list":    "convert the file, and give the other tables snapshot: never",
	"transforms":                          "remove it; strategy: flatten gives plain rows", "signal.": "remove it; sqlberg reload copies a table again",
	"database.truststore": "export the CA as PEM, and name it in database.certificate",
}

func (n *nilus) debezium(source value, properties []value) {
	z := &debezium{nilus: n, lists: map[string][]value{}}
	prefix := value{"topic.prefix", n.scalarAt(source, "cdc")}
	if n.table.Node != nil {
		n.noteUnused(n.table, "table.include.list names the tables")
	}
	known := z.fields(&prefix)
	if n.defaults.get("snapshot") == nil {
		n.defaults.set("on_gap", source, "stop")
	}
	connection, rest := n.server.fields(), n.newDraft(source)
	for _, p := range properties {
		key := strings.ToLower(p.key)
		setting := bare(strings.TrimPrefix(strings.TrimPrefix(key, "database."), "driver."))
		if _, ok := known[key]; !ok && strings.Contains(key, ".") && connection[setting] != nil {
			known[key] = func(v value) {
				v.Node = n.scalarAt(v, n.withVariables(n.scalar(v), false))
				connection[setting](v)
			}
		}
		for why, starts := range unusedProperties {
			if known[key] == nil && slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(key, start) }) {
				n.ignore(known, why, key)
			}
		}
		for start, wayOut := range refusedProperties {
			if strings.HasPrefix(key, start) {
				n.refuse(known, wayOut, key)
			}
		}
		rest.put(p.key, p.Node)
	}
	n.mappingBy(value{"the Debezium properties", rest.Node}, known, strings.ToLower)

	target := "_{schema}_{table}"
	if len(z.databases) > 1 {
		target = "_{database}" + target
	}
	n.defaults.set("target", prefix, n.scalar(prefix)+target)
	n.defaults.set("captured_only", source, "true")
	for _, kind := range []string{"schema", "table", "column"} {
		if excluded := z.lists[kind+".exclude.list"]; len(excluded) > 0 && len(z.lists[kind+".include.list"]) > 0 {
			n.fault(excluded[0].Node, kind+".include.list and "+kind+".exclude.list are both given", "keep one of them")
		}
	}
	for _, option := range []string{"include", "exclude"} {
		for _, column := range z.lists["column."+option+".list"] {
			n.defaults.add(option, column, "/"+column.Value+"/")
		}
	}
	if len(z.databases) > 0 {
		n.server.source.takes("database")(z.databases[0])
	}
	if len(z.databases) < 2 {
		z.tables(source, "")
		return
	}
	for _, database := range z.databases {
		z.tables(source, QuoteName(database.Value)+".")
	}
}

func (z *debezium) fields(prefix *value) fields {
	milliseconds := func(key string) func(value) {
		return func(v value) {
			if z.scalar(v) != "0" {
				z.spec.set(key, v, z.scalar(v)+"ms")
			}
		}
	}
	known := fields{
		"topic.prefix": func(v value) { *prefix = v }, "database.server.name": func(v value) { *prefix = v },
		"database.names":           func(v value) { z.databases = z.commaList(v) },
		"message.key.columns":      func(v value) { z.keys = v },
		"poll.interval.ms":         milliseconds("poll_interval"),
		"offset.flush.interval.ms": milliseconds("commit_interval"),
		"snapshot.mode":            z.snapshotMode,
		"skipped.operations": func(v value) {
			for _, op := range z.commaList(v) {
				z.choice(op, "t", "none") // A table that is captured cannot be truncated.
			}
		},
		"decimal.handling.mode": func(v value) {
			for _, name := range []string{"decimal", "numeric", "money", "smallmoney"} {
				if mode := z.choice(v, "precise", "double", "string"); mode != "precise" {
					z.defaults.child("types", v).set(name, v, mode)
				}
			}
		},
		"time.precision.mode":  func(v value) { z.choice(v, "adaptive", "adaptive_time_microseconds") },
		"binary.handling.mode": z.only("bytes"),
	}
	for _, kind := range []string{"schema", "table", "column"} {
		for _, key := range []string{kind + ".include.list", kind + ".exclude.list"} {
			known[key] = func(v value) {
				for _, item := range z.commaList(value{key, z.scalarAt(v, strings.Join(z.texts(v), ","))}) {
					if _, err := compileRegex(item.Value); err != nil {
						z.fault(item.Node, fmt.Sprintf("in %s, %s", key, err), "correct it")
					} else {
						z.lists[key] = append(z.lists[key], item)
					}
				}
			}
		}
	}
	return known
}

func (z *debezium) snapshotMode(v value) {
	mode := z.choice(v, "initial", "always", "initial_only", "no_data", "schema_only", "when_needed", "recovery", "schema_only_recovery")
	if mode == "when_needed" || mode == "always" {
		z.defaults.remove("on_gap")
	}
	if native := map[string]string{"always": "always", "initial_only": "only", "no_data": "never", "schema_only": "never"}[mode]; native != "" && z.defaults.get("snapshot") == nil {
		z.defaults.set("snapshot", v, native)
	}
}

// plainTable matches an expression that is only a table's name.
var plainTable = regexp.MustCompile(`^([\pL\d_ -]+)\\?\.([\pL\d_ -]+)$`)

func anyOf(expressions []value) string {
	texts := make([]string, len(expressions))
	for i, e := range expressions {
		texts[i] = e.Value
	}
	return "(?:" + strings.Join(texts, "|") + ")"
}

// tables lists those of one database, which is given with its dot, or is empty for the address's own.
func (z *debezium) tables(source value, database string) {
	var excluded []value
	if schemas := z.lists["schema.include.list"]; len(schemas) > 0 {
		excluded = append(excluded, value{Node: z.scalarAt(schemas[0], `(?!`+anyOf(schemas)+`\.).*`)})
	}
	if schemas := z.lists["schema.exclude.list"]; len(schemas) > 0 {
		excluded = append(excluded, value{Node: z.scalarAt(schemas[0], anyOf(schemas)+`\..*`)})
	}
	excluded = append(excluded, z.lists["table.exclude.list"]...)
	included := z.lists["table.include.list"]
	if len(included) == 0 {
		included = []value{{Node: z.scalarAt(source, ".*")}}
	}
	keys := z.keyColumns(database)

	var expressions []value
	for _, item := range included {
		// With several databases, a table need not be in each.
		m := plainTable.FindStringSubmatch(item.Value)
		if m == nil || database != "" {
			expressions = append(expressions, item)
			z.spec.add("tables", item, database+"/"+item.Value+"/")
			continue
		}
		name := m[1] + "." + m[2]
		if len(excluded) > 0 && matchesRegex(anyOf(excluded), name, true) {
			continue
		}
		entry := z.spec.addTable(item, QuoteName(m[1], m[2]))
		for i, key := range keys {
			if matchesRegex(key.table.Value, name, false) || matchesRegex(key.table.Value, z.databaseName("")+"."+name, false) {
				keys[i].isUsed = true
				z.vouchFor(key.columns, entry)
			}
		}
	}
	for _, key := range keys {
		if len(expressions) > 0 {
			z.vouchFor(key.columns, z.spec.addTable(key.table, database+"/(?="+anyOf(expressions)+`\z)(?:`+key.table.Value+")/"))
		} else if !key.isUsed {
			z.noteUnused(z.keys, key.table.Value+" is not among the included tables")
		}
	}
	for _, item := range excluded {
		z.spec.add("tables", item, "!"+database+"/"+item.Value+"/")
	}
}

func (z *debezium) databaseName(qualifier string) string {
	if qualifier == "" && len(z.databases) > 0 {
		return z.databases[0].Value
	}
	return cmp.Or(strings.TrimSuffix(qualifier, "."), "\x00")
}

type messageKey struct {
	table, columns value
	isUsed         bool
}

// inDatabase matches an expression that starts with a database's plain name, and gives that and the rest.
var inDatabase = regexp.MustCompile(`^([\pL\d_ -]+)\\?\.(.+)$`)

// withoutDatabase takes the database's name off the start of an expression for a table. Where only
// the address knows that name, it is the first of three.
func (z *debezium) withoutDatabase(expression, database string) string {
	m := inDatabase.FindStringSubmatch(expression)
	if m != nil && (len(z.databases) == 0 && plainTable.MatchString(m[2]) || strings.EqualFold(m[1], z.databaseName(database)) && strings.Contains(m[2], ".")) {
		return m[2]
	}
	return expression
}

func (z *debezium) keyColumns(database string) (keys []messageKey) {
	if z.keys.Node == nil {
		return nil
	}
	for item := range strings.SplitSeq(z.text(z.keys), ";") {
		switch colon := strings.LastIndex(item, ":"); {
		case strings.TrimSpace(item) == "":
		case colon <= 0:
			z.fault(z.keys.Node, fmt.Sprintf("message.key.columns holds %q", item), "write TABLE:COLUMN,COLUMN;TABLE:COLUMN")
		default:
			table := z.withoutDatabase(strings.TrimSpace(item[:colon]), database)
			if _, err := compileRegex(table); err != nil {
				z.fault(z.keys.Node, fmt.Sprintf("in %s, %s", z.keys.key, err), "correct it")
				continue
			}
			keys = append(keys, messageKey{table: value{Node: z.scalarAt(z.keys, table)}, columns: value{z.keys.key, z.scalarAt(z.keys, item[colon+1:])}})
		}
	}
	return keys
}
