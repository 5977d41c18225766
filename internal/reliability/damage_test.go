package reliability

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime/metrics"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// A specimen is a small store as a killed process left it: with two levels or
// more, a sealed log and a live one. Every write was synced.
type specimen struct {
	disk    *vfs.Mem
	liveLog string
	// states[i] is the store when the live log ended at ends[i].
	states []state
	ends   []int
}

func (s *specimen) present() state { return s.states[len(s.states)-1] }

const specimenPrefixBytes = 2

func newSpecimen(t *testing.T, seed uint64) *specimen {
	s, o, disk := new(specimen), newOracle(seed, 80, 60), vfs.NewMem()
	o.expiringShare = 0.2
	opts := tiny(disk)
	opts.TableBytes, opts.PrefixFilter = 1<<10, winnow.FirstBytes(specimenPrefixBytes)
	synctest.Test(t, func(t *testing.T) {
		db := open(t, storeDir, opts)
		for range 150 {
			succeed(t, o.put().to(db))
		}
		succeed(t, db.Flush(), db.DeleteRange(o.deleteRange()), o.dequeue().to(db), o.batch().to(db))
		for range 8 {
			succeed(t, o.put().to(db))
		}
		succeed(t, db.Close())

		opts.FS = holdingFlushes(t, disk)
		db = open(t, storeDir, opts)
		succeed(t, o.put().to(db), o.dequeue().to(db))
		go db.Flush() //nolint:errcheck // it seals the log, and is held there
		synctest.Wait()
		s.states, s.ends = []state{o.at(dawn)}, []int{0}
		for n := range 3 {
			i, value := o.anyIndex(), fmt.Append(nil, "in the live log ", n)
			o.cells[i] = cell{present: true, value: value}
			succeed(t, db.Put(o.keys[i], value))
			s.liveLog = filesIn(t, disk, storeDir, ".wal")[1]
			s.states, s.ends = append(s.states, o.at(dawn)), append(s.ends, logEnd(readFile(t, disk, s.liveLog)))
		}
		if stats := db.Stats(); len(stats.Levels) < 2 || stats.Memtables != 2 || stats.PrefixFilterTables != stats.Tables {
			t.Fatalf("the store is too plain: %+v", stats)
		}
		s.disk = disk.Clone()
	})
	for _, name := range filesIn(t, s.disk, storeDir, ".wal") {
		log := readFile(t, s.disk, name)
		s.disk = withFile(t, s.disk, name, log[:logEnd(log)+reservedTail])
	}
	return s
}

// reservedTail is how many of a log's zeros a specimen keeps.
const reservedTail = 20

// A wound is damage to one file of a specimen.
type wound struct {
	name, how string
	disk      *vfs.Mem
	at        int // the first byte that differs
	// allowed are the states that the store may show. Only in the tail of the
	// live log, which nothing shows to have been synced, is there more than one.
	allowed []state
	// subtle damage is to reserved space or that tail, and may go unreported.
	subtle bool
}

// wounds flips each byte of each file, cuts it at each byte, and removes it.
func (s *specimen) wounds(t *testing.T, seed uint64, each func(wound) error) {
	luck := newRand(seed)
	for _, name := range filesIn(t, s.disk, storeDir, "") {
		if filepath.Base(name) == "RESERVE" { // it holds only space
			continue
		}
		data := readFile(t, s.disk, name)
		try := func(how string, at int, disk *vfs.Mem, tornFrom int) {
			w := wound{name, how, disk, at, []state{s.present()}, len(data) == 0 || isLog(name) && at >= logEnd(data)}
			if name == s.liveLog && at >= tornFrom {
				whole, _ := slices.BinarySearch(s.ends, at+1)
				w.allowed, w.subtle = s.states[whole-1:], true
			}
			if err := each(w); err != nil {
				t.Fatalf("with %s %s at %d of %d: %v", name, how, at, len(data), err)
			}
		}
		try("removed", 0, without(t, s.disk, name), len(data))
		for at := range data {
			flipped := slices.Clone(data)
			flipped[at] ^= pick(luck, 0xff, byte(1)<<luck.IntN(8))
			try("flipped", at, withFile(t, s.disk, name, flipped), s.ends[len(s.ends)-2])
			if !isTable(name) || at%16 == 0 || len(data)-at < 40 { // all cuts of a table lose its footer alike
				try("cut", at, withFile(t, s.disk, name, data[:at]), 0)
			}
		}
	}
}

