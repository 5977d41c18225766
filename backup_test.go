package winnow_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// entriesOf describes all that a store holds.
func entriesOf(t testing.TB, db *winnow.DB) string {
	t.Helper()
	var text strings.Builder
	fmt.Fprintf(&text, "%q %v\n", db.Label(), db.Stats().PrefixRule)
	it := db.Scan(winnow.Range{})
	for key, value := range it.All() {
		fmt.Fprintf(&text, "%s=%s %d\n", key, value, it.ExpiresAt().UnixMilli())
	}
	check(t, it.Close())
	return text.String()
}

// readBackup returns what a backup holds, once it has been verified, or else why it does not open.
func readBackup(t testing.TB, fsys vfs.FS, dir string) (string, error) {
	t.Helper()
	db, err := winnow.Open(dir, &winnow.Options{FS: fsys, ReadOnly: true})
	if err != nil {
		return "", err
	}
	defer func() { check(t, db.Close()) }()
	check(t, db.Verify(context.Background()))
	return entriesOf(t, db), nil
}

func wantBackup(t testing.TB, fsys vfs.FS, dir, want string) {
	t.Helper()
	got, err := readBackup(t, fsys, dir)
	check(t, err)
	if got != want {
		t.Fatalf("the backup holds %.200q, want %.200q", got, want)
	}
}

// filesIn returns the bytes of a directory's files, by name.
func filesIn(t testing.TB, fsys vfs.FS, dir string) map[string]string {
	t.Helper()
	names, err := fsys.List(dir)
	check(t, err)
	files := map[string]string{}
	for _, name := range names {
		data, _ := vfs.ReadFrom(fsys, filepath.Join(dir, name), 0) // none for a directory
		files[name] = string(data)
	}
	return files
}

