package engine

import (
	"cmp"
	"context"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// The engine's part in keeping large values apart. Package blob has the outline.

// addPointing adds entries to the live memtable, but of a large value only a pointer
// to its place in the log. It returns the size of those entries without their values.
func (e *Engine) addPointing(entries []byte, at wal.Place) (framing int64) {
	var entry kv.Entry
	var room [48]byte
	for end := 0; end < len(entries); {
		n := entry.Decode(entries[end:])
		end += n
		if size := len(entry.Value); entry.IsLarge() {
			p := kv.Pointer{File: at.Log, Offset: at.Offset + int64(end-size), Size: size, Stored: size, Checksum: kv.Checksum(entry.Value, 0)}
			entry.Value, entry.Apart = p.Append(room[:0]), true
			e.live.Weigh(size)
			framing += int64(n - size)
		}
		e.live.Add(&entry)
	}
	return framing
}

// draftLarge adds the rest of a record that has large values. If the log cannot be
// opened for reading they stay in the memtable, and its flush moves them.
func (e *Engine) draftLarge() {
	log, entries := e.logs.current, e.record[e.drafted:]
	if e.versions.Values.OpenLog(log.Number) != nil {
		e.live.AddAll(entries)
		return
	}
	e.logs.dataBytes -= e.addPointing(entries, wal.Place{Log: log.Number, Offset: e.recordOffset + int64(e.drafted)})
}

// showRecord lets a transaction's retry read the large values ahead of it, which are not in the log yet.
func (e *Engine) showRecord(record []byte) {
	if log := e.versions.Values.Find(e.logs.current.Number); log != nil {
		log.Expect(record, e.recordOffset)
	}
}

func (e *Engine) hideRecord() {
	if e.large {
		e.showRecord(nil)
	}
}

// addReplayed adds a record to the live memtable, and opens the logs that it points into.
func (e *Engine) addReplayed(record wal.Record) (err error) {
	values := e.versions.Values
	for _, p := range record.Pointers { // each leads to a log, or to a value file that is open already
		err = cmp.Or(err, values.OpenLog(p.File))
	}
	if !record.Large {
		e.live.AddAll(record.Data)
		return err
	}
	e.addPointing(record.Data, record.Place)
	return cmp.Or(err, values.OpenLog(record.Log))
}

// holdValues keeps every value file listed until release, since a record that has yet to be replayed may point into it.
func (e *Engine) holdValues() (release func()) {
	var numbers []uint64
	for _, file := range e.versions.Saved().ValueFiles {
		if e.versions.Values.Hold(file.Number) {
			numbers = append(numbers, file.Number)
		}
	}
	return func() { e.versions.Values.Release(numbers...) }
}

// keepLogs makes value files of the logs that are worth it, or that later writes
// point into. The flush moves the values out of any other.
func (e *Engine) keepLogs(old *immutable) error {
	values := e.versions.Values
	for _, number := range old.logs {
		log := values.Find(number)
		if log == nil || !log.IsLog() {
			continue
		}
		// A log that was replayed has no count of its data, and may not be synced.
		own, size := old.dataBytes > 0, e.versions.Disk.Size(e.versions.Dir.PathOf(manifest.Log(number)))
		worth := own && !values.Leaving(log) && e.isWorthKeeping(log, size, old.Memtable)
		if !worth && values.Dismiss(number) && bytesIn(number, e.versions.Current().Memtables[0]) == 0 {
			continue
		}
		if err := e.logs.closeSealed(true); err != nil {
			return err
		}
		if err := e.versions.KeepLog(log, cmp.Or(old.dataBytes, size), own); err != nil {
			return err
		}
	}
	return nil
}

func bytesIn(file uint64, m *memtable.Memtable) int64 {
	for _, use := range m.ValueFiles() {
		if use.File == file {
			return use.Bytes
		}
	}
	return 0
}

// trialValues of a log are tried, to see whether they would compress.
const trialValues = 5

func (e *Engine) isWorthKeeping(log *blob.File, size int64, m *memtable.Memtable) bool {
	number, disk := log.Listed().Number, e.versions.Disk.Disk()
	if most := bytesIn(number, m); !disk.KeepsLog(size, most, most) { // spares a walk over many small entries
		return false
	}
	var pointers []kv.Pointer
	var live, largest int64
	cursor := compaction.MemtableInput(m.Snapshot()).Cursor
	for entry := cursor.Seek(nil, kv.Forward); entry != nil; entry = cursor.Step() {
		if entry.Apart && entry.Kind == kv.Put && entry.Pointer().File == number {
			p := entry.Pointer()
			pointers, live, largest = append(pointers, p), live+int64(p.Size), max(largest, int64(p.Size))
		}
	}
	if !disk.KeepsLog(size, live, largest) {
		return false
	}
	return !e.options.Compress || !log.MostCompress(spread(pointers, trialValues))
}

// spread returns up to n items, from all over.
func spread[T any](items []T, n int) (picked []T) {
	n = min(n, len(items))
	for i := range n {
		picked = append(picked, items[(2*i+1)*len(items)/(2*n)])
	}
	return picked
}

// empty makes a job move all values out of some files.
func (e *Engine) empty(j *job, victims []compaction.ValueFile) {
	j.victims = map[uint64]bool{}
	for _, f := range victims {
		j.victims[f.Number] = true
		e.versions.Values.Dismiss(f.Number)
	}
}

// valueFilesWithin returns the files that the tables which overlap bounds point into.
func valueFilesWithin(runs []*sstable.Run, bounds kv.Range) map[uint64]bool {
	files := map[uint64]bool{}
	for _, run := range runs {
		for _, t := range run.Overlapping(bounds) {
			for _, use := range t.ValueFiles {
				files[use.File] = true
			}
		}
	}
	return files
}

// emptyStale empties those of the files that hold anything dead, a few at a time so
// as to need little room. The runs with the given IDs are reserved.
func (e *Engine) emptyStale(ctx context.Context, ids []uint64, files map[uint64]bool) error {
	for len(files) > 0 {
		e.sweepAll()
		state, _ := e.state(e.versions.Disk.Measure())
		_, runs, _ := split(e.versions.Current(), ids)
		state.DescribeValues(runs, e.versions.Saved().ValueFiles)
		plan, victims := state.StaleFiles(files)
		if len(victims) == 0 {
			return nil
		}
		e.mu.Lock()
		j := e.claim(runs[plan.From:plan.To])
		e.mu.Unlock()
		e.empty(j, victims)
		for number := range j.victims {
			delete(files, number)
		}
		if err := e.run(ctx, j); err != nil {
			return err
		}
	}
	return nil
}
