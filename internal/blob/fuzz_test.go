package blob

import (
	"bytes"
	"errors"
	"testing"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

var fuzzedName = manifest.File{Number: 7, ID: 1, Ext: manifest.ValueExt}

// sampleFile returns a value file that holds one value, and the pointer to that.
func sampleFile(t testing.TB, value []byte, compress bool) ([]byte, kv.Pointer) {
	dir := manifest.Dir{FS: vfs.NewMem(), Path: "."}
	w, err := Create(dir, fuzzedName, compress)
	if err != nil {
		t.Fatal(err)
	}
	p, addErr := w.Add(value, len(value))
	file, err := w.Finish()
	if err := errors.Join(addErr, err); err != nil {
		t.Fatal(err)
	}
	got, getErr := file.AppendValue(nil, p)
	data, err := vfs.ReadFrom(dir.FS, dir.PathOf(fuzzedName), 0)
	if err := errors.Join(getErr, err, file.Close()); err != nil || !bytes.Equal(got, value) {
		t.Fatalf("%q came back as %q, %v", value, got, err)
	}
	return data, p
}

// FuzzValueFile follows any pointer into any file. It must give as many bytes as the pointer says, or report damage.
func FuzzValueFile(f *testing.F) {
	for _, compress := range []bool{false, true} {
		data, p := sampleFile(f, bytes.Repeat([]byte("value"), 40), compress)
		f.Add(data, p.Append(nil), false)
		f.Add(data[:len(data)-1], p.Append(nil), false)
		p.Stored--
		f.Add(data, p.Append(nil), true)
	}
	f.Fuzz(func(t *testing.T, data, pointer []byte, fixChecksum bool) {
		sampleFile(t, data, true)
		p := (&kv.Entry{Apart: true, Value: pointer}).Pointer()
		if fixChecksum && p.Offset+int64(p.Stored) <= int64(len(data)) {
			p.Checksum = kv.Checksum(data[p.Offset:][:p.Stored], 0)
		}
		dir := manifest.Dir{FS: vfs.NewMem(), Path: "."}
		if err := vfs.WriteFile(dir.FS, dir.PathOf(fuzzedName), bytes.NewReader(data)); err != nil {
			t.Fatal(err)
		}
		const before = "before"
		value, size := []byte(before), 0
		file, err := Open(dir, manifest.ValueFile{File: fuzzedName, Size: int64(len(data))})
		if err == nil {
			value, err = file.AppendValue(value, p)
		}
		if err == nil {
			size = p.Size
		} else if !errors.Is(err, kv.ErrCorrupt) && !errors.Is(err, kv.ErrVersion) {
			t.Fatal(err)
		}
		if len(value) != len(before)+size || !bytes.HasPrefix(value, []byte(before)) {
			t.Fatalf("%+v gave %q, %v", p, value, err)
		}
	})
}
