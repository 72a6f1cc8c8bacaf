package catalog

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
)

// maxManifests is how many data manifests, or delete manifests, a snapshot has before they are merged.
const maxManifests = 8

// writeSnapshot writes the manifests of a change, and returns the paths of all the new files that the snapshot needs.
func (tx *Transaction) writeSnapshot(change Change) (_ *table.Snapshot, needed []string, err error) {
	metadata := tx.table.metadata
	snapshot := &table.Snapshot{
		SnapshotID:     1 + rand.Int64N(math.MaxInt64),
		SequenceNumber: metadata.LastSequenceNumber() + 1,
		// Iceberg refuses a snapshot that is older than the last, and clocks differ.
		TimestampMs: max(time.Now().UnixMilli(), metadata.LastUpdatedMillis()),
		SchemaID:    &tx.table.staged.CurrentSchema().ID,
	}
	if head := metadata.CurrentSnapshot(); head != nil {
		snapshot.ParentSnapshotID = &head.SnapshotID
	}
	change.Checkpoint.Snapshot = snapshot.SnapshotID
	if snapshot.Summary, err = summarize(tx.Files(), change); err != nil {
		return nil, nil, err
	}

	var manifests []iceberg.ManifestFile
	for _, content := range []iceberg.ManifestContent{iceberg.ManifestContentData, iceberg.ManifestContentDeletes} {
		written, kept, err := tx.writeManifest(snapshot.SnapshotID, content, change)
		if err != nil {
			return nil, nil, err
		}
		if written != nil {
			manifests, needed = append(manifests, written), append(needed, written.FilePath())
		}
		manifests = append(manifests, kept...)
	}
	var list bytes.Buffer
	err = iceberg.WriteManifestList(formatVersion, &list, snapshot.SnapshotID, snapshot.ParentSnapshotID, &snapshot.SequenceNumber, 0, manifests)
	if err != nil {
		return nil, nil, err
	}
	snapshot.ManifestList, err = tx.writeFile(fmt.Sprintf("metadata/snap-%d-0-%s.avro", snapshot.SnapshotID, uuid.NewString()), &list)
	for _, f := range change.Added {
		needed = append(needed, f.FilePath())
	}
	return snapshot, append(needed, snapshot.ManifestList), err
}

// writeManifest writes at most one manifest of a kind: the added files, and the
// entries of every older manifest that loses a file or is merged. The rest are kept.
func (tx *Transaction) writeManifest(snapshotID int64, content iceberg.ManifestContent, change Change) (
	written iceberg.ManifestFile, kept []iceberg.ManifestFile, err error,
) {
	removed := map[string]bool{}
	for _, f := range change.Removed {
		removed[f.FilePath()] = true
	}
	isRemoved := func(e iceberg.ManifestEntry) bool { return removed[e.DataFile().FilePath()] }
	older := slices.DeleteFunc(slices.Clone(tx.manifests), func(m iceberg.ManifestFile) bool {
		return m.ManifestContent() != content || len(tx.table.entries[m.FilePath()]) == 0
	})
	var carried []iceberg.ManifestEntry
	for _, m := range older {
		if entries := tx.table.entries[m.FilePath()]; len(older) >= maxManifests || slices.ContainsFunc(entries, isRemoved) {
			carried = append(carried, entries...)
		} else {
			kept = append(kept, m)
		}
	}
	added := slices.DeleteFunc(slices.Clone(change.Added), func(f iceberg.DataFile) bool {
		return (f.ContentType() == iceberg.EntryContentData) != (content == iceberg.ManifestContentData)
	})
	if len(added)+len(carried) == 0 {
		return nil, kept, nil
	}

	var out bytes.Buffer
	w, err := iceberg.NewManifestWriter(formatVersion, &out, tx.table.metadata.PartitionSpec(), tx.table.staged.CurrentSchema(), snapshotID,
		iceberg.WithManifestWriterContent(content))
	if err != nil {
		return nil, nil, err
	}
	for _, f := range added {
		if err := w.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &snapshotID, nil, nil, f)); err != nil {
			return nil, nil, err
		}
	}
	for _, entry := range carried {
		write := w.Existing
		if isRemoved(entry) {
			write = w.Delete
		}
		if err := write(entry); err != nil {
			return nil, nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, nil, err
	}
	size := int64(out.Len())
	path, err := tx.writeFile("metadata/"+uuid.NewString()+"-m0.avro", &out)
	if err != nil {
		return nil, nil, err
	}
	written, err = w.ToManifestFile(path, size, iceberg.WithManifestFileContent(content))
	return written, kept, err
}

// tally counts files, under the names that a snapshot's summary gives them.
type tally struct{ dataFiles, deleteFiles, records, positionDeletes, equalityDeletes, bytes int64 }

func count(files []iceberg.DataFile) (t tally) {
	for _, f := range files {
		t.bytes += f.FileSizeBytes()
		switch f.ContentType() {
		case iceberg.EntryContentData:
			t.dataFiles, t.records = t.dataFiles+1, t.records+f.Count()
		case iceberg.EntryContentPosDeletes:
			t.deleteFiles, t.positionDeletes = t.deleteFiles+1, t.positionDeletes+f.Count()
		default:
			t.deleteFiles, t.equalityDeletes = t.deleteFiles+1, t.equalityDeletes+f.Count()
		}
	}
	return t
}

func summarize(live []iceberg.DataFile, change Change) (*table.Summary, error) {
	checkpoint, err := encodeVersioned(change.Checkpoint)
	summary := &table.Summary{Operation: table.OpOverwrite, Properties: iceberg.Properties{checkpointKey: checkpoint}}
	maps.Copy(summary.Properties, change.Notes)
	before, added, removed := count(live), count(change.Added), count(change.Removed)
	record := func(name, removal string, before, added, removed int64) {
		summary.Properties["total-"+name] = strconv.FormatInt(before+added-removed, 10)
		if added > 0 {
			summary.Properties["added-"+name] = strconv.FormatInt(added, 10)
		}
		if removed > 0 {
			summary.Properties[removal+name] = strconv.FormatInt(removed, 10)
		}
	}
	record("data-files", "deleted-", before.dataFiles, added.dataFiles, removed.dataFiles)
	record("records", "deleted-", before.records, added.records, removed.records)
	record("delete-files", "removed-", before.deleteFiles, added.deleteFiles, removed.deleteFiles)
	record("position-deletes", "removed-", before.positionDeletes, added.positionDeletes, removed.positionDeletes)
	record("equality-deletes", "removed-", before.equalityDeletes, added.equalityDeletes, removed.equalityDeletes)
	record("files-size", "removed-", before.bytes, added.bytes, removed.bytes)

	// Other engines look for new deletes only in snapshots that are not appends.
	switch {
	case added.deleteFiles == 0 && len(change.Removed) == 0:
		summary.Operation = table.OpAppend
	case added.dataFiles == 0:
		summary.Operation = table.OpDelete
	}
	return summary, err
}
