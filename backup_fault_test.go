package winnow_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// A backupCase is a store in /db that has changed since its backup in /backup, if it has one.
type backupCase struct {
	mem           *vfs.Mem
	before, after string // what the backup holds; before is empty if there is none
}

// noise returns a large value that does not compress.
func noise(seed byte) string {
	value := make([]byte, 4<<10)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(value)
	return string(value)
}

// newBackupCase leaves a backup tables and value files to keep, to copy, to remove, and to write from the log.
func newBackupCase(t *testing.T, earlier bool) backupCase {
	mem := vfs.NewMem()
	db := open(t, "/db", winnow.Options{FS: mem})
	var c backupCase
	put(t, db, "a", "1", "b", noise(1))
	check(t, db.Flush())
	put(t, db, "c", noise(2))
	if earlier {
		check(t, db.Backup(t.Context(), "/backup"))
		c.before = entriesOf(t, db)
	}
	put(t, db, "d", noise(3))
	check(t, db.Flush())
	check(t, db.Delete([]byte("a")))
	put(t, db, "e", noise(4))
	c.mem, c.after = mem.Clone(), entriesOf(t, db)
	return c
}

// backUp runs a backup on a copy of the case, with inject before each of its operations.
func (c backupCase) backUp(t *testing.T, inject func(mem *vfs.Mem, op vfs.Op, name string) error) (*vfs.Mem, error) {
	mem, armed := c.mem.Clone(), false
	db, err := winnow.Open("/db", &winnow.Options{ReadOnly: true, FS: vfs.Faulty(mem, func(op vfs.Op, name string) error {
		if !armed {
			return nil
		}
		return inject(mem, op, name)
	})})
	check(t, err)
	check(t, db.Settle(t.Context()))
	armed = true
	err = db.Backup(t.Context(), "/backup")
	armed = false
	check(t, db.Close())
	return mem, err
}

// wantAllOrNothing checks the backup that an attempt left, and that the next attempt mends it.
func (c backupCase) wantAllOrNothing(t *testing.T, mem *vfs.Mem, when string) {
	t.Helper()
	got, err := readBackup(t, mem, "/backup")
	whole := err == nil && (got == c.before || got == c.after)
	if !whole && (err == nil || c.before != "") {
		t.Fatalf("%s: the backup holds %.80q, error %v", when, got, err)
	}
	db, err := winnow.Open("/db", &winnow.Options{FS: mem, ReadOnly: true})
	check(t, err)
	if err := db.Backup(t.Context(), "/backup"); err != nil {
		t.Fatalf("%s: the next attempt failed: %v", when, err)
	}
	wantBackup(t, mem.Crash(nil), "/backup", c.after)
	wantNoStrays(t, db, mem, "/backup")
	check(t, db.Close())
}

func eachBackupCase(t *testing.T, test func(*testing.T, backupCase)) {
	t.Run("first", func(t *testing.T) { test(t, newBackupCase(t, false)) })
	t.Run("later", func(t *testing.T) { test(t, newBackupCase(t, true)) })
}

func TestBackupSurvivesACrashAtEachOperation(t *testing.T) {
	eachBackupCase(t, func(t *testing.T, c backupCase) {
		luck, crashes := rand.New(rand.NewPCG(1, 2)), map[string]*vfs.Mem{}
		mem, err := c.backUp(t, func(mem *vfs.Mem, op vfs.Op, name string) error {
			if op != vfs.OpRead {
				for _, left := range []*vfs.Mem{mem.Clone(), mem.Crash(nil), mem.Crash(luck), mem.Crash(luck), mem.Crash(luck)} {
					crashes[fmt.Sprint("crash ", len(crashes), " before ", op, " ", name)] = left
				}
			}
			return nil
		})
		check(t, err)
		wantBackup(t, mem.Crash(nil), "/backup", c.after)
		for when, left := range crashes {
			c.wantAllOrNothing(t, left, when)
		}
	})
}

func TestBackupSurvivesAFaultAtEachOperation(t *testing.T) {
	eachBackupCase(t, func(t *testing.T, c backupCase) {
		for _, fault := range []error{syscall.EIO, vfs.Late(syscall.ENOSPC)} {
			for _, lasts := range []bool{false, true} {
				for at := 0; c.failAt(t, at, fault, lasts); at++ {
				}
			}
		}
	})
}

// failAt fails one operation, and all after it if the fault lasts. It reports whether there were so many.
func (c backupCase) failAt(t *testing.T, at int, fault error, lasts bool) (reached bool) {
	var when string
	mem, err := c.backUp(t, func(_ *vfs.Mem, op vfs.Op, name string) error {
		at--
		if at == -1 {
			when = fmt.Sprint(fault, " at ", op, " ", name)
		}
		if at == -1 || at < 0 && lasts {
			return fault
		}
		return nil
	})
	if err == nil {
		wantBackup(t, mem.Crash(nil), "/backup", c.after)
	} else if !errors.Is(err, syscall.EIO) && !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("%s: the error is %v", when, err)
	}
	c.wantAllOrNothing(t, mem.Crash(nil), when+", and a crash")
	c.wantAllOrNothing(t, mem, when)
	return at < 0
}

func TestDamageAtTheSourceNeverReplacesAGoodBackup(t *testing.T) {
	c := newBackupCase(t, true)
	kept, tried := filesIn(t, c.mem, "/backup"), map[string]bool{}
	for name, data := range filesIn(t, c.mem, "/db") {
		if _, isKept := kept[name]; isKept || !strings.Contains(name, "-") { // only logs have no ID
			continue
		}
		from, to := 0, len(data)
		if strings.HasSuffix(name, ".val") { // its other bytes are never read
			from = strings.Index(data, noise(3))
			if from < 0 {
				continue
			}
			to = from + len(noise(3))
		}
		tried[filepath.Ext(name)] = true
		for at := from; at < to; at += (to-from)/100 + 1 {
			mem, damaged := c.mem.Clone(), []byte(data)
			db, err := winnow.Open("/db", &winnow.Options{FS: mem, ReadOnly: true})
			check(t, err)
			damaged[at] ^= 1
			replaceFile(t, mem, "/db/"+name, damaged)
			found, ok := errors.AsType[*winnow.CorruptError](db.Backup(t.Context(), "/backup"))
			if !ok || !strings.Contains(found.File, "db") || !strings.HasSuffix(found.File, name) {
				t.Fatalf("byte %d of %s: the damage that was found is %v", at, name, found)
			}
			check(t, db.Close())
			wantBackup(t, mem, "/backup", c.before)
			if _, copied := filesIn(t, mem, "/backup")[name]; copied {
				t.Fatalf("byte %d of %s: the file is in the backup", at, name)
			}
		}
	}
	if !tried[".sst"] || !tried[".val"] {
		t.Errorf("damaged only %v", tried)
	}
}
