package blob

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
)

// Files are the open files that a store's pointers lead to. They are safe for concurrent use.
//
// A new pointer to an old value, as Touch makes, could arrive just as the value's
// file is dropped. So its writer first holds the file, and must copy the value
// instead if the file is already leaving.
type Files struct {
	dir      manifest.Dir
	byNumber sync.Map // of *File
	closed   atomic.Bool
	// Released is set when a hold ends, which may leave a listed file unused.
	Released atomic.Bool

	mu  sync.Mutex
	all []*File // by number
}

// NewFiles returns no files of the store in dir.
func NewFiles(dir manifest.Dir) *Files { return &Files{dir: dir} }

// OpenAll opens the value files that a manifest lists.
func (s *Files) OpenAll(listed []manifest.ValueFile) error {
	for _, file := range listed {
		f, err := Open(s.dir, file)
		if err != nil {
			return err
		}
		s.Add(f)
	}
	return nil
}

// OpenLog lets pointers lead into a log, if they cannot yet. One goroutine calls it at a time.
func (s *Files) OpenLog(number uint64) error {
	if s.Find(number) != nil {
		return nil
	}
	f, err := OpenUnchecked(s.dir, manifest.Log(number))
	if err == nil {
		s.Add(f)
	}
	return err
}

// Add adds open files.
func (s *Files) Add(files ...*File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range files {
		number := f.Listed().Number
		place, _ := slices.BinarySearchFunc(s.all, number, func(f *File, n uint64) int { return cmp.Compare(f.Listed().Number, n) })
		s.all = slices.Insert(s.all, place, f)
		s.byNumber.Store(number, f)
	}
}

// Find returns the file of a number, or nil.
func (s *Files) Find(number uint64) *File {
	found, _ := s.byNumber.Load(number)
	f, _ := found.(*File)
	return f
}

// Locate returns the file that a pointer leads to.
func (s *Files) Locate(p kv.Pointer) (*File, error) {
	if f := s.Find(p.File); f != nil {
		return f, nil
	}
	if s.closed.Load() {
		return nil, kv.ErrClosed
	}
	return nil, kv.Corruptf(s.dir.Join(manifest.FileName), 0, "a key points into value file %d, which is not listed", p.File)
}

// AppendValue appends the value that an entry points to. On an error it returns dst as it was.
func (s *Files) AppendValue(dst []byte, entry *kv.Entry) ([]byte, error) {
	p := entry.Pointer()
	f, err := s.Locate(p)
	if err != nil {
		return dst, err
	}
	return f.AppendValue(dst, p)
}

// Hold keeps a file in the manifest until Release. It fails if the file is leaving.
func (s *Files) Hold(number uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.Find(number)
	if f == nil || f.leaving {
		return false
	}
	f.holds++
	return true
}

// Release ends holds.
func (s *Files) Release(numbers ...uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range numbers {
		if f := s.Find(number); f != nil { // or else the store is closed
			f.holds--
			s.Released.Store(true)
		}
	}
}

// Dismiss lets no more holds be taken on a file, whose values are being moved out.
// It reports whether none is left.
func (s *Files) Dismiss(number uint64) (unheld bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.Find(number)
	if f == nil {
		return true
	}
	f.leaving = true
	return f.holds == 0
}

// Leaving reports whether a file is dismissed, or no longer listed.
func (s *Files) Leaving(f *File) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return f.leaving
}

// List returns the value files for the next manifest: those that are held, or
// that used returns. It dismisses the rest, and the logs that are not among logs.
//
// used is called under the lock, so it sees the pointer of any hold that has ended.
func (s *Files) List(logs []uint64, used func() *kv.Tally) (listed []manifest.ValueFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.all) == 0 {
		return nil
	}
	tally := used()
	for _, f := range s.all {
		switch file := f.Listed(); {
		case file.Ext == manifest.LogExt:
			f.leaving = f.leaving || !slices.Contains(logs, file.Number)
		case f.holds > 0 || tally.Has(file.Number):
			listed = append(listed, file)
		default:
			f.leaving = true
		}
	}
	return listed
}

// Retire removes the files that have left, and that needed no longer returns. The
// caller closes them. lingering have left too, but are still read.
func (s *Files) Retire(named func(number uint64) bool, needed func() *kv.Tally) (retired []*File, lingering []manifest.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tally := sync.OnceValue(needed)
	s.all = slices.DeleteFunc(s.all, func(f *File) bool {
		file := f.Listed().File
		switch {
		case !f.leaving || named(file.Number):
			return false
		case f.holds > 0 || tally().Has(file.Number):
			lingering = append(lingering, file)
			return false
		}
		retired = append(retired, f)
		s.byNumber.Delete(file.Number)
		return true
	})
	return retired, lingering
}

// Close closes every file.
func (s *Files) Close() (err error) {
	s.closed.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.all {
		err = errors.Join(err, f.Close())
	}
	s.all = nil
	s.byNumber.Clear()
	return err
}
