package compaction

import (
	"slices"

	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// Values is the part of an output that deals with large values.
type Values struct {
	// Moves says which files of From are to be emptied. Other pointers are copied
	// as they are, and so are all if it is nil.
	From  *blob.Files
	Moves func(*blob.File) bool
	// Compress lets the values that shrink the most be compressed.
	Compress bool

	// Files are the value files written so far: synced, and open.
	Files []*blob.File

	writer          *blob.Writer // nil between files
	stored, pointer []byte
	entry           kv.Entry
}

// empties reports whether a table points into a file that is to be emptied.
func (v *Values) empties(t *sstable.Table) bool {
	return v.Moves != nil && slices.ContainsFunc(t.ValueFiles, func(use kv.FileUse) bool {
		file := v.From.Find(use.File)
		return file != nil && v.Moves(file)
	})
}

// placeApart returns what a table is to hold of an entry whose value is large, or
// is already apart, and how many bytes that added to a value file.
func (o *Output) placeApart(entry *kv.Entry, value []byte) (_ *kv.Entry, written int, _ error) {
	v, size := &o.Values, len(value)
	if entry.Apart {
		if v.Moves == nil {
			return entry, 0, nil
		}
		p := entry.Pointer()
		file, err := v.From.Locate(p)
		if err != nil || !v.Moves(file) {
			return entry, 0, err
		}
		v.stored, err = file.AppendStored(v.stored[:0], p)
		if err != nil {
			return nil, 0, err
		}
		value, size = v.stored, p.Size
	}
	p, err := o.addValue(value, size)
	v.pointer = p.Append(v.pointer[:0])
	v.entry = kv.Entry{Kind: kv.Put, Apart: true, Key: entry.Key, Value: v.pointer, Expiry: entry.Expiry}
	return &v.entry, p.Stored, err
}

func (o *Output) addValue(stored []byte, size int) (_ kv.Pointer, err error) {
	v := &o.Values
	// A huge value gets a file to itself, since there may be no room to move it again.
	if v.writer != nil && max(v.writer.Size(), int64(len(stored))) >= o.Sizes.ValueFile {
		err = o.finishValues()
	}
	if v.writer == nil && err == nil {
		name := manifest.NewValueFile(o.NextNumber.Add(1) - 1)
		o.files = append(o.files, name)
		v.writer, err = blob.Create(o.Dir, name, v.Compress)
	}
	if err != nil {
		return kv.Pointer{}, err
	}
	return v.writer.Add(stored, size)
}

func (o *Output) finishValues() error {
	v := &o.Values
	if v.writer == nil {
		return nil
	}
	file, err := v.writer.Finish()
	v.writer = nil
	if err == nil {
		v.Files = append(v.Files, file)
	}
	return err
}

// TakeValues takes over the value files that another output has finished.
func (o *Output) TakeValues(from *Output) {
	for _, file := range from.Values.Files {
		name := file.Listed().File
		o.Values.Files, o.files = append(o.Values.Files, file), append(o.files, name)
		from.files = slices.DeleteFunc(from.files, func(f manifest.File) bool { return f == name })
	}
	from.Values.Files = nil
}

func (v *Values) discard() {
	if v.writer != nil {
		v.writer.Abort()
	}
	for _, file := range v.Files {
		_ = file.Close() // it is synced or unwanted
	}
	v.writer, v.Files = nil, nil
}