// located returns nil if err is nil or is damage at the wound, or else err.
func (w *wound) located(err error) error {
	damage, ok := errors.AsType[*winnow.CorruptError](err)
	switch {
	case !ok || !errors.Is(err, winnow.ErrCorrupt):
		return err
	case filepath.Base(damage.File) != filepath.Base(w.name) || damage.Offset < 0 || damage.Offset > int64(w.at):
		return fmt.Errorf("the wrong place is blamed: %w", err)
	}
	return nil
}

// checkReads wants from each read the right answer, or the damage.
func (w *wound) checkReads(db *winnow.DB) error {
	if len(w.allowed) > 1 {
		return errorOf(matchOne(db, w.allowed...))
	}
	want := w.allowed[0]
	forward, backward := newCursor(db, want, winnow.Range{}), newCursor(db, want, winnow.Range{})
	errs := []error{
		w.located(forward.walk(forward.next, len(want.keys)+1)), w.located(forward.Close()),
		w.located(backward.walk(backward.prev, len(want.keys)+1)), w.located(backward.Close()),
	}
	found := make([]bool, len(want.keys))
	manyErr := db.HasMany(want.keys, found)
	for i, key := range want.keys {
		if err := w.located(checkGet(db, key, want.cells[i])); err != nil {
			return err
		}
		if i%4 == w.at%4 {
			errs = append(errs, w.located(want.checkPrefix(db, key[:min(len(key), specimenPrefixBytes)])))
		}
		if manyErr == nil && found[i] != want.cells[i].present {
			return fmt.Errorf("HasMany says %t of %q", found[i], key)
		}
	}
	return errors.Join(append(errs, w.located(manyErr))...)
}

// refusal returns why a writer cannot open the store, which it must not change.
func refusal(t *testing.T, disk vfs.FS) error {
	db, err := winnow.Open(storeDir, new(tiny(untouchable(t, disk))))
	if err == nil {
		return db.Close()
	}
	return err
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestDamageNeverGivesAWrongAnswer(t *testing.T) {
	eachSeed(t, 1, 4, func(t *testing.T, seed uint64) {
		s := newSpecimen(t, seed)
		// This store was opened before the damage, so Verify must find what Open would.
		beneath := &struct{ vfs.FS }{s.disk}
		watcher := open(t, storeDir, readOnly(tiny(beneath)))
		s.wounds(t, seed, func(w wound) error {
			beneath.FS = w.disk
			before := allocatedBytes()
			if err := watcher.Verify(t.Context()); w.located(err) != nil {
				return w.located(err)
			} else if err == nil && !w.subtle {
				return errors.New("verifying found nothing")
			}
			err := w.checkOpening(t)
			if allocated := allocatedBytes() - before; allocated > 8<<20 {
				return fmt.Errorf("%d bytes were allocated", allocated)
			}
			return err
		})
	})
}

func (w *wound) checkOpening(t *testing.T) error {
	opts := readOnly(tiny(untouchable(t, w.disk)))
	opts.FilterMemoryBytes = int64(w.at % 2) // filters and indexes in memory, or in their files
	db, err := winnow.Open(storeDir, &opts)
	if err != nil {
		// A writer must refuse it too, and change nothing.
		failWith(t, refusal(t, w.disk), winnow.ErrCorrupt)
		return w.located(err)
	}
	if err := errors.Join(w.checkReads(db), db.Close()); err != nil || w.at%8 != 0 {
		return err
	}
	// A compaction must not turn damage into wrong data with good checksums.
	if db, err = winnow.Open(storeDir, new(tiny(w.disk))); err != nil {
		return w.located(err)
	}
	return errors.Join(w.located(db.Compact(t.Context(), winnow.Range{})), w.checkReads(db), db.Close())
}

func TestDamageEarlyInALongLogIsNotTakenForItsEnd(t *testing.T) {
	for _, noSync := range []bool{false, true} {
		disk := vfs.NewMem()
		db := open(t, storeDir, winnow.Options{FS: disk, NoSync: noSync})
		putNumbered(t, db, 0, 10, []byte("value"))
		name := filesIn(t, disk, storeDir, ".wal")[0]
		tenth := logEnd(readFile(t, disk, name)) - 1
		putNumbered(t, db, 10, 1000, []byte("value"))
		succeed(t, db.Sync())
		log := readFile(t, disk, name)
		log[tenth] ^= 1
		failWith(t, refusal(t, withFile(t, disk, name, log)), winnow.ErrCorrupt)
	}
}

func TestATableInAnothersPlaceIsDamage(t *testing.T) {
	s := newSpecimen(t, 1)
	tables := filesIn(t, s.disk, storeDir, ".sst")
	disk := withFile(t, s.disk, tables[0], readFile(t, s.disk, tables[1]))
	failWith(t, refusal(t, disk), winnow.ErrCorrupt)
}
