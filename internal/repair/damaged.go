package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/winnow/winnow/internal/clock"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// A damagedStore is what is left of a store.
type damagedStore struct {
	dir        manifest.Dir
	logged     *memtable.Memtable
	tables     []table                  // newest first
	valueFiles map[uint64]manifest.File // and logs, by number
	clock      clock.Saved
	prefixRule kv.PrefixRule
	label      []byte
	damage     []*kv.CorruptError
	// Nothing says which keys a lost log record held. Without the manifest,
	// nothing says whether a file is missing, or should have been deleted.
	anyKeySuspect bool
}

type table struct {
	*sstable.Salvage // nil if the file is gone
	manifest.File
	bounds kv.Range
}

// isDamage tells lost bytes from errors that the user can put right, such as a
// want of permission. Those end the repair, rather than lose data needlessly.
func isDamage(err error) bool {
	return errors.Is(err, kv.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO)
}

func (w *damagedStore) open(ctx context.Context) error {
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
	w.clock, w.label, w.prefixRule = m.Clock, m.Label, m.PrefixRule
	w.valueFiles = map[uint64]manifest.File{}
	for _, number := range m.Logs {
		w.valueFiles[number] = manifest.Log(number)
	}
	for _, listed := range m.ValueFiles {
		w.valueFiles[listed.Number] = listed.File
	}
	if err := w.readLogs(m); err != nil {
		return err
	}
	for listed := range m.Tables {
		name := w.dir.PathOf(listed.File)
		salvage, err := sstable.OpenSalvage(w.dir.FS, name, listed.Number, listed.ID)
		switch {
		case isDamage(err):
			w.note(name, err)
		case err != nil:
			return err
		case salvage.Described:
			listed.Bounds = salvage.Bounds
		default:
			salvage.Bounds = listed.Bounds
		}
		w.tables = append(w.tables, table{salvage, listed.File, listed.Bounds})
		w.tables[len(w.tables)-1].clip(listed.ClippedAt)
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	if guessed {
		w.arrange()
	}
	return nil
}

func (t *table) clip(start []byte) {
	t.bounds = t.bounds.Intersect(kv.Range{Start: start})
	if t.Salvage != nil {
		t.Clip(start)
	}
}

// arrange orders and clips the tables by what they say of themselves, for want of a manifest.
func (w *damagedStore) arrange() {
	w.tables = slices.DeleteFunc(w.tables, func(t table) bool { return t.Salvage == nil })
	slices.SortFunc(w.tables, func(a, b table) int { return cmp.Or(cmp.Compare(b.Epoch, a.Epoch), cmp.Compare(b.Number, a.Number)) })
	byNumber := map[uint64]*table{}
	for i := range w.tables {
		byNumber[w.tables[i].Number] = &w.tables[i]
	}
	for _, output := range w.tables {
		for _, number := range output.Clipped {
			if input := byNumber[number]; input != nil {
				input.clip(output.ClippedAt)
			}
		}
	}
}

// listFiles makes up a manifest that names every numbered file in the directory.
func (w *damagedStore) listFiles() (*manifest.Manifest, error) {
	names, err := w.dir.FS.List(w.dir.Path)
	if err != nil {
		return nil, err
	}
	m := new(manifest.Manifest)
	for _, name := range names {
		switch file, ours := manifest.ParseName(name); {
		case !ours:
		case file.Ext == manifest.LogExt:
			m.Logs = append(m.Logs, file.Number)
		case file.Ext == manifest.ValueExt:
			m.ValueFiles = append(m.ValueFiles, manifest.ValueFile{File: file})
		default:
			m.Runs = append(m.Runs, manifest.Run{Tables: []manifest.Table{{File: file}}})
		}
	}
	if len(m.Logs)+len(m.Runs) == 0 && !slices.Contains(names, manifest.FileName) {
		return nil, fmt.Errorf("no store is there: %w", fs.ErrNotExist)
	}
	return m, nil
}

// readLogs replays the logs as Open would or, if that meets damage, takes every
// record that is whole.
func (w *damagedStore) readLogs(m *manifest.Manifest) error {
	add := func(record wal.Record) { w.logged.AddAll(record.Data) }
	w.logged = memtable.New()
	if !w.anyKeySuspect { // else the logs may not be a chain
		err := w.dir.Replay(m, add)
		if !isDamage(err) {
			w.logged.Publish()
			return err
		}
		w.note(w.dir.Path, err)
		w.logged, w.anyKeySuspect = memtable.New(), true
	}
	for _, number := range m.Logs {
		data, err := w.readAround(w.dir.PathOf(manifest.Log(number)))
		if err != nil && !isDamage(err) {
			return err
		}
		wal.Salvage(data, add)
	}
	w.logged.Publish()
	return nil
}

// pageBytes is the least that the system fails to read.
const pageBytes = 4 << 10

// readAround returns a file's bytes, with zeros for each page that cannot be read.
func (w *damagedStore) readAround(name string) ([]byte, error) {
	file, err := w.dir.FS.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	data := make([]byte, file.Size())
	for at := 0; at < len(data); at += pageBytes {
		page := data[at:min(at+pageBytes, len(data))]
		if _, err := file.ReadAt(page, int64(at)); isDamage(err) {
			clear(page)
			w.note(name, &kv.CorruptError{File: name, Offset: int64(at), Err: err})
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return data, nil
}

func (w *damagedStore) close() {
	for _, t := range w.tables {
		if t.Salvage != nil {
			_ = t.Close() // only read
		}
	}
}
