package model

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/pipeline"
	"github.com/sqlberg/sqlberg/testing/fixtures"
)

// filter is a where option, and the same test on the text of column u.
const filter = "u % 3 <> 1"

func passes(u string) bool {
	n, _ := strconv.Atoi(u)
	return n%3 != 1
}

// chooseShape picks what stays for a whole history. Only merge tables go without a key.
func (w *world) chooseShape(r *rand.Rand) {
	if w.key.constraint != "" {
		w.shape = pick(r, manifests.Options{}, manifests.Options{}, manifests.Options{SoftDelete: true},
			manifests.Options{Mode: manifests.ModeAppend, SplitUpdates: r.IntN(3) == 0},
			manifests.Options{Mode: manifests.ModeChangelog, SplitUpdates: r.IntN(3) == 0})
	}
	if w.fromLog() && w.isHistory() {
		w.shape = manifests.Options{Mode: manifests.ModeAppend}
	}
	w.total.add(fmt.Sprint("mode ", w.shape.Mode, map[bool]string{true: " soft"}[w.shape.SoftDelete]))
	w.reshape(r)
}

func (w *world) isHistory() bool { return w.shape.Mode != manifests.ModeMerge }
func (w *world) keepsRows() bool { return w.isHistory() || w.shape.SoftDelete }

// reshape changes what a user may change in a table's life.
func (w *world) reshape(r *rand.Rand) {
	byN, byU := manifests.Partition{Column: "n", Transform: "bucket", Width: 2}, manifests.Partition{Column: "u", Transform: "truncate", Width: 40_001}
	w.shape.PartitionBy = pick(r, nil, nil, nil, []manifests.Partition{byN}, []manifests.Partition{byU, byN},
		[]manifests.Partition{{Column: "k", Transform: "bucket", Width: 3}},
		[]manifests.Partition{{Column: "_cdc_committed_at", Transform: "day"}}) // It is NULL for copied rows.
	if r.IntN(4) == 0 {
		w.spec.Sink.FormatVersion = 3
	}
	if r.IntN(4) == 0 {
		w.shape.Where = pick(r, "", filter)
		w.mayReload, w.pastStates, w.kept = true, nil, nil
	}
	w.shape.Maintenance = pick(r, manifests.Maintenance{}, manifests.Maintenance{SnapshotMaxCount: 1 + r.IntN(3)},
		manifests.Maintenance{SnapshotMaxAge: time.Millisecond})
	w.Logf("mode %s, soft %t, split %t, where %q, %v, v%d, %+v",
		w.shape.Mode, w.shape.SoftDelete, w.shape.SplitUpdates, w.shape.Where, w.shape.PartitionBy, w.spec.Sink.FormatVersion, w.shape.Maintenance)
}

// shaped adds the shape to a run's settings.
func (w *world) shaped(o manifests.Options) manifests.Options {
	o.Mode, o.SoftDelete, o.SplitUpdates = w.shape.Mode, w.shape.SoftDelete, w.shape.SplitUpdates
	o.Where, o.PartitionBy, o.Maintenance = w.shape.Where, w.shape.PartitionBy, w.shape.Maintenance
	return o
}

// shapeYAML is the same as a table's options in a manifest.
func (w *world) shapeYAML() string {
	var terms []string
	for _, p := range w.shape.PartitionBy {
		if p.Width > 0 {
			p.Column = fmt.Sprint(p.Width, ", ", p.Column)
		}
		terms = append(terms, fmt.Sprintf("'%s(%s)'", p.Transform, p.Column))
	}
	return fmt.Sprintf("mode: %s, soft_delete: %t, split_updates: %t, where: '%s', partition_by: [%s], maintenance: {snapshot_max_age: 1ms}",
		w.shape.Mode, w.shape.SoftDelete, w.shape.SplitUpdates, w.shape.Where, strings.Join(terms, ", "))
}

func maintainCommand(ctx context.Context, spec manifests.Pipeline, options pipeline.Options) (pipeline.Report, error) {
	return pipeline.Maintain(ctx, spec, nil, options)
}

// maintain must change no row, whatever goes wrong. Half the time, a run commits between the rewrite and its commit.
func (w *world) maintain(r *rand.Rand) {
	before, exists := w.rawLake()
	if !exists {
		return
	}
	if r.IntN(2) == 0 {
		w.interfere(r, maintainCommand, false)
		after, _ := w.rawLake()
		fixtures.RequireEqual(w, before, after, "the maintained table")
		return
	}
	var raced bool
	t := w.execute(w.Context(), maintainCommand, w.options, pipeline.Options{Intercept: beforeCommits(func() {
		if !raced {
			raced = true
			w.transaction(r)
			w.quietRun(r)
			w.total.add("raced compactions")
		}
	})})
	require.NoError(w, t.Err)
	if raced {
		w.requireEqual()
	}
}

// keptRows is what a table that keeps rows held when it was last equal to the source.
type keptRows struct {
	fixtures.Table
	// lsn is the newest commit that had been captured.
	lsn string
}

