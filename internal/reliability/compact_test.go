package reliability

import (
	"bytes"
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// A gate holds up the making of the next file that matches, once it is armed.
type gate struct {
	match func(name string) bool
	armed chan chan struct{}
}

func newGate(match func(string) bool) gate { return gate{match, make(chan chan struct{}, 1)} }

// arm returns a channel to close when the file may be made, and lets so many others pass first.
func (g gate) arm(skipped int) chan struct{} {
	release, pass := make(chan struct{}), make(chan struct{})
	close(pass)
	go func() {
		for range skipped {
			g.armed <- pass
		}
		g.armed <- release
	}()
	synctest.Wait()
	return release
}

func (g gate) inject(op vfs.Op, name string) error {
	if op == vfs.OpCreate && g.match(name) {
		select {
		case release := <-g.armed:
			<-release
		default:
		}
	}
	return nil
}

// compactAside starts a Compact, and returns once it has ended or is waiting.
func compactAside(ctx context.Context, db *winnow.DB, r winnow.Range) <-chan error {
	result := make(chan error, 1)
	go func() { result <- db.Compact(ctx, r) }()
	synctest.Wait()
	return result
}

// holdACompaction flushes the same keys until a compaction starts, and holds that up.
func holdACompaction(t *testing.T, db *winnow.DB, g gate, keys int) (release chan struct{}) {
	value := noise(newRand(1), 1000)
	for i := range 4 {
		if i == 3 {
			release = g.arm(1)
		}
		for k := range keys {
			succeed(t, db.Put(numbered(4*k+i), value))
		}
		succeed(t, db.Flush())
		synctest.Wait()
	}
	if stats := db.Stats(); len(g.armed) > 0 || stats.CompactionDebtBytes == 0 {
		t.Fatalf("no compaction is held up: %+v", stats)
	}
	return release
}

func TestCompactDoesNotWaitForCompactionsThatStartAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(isTable)
		db := open(t, storeDir, winnow.Options{FS: vfs.Faulty(vfs.NewMem(), g.inject), NoSync: true})
		earlier := holdACompaction(t, db, g, 300)
		result := compactAside(t.Context(), db, winnow.Range{Start: numbered(1)})
		later := holdACompaction(t, db, g, 300)
		defer close(later)
		close(earlier)
		synctest.Wait()
		if len(result) == 0 {
			t.Fatal("Compact is still waiting")
		}
		succeed(t, <-result)
	})
}

func TestCompactOfEverythingStopsTheCompactionsThatItWouldRedo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(isTable)
		db := open(t, storeDir, winnow.Options{FS: vfs.Faulty(vfs.NewMem(), g.inject), NoSync: true})
		release := holdACompaction(t, db, g, 2000)
		before := db.Stats()
		result := compactAside(t.Context(), db, winnow.Range{})
		close(release)
		succeed(t, <-result)
		after := db.Stats()
		if written := int64(after.TableBytesWritten - before.TableBytesWritten); written > before.TableBytes*5/4 || len(after.Levels) != 1 {
			t.Errorf("%d bytes were written to make %d levels of %d bytes", written, len(after.Levels), before.TableBytes)
		}
		wantNumbered(t, db, 8000, noise(newRand(1), 1000))
	})
}

func TestACompactThatIsCancelledAsItWaitsLeavesCompactionsToGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(isTable)
		db := open(t, storeDir, winnow.Options{FS: vfs.Faulty(vfs.NewMem(), g.inject), NoSync: true})
		release := holdACompaction(t, db, g, 2000)
		ctx, cancel := context.WithCancel(t.Context())
		first, second := compactAside(ctx, db, winnow.Range{}), compactAside(ctx, db, winnow.Range{})
		cancel()
		failWith(t, <-first, context.Canceled)
		failWith(t, <-second, context.Canceled)
		close(release)
		synctest.Wait()
		if levels := db.Stats().Levels; len(levels) != 1 {
			t.Errorf("the levels are %+v", levels)
		}
	})
}

func TestCompactErasesAValueThatIsBeingMovedAsItIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, rng := vfs.NewMem(), newRand(1)
		g := newGate(isValueFile)
		db := open(t, storeDir, winnow.Options{FS: vfs.Faulty(disk, g.inject), NoSync: true})
		secret := noise(rng, 32<<10)
		succeed(t, db.Put([]byte("secret"), secret), db.Put([]byte("kept"), noise(rng, 32<<10)))
		putNumbered(t, db, 0, 20, noise(rng, 32<<10))
		succeed(t, db.Flush())
		release := g.arm(0)
		succeed(t, db.DeleteRange(winnow.Prefix([]byte("key"))), db.Flush())
		time.Sleep(time.Minute)
		if len(g.armed) > 0 {
			t.Fatal("the live values are not being moved")
		}

		succeed(t, db.Delete([]byte("secret")))
		result := compactAside(t.Context(), db, winnow.Range{})
		close(release)
		succeed(t, <-result)
		for _, name := range filesIn(t, disk, storeDir, "") {
			if bytes.Contains(readFile(t, disk, name), secret) {
				t.Errorf("%s still holds the deleted value", name)
			}
		}
	})
}
