package reliability

import (
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// These tests run the mapped and preallocated paths, which vfs.Mem does not have.

// mount returns a new volume of so many MiB, or skips the test.
func mount(t *testing.T, kind string, mebibytes int) string {
	dir, image := t.TempDir(), filepath.Join(t.TempDir(), "image")
	commands := [][]string{{"mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%dm", mebibytes), "tmpfs", dir}}
	if kind == "ext4" {
		commands = [][]string{{"mkfs.ext4", "-q", image, fmt.Sprint(mebibytes, "M")}, {"mount", "-o", "loop", image, dir}}
	}
	for _, command := range commands {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Skipf("cannot mount %s here: %v: %s", kind, err, out)
		}
	}
	t.Cleanup(func() { succeed(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// The store's promises about space hold on real volumes, whose sizes it has to ask for.
func TestRealVolumes(t *testing.T) {
	for _, kind := range []string{"tmpfs", "ext4"} {
		t.Run(kind, func(t *testing.T) {
			testSpace(t, func(t *testing.T) volume {
				root := mount(t, kind, map[string]int{"tmpfs": 64, "ext4": 80}[kind]*volumeScale())
				free, err := vfs.FreeBytes(vfs.OS, root)
				succeed(t, err)
				return volume{winnow.Options{FS: vfs.OS}, filepath.Join(root, storeDir), free}
			})
		})
	}
}

func TestClearWorksWhereAnotherProgramHasTakenTheLastOfARealVolume(t *testing.T) {
	for _, kind := range []string{"tmpfs", "ext4"} {
		t.Run(kind, func(t *testing.T) { clearWithNoRoom(t, vfs.OS, mount(t, kind, 16)) })
	}
}

func TestAFullVolume(t *testing.T) {
	for _, kind := range []string{"tmpfs", "ext4"} {
		for _, noSync := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,NoSync=%t", kind, noSync), func(t *testing.T) { fillVolume(t, mount(t, kind, 8), noSync) })
		}
	}
}

func fillVolume(t *testing.T, volume string, noSync bool) {
	dir, value, written := filepath.Join(volume, storeDir), valueText[:20<<10], 0
	ballast := func(i int) string { return filepath.Join(volume, fmt.Sprint("ballast", i)) }
	succeed(t, os.WriteFile(ballast(0), make([]byte, 2<<20), 0o600), os.WriteFile(ballast(1), make([]byte, 2<<20), 0o600))
	opts := winnow.Options{NoSync: noSync, MemtableBytes: 256 << 10}
	db := open(t, dir, opts)
	fill := func() {
		t.Helper()
		start, err := written, db.Put(numbered(written), value)
		for ; err == nil; err = db.Put(numbered(written), value) {
			written++
		}
		if failWith(t, err, syscall.ENOSPC); written == start {
			t.Fatalf("no write found room: %v", err)
		}
		wantNumbered(t, db, written, value)
		succeed(t, checkGet(db, numbered(written), cell{}))
	}
	fill()
	succeed(t, os.Remove(ballast(0)))
	fill() // without reopening

	// A checkpoint on another filesystem has to copy.
	backup := filepath.Join(t.TempDir(), "backup")
	succeed(t, db.Checkpoint(backup), db.Close())
	elsewhere := open(t, backup, opts)
	wantNumbered(t, elsewhere, written, value)
	failWith(t, elsewhere.Checkpoint(filepath.Join(volume, "no room")), syscall.ENOSPC)
	if left := filesIn(t, vfs.OS, volume, "no room"); len(left) > 0 {
		t.Errorf("a failed checkpoint left %q", left)
	}

	reader := open(t, dir, readOnly(opts))
	wantNumbered(t, reader, written, value)
	succeed(t, reader.Close(), os.Remove(ballast(1)))
	db = open(t, dir, opts)
	putNumbered(t, db, written, written+1, value)
	wantNumbered(t, db, written+1, value)
	succeed(t, db.Verify(t.Context()))
}

func TestRootLeavesAnotherUsersStoreTheirs(t *testing.T) {
	const user = 1234
	if os.Geteuid() != 0 {
		t.Skip("only root can act on another user's store")
	}
	for _, ownsDir := range []bool{true, false} {
		db, table := oneTable(t, 10, nil)
		dir := filepath.Dir(table)
		succeed(t, db.Close())
		for _, name := range filesIn(t, vfs.OS, dir, "") {
			succeed(t, os.Chown(name, user, user))
		}
		if ownsDir {
			succeed(t, os.Chown(dir, user, user))
			db = open(t, dir, winnow.Options{})
			succeed(t, db.Put(nil, nil), db.Compact(t.Context(), winnow.Range{}), db.Close())
		} else {
			failWith(t, errorOf(winnow.Open(dir, nil)), fs.ErrPermission)
		}
		for _, name := range filesIn(t, vfs.OS, dir, "") {
			var stat unix.Stat_t
			if succeed(t, unix.Stat(name, &stat)); stat.Uid != user {
				t.Errorf("%s belongs to user %d", name, stat.Uid)
			}
		}
	}
}

// oneTable returns a store on the real filesystem, and the name of its table.
func oneTable(t *testing.T, keys int, value []byte) (*winnow.DB, string) {
	dir := t.TempDir()
	db := open(t, dir, winnow.Options{NoSync: true, NoCompression: true, CacheBytes: 256 << 10})
	putNumbered(t, db, 0, keys, value)
	succeed(t, db.Flush())
	return db, filesIn(t, vfs.OS, dir, ".sst")[0]
}

func TestALiveTableCutShortGivesErrorsNotSignals(t *testing.T) {
	const keys = 5000 // far more than the cache holds
	value := valueText[:200]
	for _, size := range []int64{0, 100_000} {
		db, table := oneTable(t, keys, value)
		it := db.Scan(winnow.Range{})
		it.Last()
		held := it.Value()
		wantNumbered(t, db, keys, value) // so that its pages are known to be in memory
		succeed(t, os.Truncate(table, size))

		failures := 0
		for i := range keys {
			if err := checkGet(db, numbered(i), cell{present: true, value: value}); err != nil {
				failWith(t, err, winnow.ErrCorrupt)
				failures++
			}
		}
		if failures < keys/2 || string(held) != string(value) {
			t.Errorf("%d reads failed, and a value that was handed out is now %.20q", failures, held)
		}
		for range it.All() {
		}
		failWith(t, it.Close(), winnow.ErrCorrupt)
		failWith(t, db.Compact(t.Context(), winnow.Range{}), winnow.ErrCorrupt)
		failWith(t, db.Verify(t.Context()), winnow.ErrCorrupt)
	}
}

func TestAMappedLogCutShortDoesNotKillTheProcess(t *testing.T) {
	dir, value := t.TempDir(), valueText[:200]
	db := open(t, dir, winnow.Options{NoSync: true})
	putNumbered(t, db, 0, 100, value)
	succeed(t, os.Truncate(filesIn(t, vfs.OS, dir, ".wal")[0], 0))
	putNumbered(t, db, 100, 200, value)
	failWith(t, db.Verify(t.Context()), winnow.ErrCorrupt)
	succeed(t, db.Close())
	wantNumbered(t, open(t, dir, winnow.Options{}), 200, value)
}

// A page fault that waits for the disk holds a scheduler thread, and pread does not.
func TestColdReadsDoNotFault(t *testing.T) {
	const keys = 400
	value := valueText[:8<<10]
	db, table := oneTable(t, keys, value)
	succeed(t, db.Close())
	file, err := os.Open(table)
	succeed(t, err)
	db = open(t, filepath.Dir(table), winnow.Options{})
	succeed(t, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())

	var before, after unix.Rusage
	succeed(t, unix.Getrusage(unix.RUSAGE_SELF, &before))
	for _, i := range newRand(1).Perm(keys) {
		succeed(t, checkGet(db, numbered(i), cell{present: true, value: value}))
	}
	succeed(t, unix.Getrusage(unix.RUSAGE_SELF, &after))
	if after.Inblock == before.Inblock {
		t.Skip("this filesystem keeps its files in memory")
	}
	if faults := after.Majflt - before.Majflt; faults > keys/10 {
		t.Errorf("%d of %d reads waited in a page fault", faults, keys)
	}
}

// held returns the process's descriptors and mappings of files under dir.
func held(t *testing.T, dir string) (found []string) {
	maps, err := os.ReadFile("/proc/self/maps")
	succeed(t, err)
	lines := strings.Split(string(maps), "\n")
	for _, descriptor := range filesIn(t, vfs.OS, "/proc/self/fd", "") {
		target, err := os.Readlink(descriptor)
		if !errors.Is(err, fs.ErrNotExist) { // as is the one that listed them
			succeed(t, err)
			lines = append(lines, "descriptor "+target)
		}
	}
	for _, line := range lines {
		if strings.Contains(line, dir) {
			found = append(found, line)
		}
	}
	return found
}

func TestNoDescriptorOrMappingOutlivesClose(t *testing.T) {
	eachSeed(t, 4, 50, func(t *testing.T, seed uint64) {
		dir := t.TempDir()
		raceWithClose(t, seed, vfs.OS, filepath.Join(dir, storeDir))
		if found := held(t, dir); len(found) > 0 {
			t.Errorf("still held: %q", found)
		}
	})
}

func TestReadsGoOnWhenAFileCannotBeMapped(t *testing.T) {
	if bits.UintSize < 64 {
		t.Skip("nothing is mapped with so few addresses")
	}
	// The limit leaves the runtime room, but not this sparse file.
	const room, size = 16 << 30, 64 << 30
	name := filepath.Join(t.TempDir(), "sparse")
	succeed(t, os.WriteFile(name, []byte("text"), 0o600), os.Truncate(name, size))
	statm, err := os.ReadFile("/proc/self/statm")
	var pages uint64
	var limit unix.Rlimit
	succeed(t, err, errorOf(fmt.Sscan(string(statm), &pages)), unix.Getrlimit(unix.RLIMIT_AS, &limit))
	succeed(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: min(pages*uint64(os.Getpagesize())+room, limit.Cur), Max: limit.Max}))
	r, err := vfs.OS.Open(name)
	succeed(t, err, unix.Setrlimit(unix.RLIMIT_AS, &limit))

	found, text := held(t, name), make([]byte, 4)
	succeed(t, errorOf(r.ReadAt(text, 0)), r.Close())
	if len(found) != 1 || string(text) != "text" {
		t.Errorf("read %q, through %q", text, found)
	}
}
