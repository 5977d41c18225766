package version

import (
	"context"
	"maps"

	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

// The manifest lists a value file while a current table or memtable points into
// it, or a transaction holds it. It then stays open while an older version does.

// openValues opens the listed value files, which must be all that the runs need.
func (s *Set) openValues() error {
	if err := s.Values.OpenAll(s.Saved().ValueFiles); err != nil {
		return err
	}
	for _, use := range usesOf(s.Current().Runs, nil).Uses() {
		if _, err := s.Values.Locate(kv.Pointer{File: use.File}); err != nil {
			return err
		}
	}
	return nil
}

func usesOf(runs []*sstable.Run, memtables []*memtable.Memtable) *kv.Tally {
	tally := new(kv.Tally)
	for _, run := range runs {
		tally.Add(run.ValueFiles...)
	}
	for _, m := range memtables {
		tally.Add(m.ValueFiles()...)
	}
	return tally
}

// listValues lists in m the value files that are needed after an edit, which left these runs.
func (s *Set) listValues(m *manifest.Manifest, edit *Edit, runs []*sstable.Run) {
	before := m.ValueBytes()
	m.ValueFiles = s.Values.List(m.Logs, func() *kv.Tally { return usesOf(runs, edit.applyToMemtables(s.Current().Memtables)) })
	for _, added := range edit.AddedValues {
		m.ValueFiles = append(m.ValueFiles, added.Listed())
	}
	m.SortValueFiles()
	if edit.AddedRun != nil {
		m.FlushedBytes += max(m.ValueBytes()-before, 0)
	}
}

// DropUnusedValues saves the manifest if a file is listed only for a hold that has ended.
func (s *Set) DropUnusedValues() error {
	if !s.Values.Released.Swap(false) {
		return nil
	}
	s.editing.Lock()
	m := *s.Saved()
	s.listValues(&m, new(Edit), s.Current().Runs)
	unused := len(m.ValueFiles) < len(s.Saved().ValueFiles)
	s.editing.Unlock()
	if !unused {
		return nil
	}
	err := s.Apply(Edit{})
	if err != nil {
		s.Values.Released.Store(true) // so that the next call tries again
	}
	return err
}

// retireValues closes the files that nothing points into any more, and returns them for deletion.
func (s *Set) retireValues() (files []manifest.File, lingeringBytes int64) {
	saved := s.Saved()
	if saved == nil { // Open has failed
		return nil, 0
	}
	retired, lingering := s.Values.Retire(saved.Names, s.readableValues)
	for _, f := range retired {
		_ = f.Close() // it was only read, and is unwanted
		files = append(files, f.Listed().File)
	}
	return files, s.bytesOf(lingering)
}

// readableValues returns what any version points to. The trail does not count, since only its keys are read.
func (s *Set) readableValues() *kv.Tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	tables, memtables := maps.Clone(s.uses), maps.Clone(s.memtableUses)
	for _, mark := range s.trail {
		memtables[mark.memtable]--
		if mark.ingested != nil {
			for _, t := range mark.ingested.Tables {
				tables[t.Table]--
			}
		}
	}
	tally := new(kv.Tally)
	for table, versions := range tables {
		if versions > 0 {
			tally.Add(table.ValueFiles...)
		}
	}
	for m, versions := range memtables {
		if versions > 0 {
			tally.Add(m.ValueFiles()...)
		}
	}
	return tally
}

// DiscardLog is Discard for a log that the manifest no longer names. One whose values may still be read goes later.
func (s *Set) DiscardLog(number uint64) {
	if f := s.Values.Find(number); f == nil || !f.IsLog() {
		s.Discard(manifest.Log(number))
	}
}

// KeepLog gives a sealed log a second name, as a value file. Unless the log is
// known to be synced, or where links cannot be made, that is a copy.
func (s *Set) KeepLog(log *blob.File, dataBytes int64, synced bool) error {
	from := log.Listed().File
	to := manifest.NewValueFile(from.Number)
	linked := synced && s.Metered.FS.Link(s.Dir.PathOf(from), s.Dir.PathOf(to)) == nil
	var err error
	if !linked {
		err = vfs.Copy(context.Background(), s.Metered.FS, s.Dir.PathOf(from), s.Metered.FS, s.Dir.PathOf(to))
	}
	if err == nil {
		err = log.Become(to, dataBytes)
	}
	if err != nil {
		s.Abandon(to)
	} else if linked {
		s.Disk.Transfer(s.Dir.PathOf(from), s.Dir.PathOf(to))
	}
	return err
}
