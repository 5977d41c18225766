package repair

import (
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
)

// A follower shows each value that is stored apart as if it were beside its key.
// A key whose value cannot be read is left out, so nothing older shows there.
type follower struct {
	kv.Cursor
	store *damagedStore
	now   kv.Time // by which a value is no longer wanted

	files   map[uint64]*blob.File // nil for one that cannot be opened
	damaged map[uint64]bool
	lost    []kv.Range
	entry   kv.Entry
	inline  bool // the current entry is the cursor's own
	err     error
}

func (w *damagedStore) follow(cursor kv.Cursor, now kv.Time) *follower {
	return &follower{Cursor: cursor, store: w, now: now, files: map[uint64]*blob.File{}, damaged: map[uint64]bool{}}
}

func (f *follower) Seek(key []byte, dir kv.Direction) *kv.Entry {
	return f.land(f.Cursor.Seek(key, dir))
}
func (f *follower) Step() *kv.Entry { return f.land(f.Cursor.Step()) }

func (f *follower) land(entry *kv.Entry) *kv.Entry {
	for ; entry != nil && entry.Apart && entry.Live(f.now); entry = f.Cursor.Step() {
		p := entry.Pointer()
		value, err := f.read(p)
		if err == nil {
			f.entry, f.inline = kv.Entry{Kind: kv.Put, Key: entry.Key, Value: value, Expiry: entry.Expiry}, false
			return &f.entry
		}
		if !isDamage(err) {
			f.err = err
			return nil
		}
		if !f.damaged[p.File] {
			f.damaged[p.File] = true
			f.store.note(f.store.dir.PathOf(f.store.valueFiles[p.File]), err)
		}
		end := kv.Successor(entry.Key)
		f.lost = append(f.lost, kv.Range{Start: end[:len(entry.Key)], End: end})
	}
	f.inline = true
	return entry
}

func (f *follower) read(p kv.Pointer) (_ []byte, err error) {
	if f.files[p.File] == nil {
		name, listed := f.store.valueFiles[p.File]
		if !listed {
			return nil, kv.Corruptf(f.store.dir.Join(manifest.FileName), 0, "value file %d is missing", p.File)
		}
		f.files[p.File], err = blob.OpenUnchecked(f.store.dir, name)
		if err != nil {
			return nil, err
		}
	}
	return f.files[p.File].AppendValue(f.entry.Value[:0], p)
}

func (f *follower) Value() ([]byte, error) {
	if f.inline {
		return f.Cursor.Value()
	}
	return f.entry.Value, nil
}

func (f *follower) Err() error {
	if f.err != nil {
		return f.err
	}
	return f.Cursor.Err()
}

func (f *follower) close() {
	for _, file := range f.files {
		if file != nil {
			_ = file.Close() // only read
		}
	}
}
