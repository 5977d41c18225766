package winnow

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/vfs"
)

// locate returns the directory at path. On the real filesystem the path is made
// absolute, since the working directory may change while the store is open.
func locate(fsys vfs.FS, path string) (_ manifest.Dir, err error) {
	switch {
	case path == "":
		err = errors.New("no directory was named")
	case fsys == vfs.OS:
		path, err = absolute(path)
	default:
		path = filepath.Clean(path)
	}
	return manifest.Dir{FS: fsys, Path: path}, err
}

// absolute is filepath.Abs, except that ".." after a symbolic link means what it
// does to the system: the parent of the link's target. Windows drops it as Abs does.
func absolute(path string) (string, error) {
	parts := strings.Split(path, "/")
	if !slices.Contains(parts, "..") || runtime.GOOS == "windows" {
		return filepath.Abs(path)
	}
	if !filepath.IsAbs(path) {
		wd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		parts = slices.Insert(parts, 0, wd)
	}
	rest := len(parts)
	for parts[rest-1] != ".." {
		rest--
	}
	parent, err := filepath.EvalSymlinks(strings.Join(parts[:rest], "/"))
	return filepath.Join(parent, strings.Join(parts[rest:], "/")), err
}
