package version

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

var errMoved = fmt.Errorf("%w: its path no longer leads to it", kv.ErrMustReopen)

// tokenName matches the empty file by which a guard knows its directory.
var tokenName = regexp.MustCompile(`^\.writer-[0-9a-f]{16}$`)

// A guard stands in for a held directory, on a filesystem that cannot hold one.
// Before it changes anything it looks for its token, which a store that has been
// put in this one's place lacks.
type guard struct {
	vfs.FS
	token string // its path; empty until it has been made
}

// newGuard returns nil if dir, which was opened on fsys, needs none.
func newGuard(fsys vfs.FS, dir manifest.Dir) *guard {
	switch fsys.(type) {
	case vfs.DirOpener, *vfs.Mem:
		return nil
	}
	return &guard{FS: dir.FS}
}

// start makes the token, before any other goroutine uses the guard.
func (g *guard) start(dir manifest.Dir) error {
	name := fmt.Sprintf(".writer-%016x", manifest.NewID())
	err := CreateLock(dir, name)
	if err == nil {
		g.token = dir.Join(name)
	}
	return err
}

// Close removes the token. If it cannot, the next writer does.
func (g *guard) Close() error {
	_ = g.FS.Remove(g.token)
	return nil
}

func (g *guard) check() error {
	if g.token == "" {
		return nil
	}
	file, err := g.Open(g.token)
	if errors.Is(err, fs.ErrNotExist) {
		return errMoved
	} else if err != nil {
		return err
	}
	return file.Close()
}

func (g *guard) Create(name string, use vfs.Use) (vfs.Writer, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	return g.FS.Create(name, use)
}

func (g *guard) Remove(name string) error {
	if err := g.check(); err != nil {
		return err
	}
	return g.FS.Remove(name)
}

func (g *guard) Rename(from, to string) error {
	if err := g.check(); err != nil {
		return err
	}
	return g.FS.Rename(from, to)
}

func (g *guard) FreeBytes(dir string) (int64, error) { return vfs.FreeBytes(g.FS, dir) }
