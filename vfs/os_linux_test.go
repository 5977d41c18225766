package vfs_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/winnow/winnow/vfs"
)

func TestWhatRootCreatesBelongsToTheDirectorysOwner(t *testing.T) {
	if childPath != "" {
		if got := picture(t, vfs.OS, childPath); got != "lock= table=1" {
			t.Errorf("the directory holds %q", got)
		}
		succeed(t, errorOf(vfs.OS.Lock(filepath.Join(childPath, "lock"))))
		return
	}
	path := sharedTempDir(t)
	if err := os.Chown(path, serviceUser, serviceGroup); err != nil {
		t.Skip(err)
	}
	dir := openDir(t, vfs.OS, path)
	table := filepath.Join(path, "table")
	save(t, dir, table, "1")
	failWith(t, errorOf(dir.Create(table, vfs.Bulk)), fs.ErrExist)
	lock, err := dir.Lock(filepath.Join(path, "lock"))
	succeed(t, err)
	succeed(t, lock.Close(), dir.Close())
	var stat unix.Stat_t
	succeed(t, unix.Stat(table, &stat))
	if stat.Uid != serviceUser || stat.Gid != serviceGroup || stat.Mode&0o777 != 0o600 {
		t.Errorf("the file belongs to %d:%d, with mode %o", stat.Uid, stat.Gid, stat.Mode)
	}
	runAsService(t, path)
}

func TestAReaderNeedsNoWritePermission(t *testing.T) {
	if childPath != "" {
		succeed(t, vfs.SyncFile(vfs.OS, childPath), errorOf(vfs.Pin(vfs.OS, childPath, []uint64{2})))
		wantPinned(t, vfs.OS, childPath, 2)
		return
	}
	name := filepath.Join(sharedTempDir(t), "f")
	succeed(t, os.WriteFile(name, nil, 0o644), os.Chmod(name, 0o644))
	runAsService(t, name)
}

func TestSyncFileAcceptsAReadOnlyVolume(t *testing.T) {
	volume := mountExt4(t)
	name := filepath.Join(volume, "f")
	save(t, vfs.OS, name, "1")
	runOrSkip(t, "mount", "-o", "remount,ro", volume)
	succeed(t, vfs.SyncFile(vfs.OS, name))
}

func TestPinsEndWithTheirProcess(t *testing.T) {
	if childPath != "" {
		pins, err := vfs.Pin(vfs.OS, childPath, []uint64{3})
		succeed(t, err)
		fmt.Fprintln(os.Stderr, "pinned")
		succeed(t, errorOf(io.Copy(io.Discard, os.Stdin)), pins.Close())
		return
	}
	name := filepath.Join(t.TempDir(), "f")
	save(t, vfs.OS, name, "")
	cmd := child(t, name)
	input, err := cmd.StdinPipe()
	succeed(t, err)
	defer input.Close() //nolint:errcheck // only keeps the child waiting
	output, err := cmd.StderrPipe()
	succeed(t, err)
	succeed(t, cmd.Start(), errorOf(bufio.NewReader(output).ReadString('\n')))
	wantPinned(t, vfs.OS, name, 3)
	succeed(t, cmd.Process.Kill())
	_ = cmd.Wait() // reports the kill
	wantPinned(t, vfs.OS, name)
}

func TestFreeBytesOfRealVolumes(t *testing.T) {
	failWith(t, errorOf(vfs.FreeBytes(vfs.OS, filepath.Join(t.TempDir(), "missing"))), fs.ErrNotExist)
	for volume, want := range map[string]int64{
		mount(t, "-t", "tmpfs", "-o", "size=1m", "tmpfs"): 1 << 20,
		mount(t, "-t", "tmpfs", "-o", "size=0", "tmpfs"):  math.MaxInt64,
		mount(t, "-t", "ramfs", "ramfs"):                  math.MaxInt64,
	} {
		if got := freeBytes(t, vfs.OS, volume); got != want {
			t.Errorf("%d bytes are free, want %d", got, want)
		}
	}
}

// exhaustDescriptors takes every free descriptor until the test ends.
func exhaustDescriptors(t *testing.T) {
	var limit syscall.Rlimit
	succeed(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	succeed(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: limit.Max}))
	t.Cleanup(func() { succeed(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) })
	for {
		fd, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if errors.Is(err, unix.EMFILE) {
			return
		}
		succeed(t, err)
		t.Cleanup(func() { succeed(t, unix.Close(fd)) })
	}
}

func TestOpeningTakesPooledDescriptorsWhenThereAreNoOthers(t *testing.T) {
	t.Chdir(t.TempDir())
	succeed(t, os.Mkdir("db", 0o700))
	dir := openDir(t, vfs.OS, "db")
	save(t, dir, "elsewhere", "1")
	succeed(t, os.Symlink("../elsewhere", "db/table"))
	r, err := dir.Open("db/table")
	succeed(t, err, os.Rename("db", "old"))
	t.Chdir(t.TempDir())
	exhaustDescriptors(t)

	w := begin(t, dir, "db/log", "")
	failWith(t, errorOf(dir.List("db")), unix.EMFILE)
	succeed(t, dir.SyncDir("db"), errorOf(vfs.FreeBytes(dir, "db")), w.Close())
	succeed(t, errorOf(r.ReadAt(make([]byte, 1), 0)), errorOf(dir.List("db")))
	succeed(t, r.Close(), dir.Close())
}

func TestMkdirAllSyncsTheDirectoriesBehindSymlinks(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	succeed(t, err)
	t.Chdir(root)
	succeed(t, os.MkdirAll("real/target", 0o700), os.Symlink("real/target", "link"))
	for dir, want := range map[string][]string{
		"link":     {"real"},
		"link/a":   {"real", "real/target"},
		"link/b/c": {"real", "real/target", "real/target/b"},
	} {
		var synced []string
		succeed(t, vfs.MkdirAll(vfs.Faulty(vfs.OS, func(op vfs.Op, name string) error {
			if resolved, err := filepath.EvalSymlinks(name); err == nil && op == vfs.OpSyncDir {
				synced = append(synced, resolved)
			}
			return nil
		}), dir), errorOf(vfs.OS.List(dir)))
		for _, name := range want {
			if !slices.Contains(synced, name) {
				t.Errorf("making %s synced %q, but not %s", dir, synced, name)
			}
		}
	}
}
