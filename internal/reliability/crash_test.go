package reliability

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// A crashPoint is the disk just before a file operation.
type crashPoint struct {
	before string
	disk   *vfs.Mem
	promise
}

// A recorder keeps a crash point for each operation that changes a disk.
type recorder struct {
	mu     sync.Mutex
	points []crashPoint
}

func (r *recorder) watch(disk *vfs.Mem, promised func(meanwhile func()) promise) vfs.FS {
	return vfs.Faulty(disk, func(op vfs.Op, name string) error {
		if changesFiles(op) {
			point := crashPoint{before: fmt.Sprintf("the %s of %s", op, name)}
			point.promise = promised(func() { point.disk = disk.Clone() })
			r.mu.Lock()
			defer r.mu.Unlock()
			r.points = append(r.points, point)
		}
		return nil
	})
}

// TestCrashAtEveryOperation cuts the power before each file operation of a
// workload, and before each of some of the recoveries that follow.
func TestCrashAtEveryOperation(t *testing.T) {
	var first, again int
	eachSeed(t, 6, 160, func(t *testing.T, seed uint64) {
		var r recorder
		disk, w, luck := vfs.NewMem(), newWorkload(seed, storeDir), newRand(^seed)
		w.opts.FS = r.watch(disk, w.promised)
		for range 120 {
			succeed(t, w.step())
		}
		succeed(t, w.close())
		r.points = append(r.points, crashPoint{"nothing", disk, w.promise})

		for _, point := range r.points {
			err := point.checkPowerCut(t, luck)
			if first++; err == nil && oneIn(luck, 60) {
				var count int
				count, err = point.checkCrashesInRecovery(luck)
				again += count
			}
			if err != nil {
				t.Fatalf("after a crash before %s: %v", point.before, err)
			}
		}
	})
	t.Logf("%d crash points, and %d more during recovery", first, again)
}

func (p *crashPoint) checkPowerCut(t *testing.T, luck *rand.Rand) error {
	disk, allowed := p.disk.Crash(luck), p.afterPowerCut()
	if oneIn(luck, 4) {
		// A reader must see what the next writer will, if there is a store yet.
		seen, err := recovered(storeDir, readOnly(tiny(untouchable(t, disk))), allowed...)
		if err == nil {
			allowed = []state{seen}
		} else if !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("read-only: %w", err)
		}
	}
	return errors.Join(errorOf(recovered(storeDir, tiny(disk), allowed...)), p.checkLastCheckpoint(disk))
}

// checkLastCheckpoint wants it whole or, unless it was done, absent.
func (p *promise) checkLastCheckpoint(disk vfs.FS) error {
	if len(p.checkpoints) == 0 {
		return nil
	}
	c := p.checkpoints[len(p.checkpoints)-1]
	if _, err := disk.List(c.dir); errors.Is(err, fs.ErrNotExist) && !c.done {
		return nil
	}
	return errorOf(recovered(c.dir, readOnly(tiny(disk)), c.state))
}

// checkCrashesInRecovery kills the process or cuts the power, recovers, writes
// on, and cuts the power at every operation of that. It returns how many.
func (p *crashPoint) checkCrashesInRecovery(luck *rand.Rand) (int, error) {
	w, disk := newWorkload(luck.Uint64(), storeDir), p.disk.Clone()
	w.oracle.state, w.oracle.focusKeys = p.present().at(dawn), len(p.present().keys)
	w.acknowledged, w.doubtful = slices.Clone(p.acknowledged), slices.Clone(p.doubtful)
	if oneIn(luck, 2) {
		disk = disk.Crash(luck)
		w.doubtful = p.afterPowerCut()
	}
	var r recorder
	w.opts.FS = r.watch(disk, w.promised)
	if err := w.open(); err != nil {
		return 0, err
	}
	if err := errors.Join(w.write(w.oracle.put()), w.madeDurable(w.db.Sync()), w.close()); err != nil {
		return 0, err
	}
	for _, point := range r.points {
		if _, err := recovered(storeDir, tiny(point.disk.Crash(luck)), point.afterPowerCut()...); err != nil {
			return 0, fmt.Errorf("and another before %s: %w", point.before, err)
		}
	}
	return len(r.points), nil
}

// logEnd returns a log's length without its reserved zeros.
func logEnd(data []byte) int {
	end := len(data)
	for end > 0 && data[end-1] == 0 {
		end--
	}
	return end
}

func TestAnOldTornTailHidesNoLaterWrite(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, storeDir, tiny(disk))
	succeed(t, db.Put([]byte("A"), []byte("first")))
	name := filesIn(t, disk, storeDir, ".wal")[0]
	start := logEnd(readFile(t, disk, name))
	succeed(t, db.Put([]byte("B"), []byte("torn")))
	log := readFile(t, disk, name)
	for cut := start; cut < logEnd(log); cut++ {
		for _, zeros := range []int{0, 100} {
			torn := withFile(t, disk, name, slices.Concat(log[:cut], make([]byte, zeros)))
			succeed(t, open(t, storeDir, tiny(torn)).Put([]byte("C"), nil))
			if got := keysOf(t, open(t, storeDir, tiny(torn.Crash(nil)))); got != "A C" {
				t.Fatalf("cut at %d: the keys are %q", cut, got)
			}
		}
	}
}

// holdingFlushes returns disk such that no table is made until the test ends.
func holdingFlushes(t *testing.T, disk vfs.FS) vfs.FS {
	return vfs.Faulty(disk, func(op vfs.Op, name string) error {
		if op == vfs.OpCreate && isTable(name) {
			<-t.Context().Done()
		}
		return nil
	})
}

func TestUnsyncedWritesLeaveNoHoleBetweenLogs(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, storeDir, unsynced(tiny(holdingFlushes(t, disk))))
	written, value := 0, valueText[:4<<10-1] // a flush would sync a log of large values, in a race with the crashes
	for ; db.Stats().Memtables < 2; written++ {
		succeed(t, db.Put(numbered(written), value))
	}
	putNumbered(t, db, written, written+3, value)

	survivors := map[int]bool{}
	for seed := range uint64(1500) {
		after, err := winnow.Open(storeDir, new(readOnly(tiny(disk.Crash(newRand(seed))))))
		succeed(t, err)
		count := int(after.Stats().MemtableEntries)
		wantNumbered(t, after, count, value)
		succeed(t, after.Close())
		survivors[count] = true
	}
	if !survivors[0] || !survivors[written+3] || len(survivors) < 5 {
		t.Fatalf("the crashes were too alike: %v", survivors)
	}
}
