// Package manifest stores the list of a store's files, and names them.
//
// The manifest is written whole and renamed into place, so it stays as small as
// the store's shape, and a bad checksum in it is always damage.
package manifest

import (
	"bytes"
	"errors"
	"io/fs"
	"math"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

var format = kv.Format{Magic: "WinnowMF", Version: 1}

// A Manifest says which files make up a store.
type Manifest struct {
	// NextNumber is greater than that of any file named so far.
	NextNumber uint64
	// FlushedBytes and MergedBytes count the tables written in the store's life.
	FlushedBytes, MergedBytes int64
	// Logs hold the writes that no table does, oldest first. A log is named
	// here before it is used, so a lost one is noticed.
	Logs []uint64
	// Runs are newest first, each in key order.
	Runs [][]Table
}

// A Table is one table of a run.
type Table struct {
	Number uint64
	Size   int64
	Bounds kv.Range
}

// Encode returns the manifest's stored form.
func (m *Manifest) Encode() []byte {
	data := kv.AppendNumbers(format.AppendMagic(nil), int64(m.NextNumber), m.FlushedBytes, m.MergedBytes, int64(len(m.Logs)))
	data = kv.AppendNumbers(kv.AppendNumbers(data, m.Logs...), len(m.Runs))
	for _, run := range m.Runs {
		data = kv.AppendNumbers(data, len(run))
		for _, table := range run {
			data = kv.AppendRange(kv.AppendNumbers(data, int64(table.Number), table.Size), table.Bounds)
		}
	}
	return kv.AppendChecksum(data, 0, 0)
}

// Decode reads the stored form, which came from the named file.
func Decode(data []byte, name string) (*Manifest, error) {
	if err := format.CheckMagic(data, name, 0); err != nil {
		return nil, err
	}
	data, ok := kv.CutChecksum(data, 0)
	if !ok || len(data) < kv.MagicBytes {
		return nil, kv.Corruptf(name, kv.MagicBytes, "the manifest fails its checksum")
	}
	m := new(Manifest)
	if !m.decode(&kv.Fields{Data: data[kv.MagicBytes:]}) {
		return nil, kv.Corruptf(name, kv.MagicBytes, "the manifest is malformed")
	}
	return m, nil
}

func (m *Manifest) decode(f *kv.Fields) bool {
	m.NextNumber = uint64(f.Number(maxNumber))
	m.FlushedBytes, m.MergedBytes = f.Number(math.MaxInt64), f.Number(math.MaxInt64)
	seen, valid := map[uint64]bool{}, true
	number := func() uint64 {
		n := uint64(f.Number(maxNumber))
		valid, seen[n] = valid && n < m.NextNumber && !seen[n], true
		return n
	}
	for logs := f.Count(); logs > 0 && valid; logs-- {
		m.Logs = append(m.Logs, number())
	}
	for runs := f.Count(); runs > 0 && valid; runs-- {
		var run []Table
		for tables := f.Count(); tables > 0 && valid; tables-- {
			table := Table{number(), f.Number(math.MaxInt64), f.Range()}
			valid = valid && (len(run) == 0 || !kv.Before(table.Bounds.Start, run[len(run)-1].Bounds.End))
			run = append(run, table)
		}
		m.Runs, valid = append(m.Runs, run), valid && len(run) > 0
	}
	return valid && f.Done()
}

// Load reads the directory's manifest.
func (d Dir) Load() (*Manifest, error) {
	data, err := vfs.ReadFrom(d.FS, d.Join(FileName), 0)
	if err != nil {
		return nil, err
	}
	return Decode(data, d.Join(FileName))
}

// Stage writes m beside the manifest, and syncs it and the names of the files
// that it lists. The store has not changed, whether or not it fails.
func (d Dir) Stage(m *Manifest) error {
	if err := d.FS.Remove(d.Join(StagedName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := vfs.WriteFile(d.FS, d.Join(StagedName), bytes.NewReader(m.Encode())); err != nil {
		return err
	}
	return vfs.SyncDir(d.FS, d.Path)
}

// Commit makes the staged manifest the store's. If it fails, a crash may leave either.
func (d Dir) Commit() error {
	if err := d.FS.Rename(d.Join(StagedName), d.Join(FileName)); err != nil {
		return err
	}
	return vfs.SyncDir(d.FS, d.Path)
}

// Save stages and commits m.
func (d Dir) Save(m *Manifest) error {
	if err := d.Stage(m); err != nil {
		return err
	}
	return d.Commit()
}
