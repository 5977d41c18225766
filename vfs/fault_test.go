package vfs_test

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/winnow/winnow/vfs"
)

var errInjected = errors.New("injected")

// failingOnce fails the first operation of one kind.
func failingOnce(disk vfs.FS, kind vfs.Op, fault error) vfs.FS {
	return vfs.Faulty(disk, func(op vfs.Op, _ string) (err error) {
		if op == kind {
			err, fault = fault, nil
		}
		return err
	})
}

func TestFaultyKeepsTheContractAndShowsEveryOperation(t *testing.T) {
	var seen []vfs.Op
	disk := vfs.Faulty(vfs.NewMem(), func(op vfs.Op, _ string) error {
		seen = append(seen, op)
		return nil
	})
	keepsTheContract(t, disk, "/")
	succeed(t, begin(t, disk, "f", "").Reserve(1))
	slices.Sort(seen)
	seen = slices.Compact(seen)
	if len(seen) != 15 {
		t.Fatalf("saw only %v", seen)
	}
}

func TestOnlyALateFaultTakesEffect(t *testing.T) {
	for fault, want := range map[error]string{errInjected: "w=", vfs.Late(errInjected): "c= w=ab"} {
		m := vfs.NewMem()
		failWith(t, errorOf(failingOnce(m, vfs.OpCreate, fault).Create("c", vfs.Bulk)), errInjected)
		w, err := failingOnce(m, vfs.OpWrite, fault).Create("w", vfs.Bulk)
		succeed(t, err)
		failWith(t, errorOf(io.WriteString(w, "abcd")), errInjected)
		succeed(t, w.Close())
		if got := picture(t, m, "/"); got != want || m.Handles() != 0 {
			t.Errorf("left %q and %d handles, want %q", got, m.Handles(), want)
		}
	}
}

func TestRetryingAFailedSyncSavesNothing(t *testing.T) {
	for fault, want := range map[error]string{errInjected: "f=", vfs.Late(errInjected): "f=a"} {
		m := vfs.NewMem()
		w := begin(t, failingOnce(m, vfs.OpSync, fault), "f", "a")
		failWith(t, w.Sync(), errInjected)
		succeed(t, errorOf(io.WriteString(w, "b")), w.Sync(), m.SyncDir("/"))
		if got := picture(t, m.Crash(nil), "/"); got != want {
			t.Errorf("a crash left %q, want %q", got, want)
		}
	}
}

func TestAFailedCloseClosesTheFile(t *testing.T) {
	m := vfs.NewMem()
	failWith(t, begin(t, failingOnce(m, vfs.OpClose, errInjected), "f", "").Close(), errInjected)
	if m.Handles() != 0 {
		t.Fatal("the file is still open")
	}
}