// judgeKept checks what only such a table promises. It is equal to the source now.
func (w *world) judgeKept(lake fixtures.Table) {
	before := w.kept
	if w.fromLog() {
		w.kept = &keptRows{lake, w.logEnd()}
	} else {
		w.kept = &keptRows{lake, w.strings("SELECT CONVERT(varchar(22), sys.fn_cdc_get_max_lsn(), 1)")[0]}
	}
	switch {
	case before == nil:
	case w.shape.SoftDelete:
		w.judgeTombstones(before.Table, lake)
	default:
		w.judgeHistory(*before, lake)
	}
}

func (w *world) judgeTombstones(before, now fixtures.Table) {
	columns := slices.Concat(w.key.columns, []string{"note", "_cdc_op", "_cdc_deleted"})
	key, notes := len(w.key.columns), map[string]string{}
	for _, row := range now.Select(columns...).Rows {
		notes[fmt.Sprint(row[:key])] = row[key]
		require.Equal(w, fmt.Sprint(row[key+1] == "D"), row[key+2])
	}
	for _, row := range before.Select(columns...).Rows {
		note, stays := notes[fmt.Sprint(row[:key])]
		require.True(w, stays, "the key %q has left the table", row[:key])
		require.True(w, note != fixtures.Null || row[key] == fixtures.Null, "the key %q has lost its text", row[:key])
	}
	w.total.add("tombstones checked")
}

// judgeHistory requires the earlier rows unchanged, and then each change once.
func (w *world) judgeHistory(before keptRows, now fixtures.Table) {
	prefix := map[bool]string{true: "after."}[w.shape.Mode == manifests.ModeChangelog]
	columns := []string{"_cdc_lsn", "_cdc_op", prefix + "n", prefix + "u", "_cdc_seq"}
	old, all := before.InOrder().Select(columns...).Rows, now.InOrder().Select(columns...).Rows
	require.GreaterOrEqual(w, len(all), len(old))
	require.Equal(w, old, all[:len(old)], "the history was rewritten")

	written, copiedAt := map[string]int{}, before.lsn
	for _, row := range all[len(old):] {
		if row[1] == "S" {
			copiedAt = max(copiedAt, row[0])
		}
		if row[1] == "I" || row[1] == "U" {
			// The log's end is the LSN of its next record, which can be a commit.
			require.True(w, row[0] > before.lsn || w.fromLog() && row[0] == before.lsn, "the change at %s was repeated", row[0])
			written[fmt.Sprint(row[0], " ", row[2], " ", row[3])]++
		}
	}
	if w.lostChanges {
		return
	}
	if w.fromLog() {
		w.judgeLoggedHistory(now, len(old))
		return
	}
	instances, want := w.instances(), map[string]int{}
	for _, change := range w.strings(fmt.Sprintf(`SELECT CONCAT(CONVERT(varchar(22), __$start_lsn, 1), ' ', n, ' ', u) FROM cdc.[%s_CT]
		WHERE __$operation IN (2, 4) AND __$start_lsn > %s`, instances[len(instances)-1], before.lsn)) {
		if w.shape.Where == "" || passes(strings.Fields(change)[2]) {
			want[change]++
		}
	}
	for _, change := range w.updatesOfOnlyNewColumns(instances[len(instances)-1], before, prefix, copiedAt) {
		if written[change] < want[change] {
			if want[change]--; want[change] == 0 {
				delete(want, change)
			}
		}
	}
	// An older instance, which may be gone, had those before this one's start.
	start := w.strings("SELECT CONVERT(varchar(22), MAX(start_lsn), 1) FROM cdc.change_tables")[0]
	maps.DeleteFunc(written, func(change string, _ int) bool { return change < start })
	maps.DeleteFunc(want, func(change string, _ int) bool { return change < start })
	require.Equal(w, want, written, "the history's changes")
	w.total.add("histories checked")
}

// updatesOfOnlyNewColumns returns those that an older instance has no row for, up to the reload that brought the columns.
func (w *world) updatesOfOnlyNewColumns(instance string, before keptRows, prefix, through string) (changes []string) {
	var oldColumns int64
	for _, column := range w.strings(fmt.Sprintf(`SELECT CONCAT(c.column_ordinal, ' ', c.column_name) FROM cdc.captured_columns c
		JOIN cdc.change_tables t ON t.object_id = c.object_id WHERE t.capture_instance = '%s'`, instance)) {
		if ordinal, name, _ := strings.Cut(column, " "); slices.Contains(before.Names(), prefix+name) {
			bit, err := strconv.Atoi(ordinal)
			require.NoError(w, err)
			oldColumns |= 1 << (bit - 1)
		}
	}
	return w.strings(fmt.Sprintf(`SELECT CONCAT(CONVERT(varchar(22), __$start_lsn, 1), ' ', n, ' ', u) FROM cdc.[%s_CT]
		WHERE __$operation = 4 AND __$start_lsn > %s AND __$start_lsn <= %s AND CONVERT(bigint, __$update_mask) & %d = 0`, instance, before.lsn, through, oldColumns))
}
