package repair

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/winnow/winnow/internal/catalog"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
	"github.com/winnow/winnow/wal"
)

// A wreck is what is left of a store.
type wreck struct {
	dir    manifest.Dir
	logged *memtable.Memtable
	tables []table // newest first
	damage []*kv.CorruptError
	// Nothing says which keys a lost log record held. Without the manifest,
	// nothing says whether a file is missing, or should have been deleted.
	anyKeySuspect bool
}

type table struct {
	*sstable.Salvage // nil if the file is gone
	number           uint64
	bounds           kv.Range
}

// isDamage tells lost bytes from errors that the user can put right, such as a
// want of permission. Those end the repair, rather than lose data needlessly.
func isDamage(err error) bool {
	return errors.Is(err, kv.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO)
}

func (w *wreck) open() error {
	m, err := w.dir.Load()
	guessed := isDamage(err)
	if guessed {
		w.note(w.dir.Join(manifest.FileName), err)
		w.anyKeySuspect = true
		m, err = w.listFiles()
	}
	if err != nil {
		return err
	}
	if err := w.readLogs(catalog.Chain(w.dir, m)); err != nil {
		return err
	}
	for _, listed := range slices.Concat(m.Runs...) {
		name := w.dir.Table(listed.Number)
		salvage, err := sstable.OpenSalvage(w.dir.FS, name, listed.Number)
		if isDamage(err) {
			w.note(name, err)
		} else if err != nil {
			return err
		} else if !salvage.Described {
			salvage.Bounds = listed.Bounds
		}
		w.tables = append(w.tables, table{salvage, listed.Number, listed.Bounds})
	}
	if guessed {
		w.tables = slices.DeleteFunc(w.tables, func(t table) bool { return t.Salvage == nil })
		slices.SortFunc(w.tables, func(a, b table) int { return cmp.Or(cmp.Compare(b.Epoch, a.Epoch), cmp.Compare(b.number, a.number)) })
	}
	return nil
}

// listFiles makes up a manifest that names every log and table in the directory.
func (w *wreck) listFiles() (*manifest.Manifest, error) {
	names, err := w.dir.FS.List(w.dir.Path)
	if err != nil {
		return nil, err
	}
	m := new(manifest.Manifest)
	for _, name := range names {
		if number, ext, ours := manifest.ParseName(name); ours && ext == manifest.LogExt {
			m.Logs = append(m.Logs, number)
		} else if ours {
			m.Runs = append(m.Runs, []manifest.Table{{Number: number}})
		}
	}
	if len(m.Logs)+len(m.Runs) == 0 && !slices.Contains(names, manifest.FileName) {
		return nil, fmt.Errorf("no store is there: %w", fs.ErrNotExist)
	}
	return m, nil
}

// readLogs replays the logs as Open would or, if that meets damage, takes every
// record that is whole.
func (w *wreck) readLogs(chain []wal.File) error {
	w.logged = memtable.New(0)
	if !w.anyKeySuspect { // else the logs may not be a chain
		err := wal.Replay(w.dir.FS, chain, func(r wal.Record) { r.Each(w.logged.Add) })
		if w.logged.Publish(); !isDamage(err) {
			return err
		}
		w.note(w.dir.Path, err)
		w.logged, w.anyKeySuspect = memtable.New(0), true
	}
	for _, log := range chain {
		data, err := vfs.ReadFrom(w.dir.FS, log.Name, 0)
		if err != nil && !isDamage(err) {
			return err
		}
		wal.Salvage(data, func(r wal.Record) { r.Each(w.logged.Add) })
	}
	w.logged.Publish()
	return nil
}

func (w *wreck) close() {
	for _, t := range w.tables {
		if t.Salvage != nil {
			_ = t.Close() // only read
		}
	}
}
