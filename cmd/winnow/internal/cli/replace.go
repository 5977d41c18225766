package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/winnow/winnow/vfs"
)

// keepMode gives a new file the mode of the one it replaces, or else the usual one.
const keepMode fs.FileMode = 0

// replacement is a file that takes another's place only once it is whole and on
// the disk. It is written under a hidden name beside it.
type replacement struct {
	*os.File
	target string
}

// newReplacement starts the file that will replace path, or what a link there leads to.
func newReplacement(path string, mode fs.FileMode) (*replacement, error) {
	target, old, err := replaceable(path)
	if err != nil {
		return nil, err
	}
	if mode == keepMode && old != nil {
		mode = old.Mode().Perm()
	}
	dir, _ := filepath.Split(target) // not cleaned, which would mistake ".." after a link
	file, err := os.OpenFile(dir+".winnow-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(mode, 0o666))
	if err != nil {
		return nil, err
	}
	r := &replacement{file, target}
	if mode != keepMode {
		err = file.Chmod(mode) // whatever the umask
	}
	if err != nil {
		r.abandon()
		return nil, err
	}
	return r, nil
}

// replaceable follows path to a regular file that may be written, or to none.
func replaceable(path string) (target string, old fs.FileInfo, err error) {
	if path == "" {
		return "", nil, errors.New("the name is empty")
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, nil, nil
	}
	old, err = os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil, errors.New("it is a symbolic link that leads nowhere")
	case err != nil:
		return "", nil, err
	case !old.Mode().IsRegular():
		return "", nil, errors.New("it is not a regular file")
	}
	// A rename alone would replace even a file that is read-only.
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return "", nil, err
	}
	target, err = filepath.EvalSymlinks(path)
	return target, old, cmp.Or(err, file.Close())
}

// commit puts the file in place, so that it survives power loss.
func (r *replacement) commit() error {
	if err := cmp.Or(r.Sync(), r.Close()); err != nil {
		return err
	}
	if err := vfs.OS.Rename(r.Name(), r.target); err != nil {
		return err
	}
	dir, _ := filepath.Split(r.target)
	return vfs.OS.SyncDir(cmp.Or(dir, "."))
}

// abandon removes the file, unless it is in place.
func (r *replacement) abandon() {
	_ = r.Close()
	_ = os.Remove(r.Name())
}
