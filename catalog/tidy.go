package catalog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"
)

const (
	// tidyProperty is a table property that holds a tidyState.
	tidyProperty = "sqlberg.housekeeping"
	// queryTime is how long a snapshot's files outlive its being the current one, for the queries that began on it.
	queryTime = time.Hour
	// orphanInterval is the time between two searches for orphans, which list every file.
	orphanInterval = 24 * time.Hour
)

// tidyState is what is left to do. Losing it costs only a later search for orphans.
type tidyState struct {
	// Expired is the snapshots whose files are yet to be removed, oldest first.
	Expired []expiredSnapshot `json:"expired,omitempty"`
	// Searched is when orphans were last looked for, in Unix seconds.
	Searched int64 `json:"searched"`
}

type expiredSnapshot struct {
	// List is its manifest list, relative to the table's location if it is within it.
	List     string `json:"list"`
	Sequence int64  `json:"seq"`
	// Until is when its files may go, in Unix seconds.
	Until int64 `json:"until"`
}

// Tidied counts what Tidy has removed.
type Tidied struct{ Snapshots, Files, Orphans int }

// Tidy expires snapshots, and removes the files that only they needed and those that no commit ever took.
// It adds no snapshot, and commits only if there is something to record.
func (t *Table) Tidy(ctx context.Context, h Housekeeping) (done Tidied, err error) {
	h, now := h.forTable(t.metadata), time.Now()
	state, err := t.tidyState(now)
	if err != nil {
		return done, err
	}
	var expired []table.Snapshot
	if !h.KeepSnapshots {
		expired = h.expirable(t.metadata, now)
	}
	state.Expired = append(state.Expired, t.describeExpired(expired, min(h.SnapshotAge, queryTime))...)
	var due int
	for !h.KeepSnapshots && due < len(state.Expired) && state.Expired[due].Until <= now.Unix() {
		due++
	}
	search := !h.KeepOrphans && (h.Now || now.Sub(time.Unix(state.Searched, 0)) >= orphanInterval)
	// Waiting for a tenth of the snapshots spreads the cost of a commit over that many.
	if enough := 1 + len(t.metadata.Snapshots())/10; !search && (h.Now && len(expired)+due == 0 || !h.Now && max(len(expired), due) < enough) {
		return done, nil
	}

	gone := state.Expired[:due]
	if state.Expired = state.Expired[due:]; search {
		state.Searched = now.Unix()
	}
	if err := t.commitTidying(ctx, expired, state, h.KeepMetadata); err != nil {
		return done, err
	}
	done.Snapshots = len(expired)
	if done.Files, err = t.removeExpired(ctx, gone, state.Expired); err == nil && search {
		done.Orphans, err = t.removeOrphans(ctx, h)
	}
	if err != nil {
		return done, t.catalog.explain("removing the unused files of "+t.Name.String(), err)
	}
	return done, nil
}

func (t *Table) tidyState(now time.Time) (state tidyState, err error) {
	if text, ok := t.metadata.Properties()[tidyProperty]; ok {
		return state, t.decodeVersioned(tidyProperty, text, &state)
	}
	state.Searched = now.Unix()
	for _, s := range t.metadata.Snapshots() {
		state.Searched = min(state.Searched, s.TimestampMs/1000)
	}
	return state, nil
}

func (t *Table) describeExpired(snapshots []table.Snapshot, grace time.Duration) (expired []expiredSnapshot) {
	replacedAt := map[int64]int64{}
	for _, s := range t.metadata.Snapshots() {
		replacedAt[orZero(s.ParentSnapshotID)] = max(replacedAt[orZero(s.ParentSnapshotID)], s.TimestampMs)
	}
	for _, s := range snapshots {
		until := time.UnixMilli(max(s.TimestampMs, replacedAt[s.SnapshotID])).Add(grace)
		expired = append(expired, expiredSnapshot{strings.TrimPrefix(s.ManifestList, t.metadata.Location()), s.SequenceNumber, until.Unix()})
	}
	slices.SortFunc(expired, func(a, b expiredSnapshot) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return expired
}

func (t *Table) listOf(s expiredSnapshot) string {
	if strings.HasPrefix(s.List, "/metadata/") {
		return t.metadata.Location() + s.List
	}
	return s.List
}

// commitTidying asserts every tag and branch, since one that has moved may now need an expired snapshot.
func (t *Table) commitTidying(ctx context.Context, expired []table.Snapshot, state tidyState, keepMetadata bool) error {
	text, err := encodeVersioned(state)
	if err != nil {
		return err
	}
	requirements := []table.Requirement{table.AssertTableUUID(t.metadata.TableUUID())}
	for name, ref := range t.metadata.Refs() {
		requirements = append(requirements, table.AssertRefSnapshotID(name, &ref.SnapshotID))
	}
	updates := []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{tidyProperty: text})}
	for _, s := range expired { // Iceberg's Java handlers can refuse several in one update.
		updates = append(updates, table.NewRemoveSnapshotsUpdate([]int64{s.SnapshotID}, false))
	}
	metadata, err := t.update(ctx, requirements, updates)
	if err == nil {
		t.moveTo(ctx, metadata, keepMetadata)
		return nil
	}
	if now, loadErr := t.catalog.Load(ctx, t.Name); loadErr == nil && !now.metadata.Equals(t.metadata) {
		return errConflict(t.Name)
	}
	return t.catalog.explain("expiring the snapshots of "+t.Name.String(), err)
}

// removeExpired removes the files that only the snapshots that are gone have. Those that wait are later than they.
func (t *Table) removeExpired(ctx context.Context, gone, waiting []expiredSnapshot) (int, error) {
	if len(gone) == 0 {
		return 0, nil
	}
	// A file is in every snapshot between two that have it, unless another engine added it again.
	// So a long chain of our own later snapshots has none of these files that its first lacks.
	var (
		newest int64
		lists  []string
	)
	for _, s := range gone {
		newest, lists = max(newest, s.Sequence), append(lists, t.listOf(s))
	}
	kept, unused := newFileTree(t.files), newFileTree(t.files)
	var witnesses []string
	for _, s := range t.metadata.Snapshots() {
		if !isOurs(s) || s.SequenceNumber <= newest || t.metadata.SnapshotByID(orZero(s.ParentSnapshotID)) == nil {
			witnesses = append(witnesses, s.ManifestList)
		}
	}
	if err := kept.add(ctx, witnesses, mustExist); err != nil {
		return 0, err
	}
	if len(waiting) > 0 {
		if err := kept.add(ctx, []string{t.listOf(waiting[0])}, mayBeGone); err != nil {
			return 0, err
		}
	}
	unused.except = kept
	if err := unused.add(ctx, lists, mayBeGone); err != nil {
		return 0, err
	}
	return t.remove(ctx, slices.DeleteFunc(slices.Collect(maps.Values(unused.paths)), func(path string) bool {
		return !strings.HasPrefix(path, t.metadata.Location()+"/") // Such a file was added from elsewhere, and may be another table's too.
	}))
}

func (t *Table) remove(ctx context.Context, paths []string) (int, error) {
	var removed atomic.Int64
	err := inParallel(ctx, paths, func(path string) error {
		err := t.files.Remove(path)
		if err == nil {
			removed.Add(1)
		}
		return mayBeGone(err)
	})
	return int(removed.Load()), err
}

func mustExist(err error) error { return err }

func mayBeGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// inParallel hides an object store's latency.
func inParallel[T any](ctx context.Context, items []T, do func(T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, item := range items {
		group.Go(func() error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			return do(item)
		})
	}
	return group.Wait()
}