// wantNoStrays compares a backup's files with those of one made afresh.
func wantNoStrays(t testing.TB, db *winnow.DB, fsys vfs.FS, dir string) {
	t.Helper()
	check(t, db.Backup(context.Background(), dir+"-fresh"))
	got, want := filesIn(t, fsys, dir), filesIn(t, fsys, dir+"-fresh")
	if len(got) != len(want) {
		t.Fatalf("the backup has %q, want %q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

func replaceFile(t testing.TB, fsys vfs.FS, name string, data []byte) {
	t.Helper()
	check(t, fsys.Remove(name))
	check(t, vfs.WriteFile(fsys, name, bytes.NewReader(data)))
}

func backUp(t testing.TB, db *winnow.DB, dir string) (last winnow.BackupProgress) {
	t.Helper()
	check(t, db.BackupWithProgress(context.Background(), dir, func(p winnow.BackupProgress) {
		if p.CopiedBytes < last.CopiedBytes || p.CopiedBytes > p.NewBytes {
			t.Errorf("progress went from %+v to %+v", last, p)
		}
		last = p
	}))
	if last.CopiedBytes != last.NewBytes {
		t.Errorf("progress ended at %+v", last)
	}
	return last
}

func TestBackupCopiesOnlyWhatIsNew(t *testing.T) {
	t.Run("small values", func(t *testing.T) { testBackupCopiesOnlyWhatIsNew(t, 10_000, 200) })
	t.Run("large values", func(t *testing.T) { testBackupCopiesOnlyWhatIsNew(t, 500, 5000) })
}

func testBackupCopiesOnlyWhatIsNew(t *testing.T, keys, valueBytes int) {
	mem, random := vfs.NewMem(), rand.NewChaCha8([32]byte{})
	db := openInMemory(t, winnow.Options{FS: mem, TableBytes: 128 << 10, PrefixFilter: winnow.FirstBytes(8)})
	write := func(n int) {
		value := make([]byte, valueBytes)
		for i := range n {
			_, _ = random.Read(value)
			check(t, db.Put(key(scattered(i, keys)), value, winnow.TTL(time.Hour)))
		}
	}
	check(t, db.SetLabel([]byte("label")))
	write(keys)
	check(t, db.Settle(t.Context()))
	first := backUp(t, db, "/backups/db")

	write(keys / 100)
	check(t, db.DeleteRange(winnow.Range{Start: key(5), End: key(9)}))
	second := backUp(t, db, "/backups/db")
	if second.KeptBytes != first.CopiedBytes || second.CopiedBytes == 0 || second.CopiedBytes > first.CopiedBytes/50 {
		t.Errorf("the first backup came to %+v, and the second to %+v", first, second)
	}
	wantBackup(t, mem.Crash(nil), "/backups/db", entriesOf(t, db))

	check(t, db.Compact(t.Context(), winnow.Range{}))
	backUp(t, db, "/backups/db")
	wantBackup(t, mem, "/backups/db", entriesOf(t, db))
	wantNoStrays(t, db, mem, "/backups/db")
}

func TestBackupHasItsOwnBytes(t *testing.T) {
	dir, to := t.TempDir(), t.TempDir()
	db := open(t, dir, winnow.Options{})
	put(t, db, "a", "1")
	check(t, db.Flush())
	check(t, db.Backup(t.Context(), to))
	tables, err := filepath.Glob(filepath.Join(dir, "*.sst"))
	check(t, err)
	source, err := os.Stat(tables[0])
	check(t, err)
	copied, err := os.Stat(filepath.Join(to, source.Name()))
	check(t, err)
	if os.SameFile(source, copied) {
		t.Error("the table is shared")
	}
}

func TestBackupBesideAWriterHoldsAPrefixOfItsWrites(t *testing.T) {
	mem := vfs.NewMem()
	db := openInMemory(t, winnow.Options{FS: mem, MemtableBytes: 64 << 10})
	value := bytes.Repeat([]byte("v"), 100)
	written := make(chan int)
	var writer sync.WaitGroup
	writer.Go(func() {
		defer close(written)
		for i := range 10_000 {
			value := value
			if i%50 == 0 {
				value = []byte(noise(byte(i)))
			}
			if err := db.Put(key(i), value); err != nil {
				t.Error(err)
			}
			if i%1000 == 0 {
				written <- i + 1
			}
		}
	})
	for least := range written {
		check(t, db.Backup(t.Context(), "/backup"))
		entries, err := readBackup(t, mem, "/backup")
		check(t, err)
		n := strings.Count(entries, "key-")
		if n < least || !strings.Contains(entries, string(key(n-1))) || strings.Contains(entries, string(key(n))) {
			t.Errorf("the backup has %d keys, after %d writes", n, least)
		}
	}
	writer.Wait()
}

func TestBackupRefusesWhatIsNotItsOwn(t *testing.T) {
	mem := vfs.NewMem()
	db, other := openInMemory(t, winnow.Options{FS: mem}), open(t, "/other", winnow.Options{FS: mem})
	put(t, db, "a", "1")
	check(t, db.Flush())

	check(t, other.Backup(t.Context(), "/others"))
	check(t, db.Checkpoint("/checkpoint"))
	check(t, mem.Mkdir("/papers"))
	check(t, vfs.WriteFile(mem, "/papers/thesis", strings.NewReader("text")))
	for _, dir := range []string{"/opened", "/written", "/headless"} {
		check(t, db.Backup(t.Context(), dir))
	}
	check(t, open(t, "/opened", winnow.Options{FS: mem}).Close())
	written := open(t, "/written", winnow.Options{FS: mem})
	put(t, written, "b", "2")
	check(t, written.Close())
	for name := range filesIn(t, mem, "/written") { // as a copy might leave them out
		if name == "PINS" || name == "RESERVE" || strings.HasSuffix(name, ".wal") {
			check(t, mem.Remove("/written/"+name))
		}
	}
	check(t, mem.Remove("/headless/MANIFEST"))

	for dir, want := range map[string]string{
		"/db": "not a backup", "/other": "not a backup", "/checkpoint": "not a backup", "/opened": "a writer has used",
		"/written": "a writer has used", "/others": "of another store", "/papers": `holds "thesis"`, "/headless": ".sst",
	} {
		before := filesIn(t, mem, dir)
		if err := db.Backup(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", dir, err, want)
		}
		if !maps.Equal(before, filesIn(t, mem, dir)) {
			t.Errorf("%s was changed", dir)
		}
	}
}

func TestBackupKeepsWritersAndOtherBackupsOut(t *testing.T) {
	mem := vfs.NewMem()
	db := openInMemory(t, winnow.Options{FS: mem})
	check(t, db.Backup(t.Context(), "/backup"))
	var openErr, backupErr error
	check(t, db.BackupWithProgress(t.Context(), "/backup", func(winnow.BackupProgress) {
		_, openErr = winnow.Open("/backup", &winnow.Options{FS: mem})
		backupErr = db.Backup(t.Context(), "/backup")
	}))
	wantError(t, openErr, winnow.ErrLocked)
	wantError(t, backupErr, winnow.ErrLocked)
	check(t, db.Close())
	wantError(t, db.Backup(t.Context(), "/backup"), winnow.ErrClosed)
}

func TestBackupLeavesItsReaderTheOldFiles(t *testing.T) {
	mem := vfs.NewMem()
	db := openInMemory(t, winnow.Options{FS: mem})
	put(t, db, "a", "1")
	check(t, db.Backup(t.Context(), "/backup"))
	old := filesIn(t, mem, "/backup")
	reader := open(t, "/backup", winnow.Options{FS: mem, ReadOnly: true})
	put(t, db, "a", "2")
	check(t, db.Backup(t.Context(), "/backup"))
	if now := filesIn(t, mem, "/backup"); len(now) != len(old)+1 {
		t.Errorf("%d files became %d", len(old), len(now))
	}
	wantScan(t, reader.Scan(winnow.Range{}), "a=1")
	check(t, reader.Close())
	check(t, db.Backup(t.Context(), "/backup"))
	wantNoStrays(t, db, mem, "/backup")
}

func TestBackupThatWasCancelledKeepsWhatItCopied(t *testing.T) {
	mem := vfs.NewMem()
	db := openInMemory(t, winnow.Options{FS: mem, TableBytes: 4 << 10})
	for i := range 5000 {
		check(t, db.Put(key(i), key(i)))
	}
	check(t, db.Flush())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wantError(t, db.BackupWithProgress(ctx, "/backup", func(p winnow.BackupProgress) {
		if p.CopiedBytes > p.NewBytes/2 {
			cancel()
		}
	}), context.Canceled)
	if _, err := readBackup(t, mem, "/backup"); err == nil {
		t.Error("half a backup opens")
	}
	if p := backUp(t, db, "/backup"); p.KeptBytes < p.NewBytes/2 {
		t.Errorf("the next attempt came to %+v", p)
	}
	wantBackup(t, mem, "/backup", entriesOf(t, db))
}

func TestBackupReplacesAFileThatItHasLost(t *testing.T) {
	mem := vfs.NewMem()
	db := openInMemory(t, winnow.Options{FS: mem})
	put(t, db, "a", noise(1))
	check(t, db.Flush())
	check(t, db.Backup(t.Context(), "/backup"))
	for _, ext := range []string{".sst", ".val"} {
		for name, data := range filesIn(t, mem, "/backup") {
			if strings.HasSuffix(name, ext) {
				replaceFile(t, mem, "/backup/"+name, []byte(data[1:]))
			}
		}
		if backUp(t, db, "/backup").CopiedBytes == 0 {
			t.Errorf("no %s was copied", ext)
		}
		wantBackup(t, mem, "/backup", entriesOf(t, db))
	}
}

func TestBackupOfFormat1(t *testing.T) {
	dir, twin, to := t.TempDir(), t.TempDir(), t.TempDir()
	golden := os.DirFS("internal/reliability/testdata/format1")
	check(t, errors.Join(os.CopyFS(dir, golden), os.CopyFS(twin, golden)))
	reader := open(t, dir, winnow.Options{ReadOnly: true})
	first := backUp(t, reader, to)
	wantBackup(t, vfs.OS, to, entriesOf(t, reader))
	check(t, reader.Close())

	// Another store of format 1 has the same names for other bytes.
	const table = "000000000003.sst"
	data, err := fs.ReadFile(golden, table)
	check(t, err)
	data[0] ^= 1
	replaceFile(t, vfs.OS, filepath.Join(twin, table), data)
	other, err := winnow.Open(twin, &winnow.Options{ReadOnly: true})
	check(t, err)
	if err := other.Backup(t.Context(), to); err == nil || !strings.Contains(err.Error(), "another store") {
		t.Errorf("got %v", err)
	}
	check(t, other.Close())

	reader = open(t, dir, winnow.Options{ReadOnly: true})
	if second := backUp(t, reader, to); second.KeptBytes == 0 || second.KeptBytes+second.NewBytes != first.NewBytes {
		t.Errorf("the first backup came to %+v, and the second to %+v", first, second)
	}
	upgraded := open(t, dir, winnow.Options{}) // the reader keeps the old tables there
	put(t, upgraded, "new", "1")
	check(t, upgraded.Backup(t.Context(), to))
	wantBackup(t, vfs.OS, to, entriesOf(t, upgraded))
}
