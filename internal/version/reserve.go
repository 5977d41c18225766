package version

import (
	"io"
	"math/rand/v2"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/vfs"
)

// reserveBytes is enough for the manifest of an empty store, on any filesystem.
const reserveBytes = 16 << 10

// KeepReserve makes the reserve file if it is missing and there is room. Where
// another program has taken the last of the volume, deleting that file is the
// only way to write the manifest that frees the rest.
func (s *Set) KeepReserve() {
	s.editing.Lock()
	defer s.editing.Unlock()
	path := s.Dir.Join(manifest.ReserveName)
	if s.Disk.Size(path) >= reserveBytes || !s.mayDelete() || s.Disk.Disk().Free < 4*reserveBytes {
		return
	}
	_ = s.Disk.Remove(path) // a crash may have left a part of it
	// Noise, since a filesystem may store zeros in no space.
	if vfs.WriteFile(s.Disk, path, io.LimitReader(rand.NewChaCha8([32]byte{}), reserveBytes)) != nil {
		_ = s.Disk.Remove(path) // the next call tries again
	}
}

// spendReserve reports whether it has freed any space. The editing lock is held.
func (s *Set) spendReserve() bool {
	return s.Err() == nil && s.Disk.Remove(s.Dir.Join(manifest.ReserveName)) == nil &&
		s.FailUnlessShortage(vfs.SyncDir(s.Dir.FS, s.Dir.Path)) == nil
}
