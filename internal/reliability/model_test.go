package reliability

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

const modelOperations = 10_000 // for each seed

// TestModel calls the whole API at random, and holds every answer to a map's.
func TestModel(t *testing.T) {
	total := 0
	eachSeed(t, 24, 1000, func(t *testing.T, seed uint64) {
		disk := vfs.NewMem()
		if seed%2 == 0 {
			disk.PinOpenFiles()
		}
		runModel(t, seed, disk, "/")
		total += modelOperations
	})
	t.Logf("%d operations", total)
}

// TestModelOnDisk is TestModel through mapped and preallocated files.
func TestModelOnDisk(t *testing.T) {
	eachSeed(t, 2, 10, func(t *testing.T, seed uint64) { runModel(t, seed, vfs.OS, t.TempDir()) })
}

// A model is a store beside the oracle that predicts it.
type model struct {
	*oracle
	t    *testing.T
	disk vfs.FS
	dir  string
	db   *winnow.DB
	rule kv.PrefixRule // the store's

	views   []view
	cursors []*cursor

	grace time.Duration
	// One in descriptorOdds of the calls that need a descriptor fails, unless that is 0.
	descriptorOdds, descriptorCalls atomic.Int64
	onCommit                        atomic.Pointer[func()]
}

// A view is a store, a snapshot, a transaction or a read-only store, and what it must show.
type view struct {
	reader
	state state
	now   time.Time
}

func runModel(t *testing.T, seed uint64, disk vfs.FS, parent string) {
	shape := newRand(^seed)
	o := newOracle(seed, pick(shape, 8, 100, 400, 1500), pick(shape, 30, 3000, 100<<10))
	if len(o.keys) <= 100 {
		o.largeShare = pick(shape, 0, 0.05, 0.9)
	}
	m := &model{oracle: o, t: t, disk: disk, dir: filepath.Join(parent, storeDir)}
	succeed(t, m.open())
	defer func() { succeed(t, m.close()) }()

	// Each seed has a mix of its own, since a rare operation that never comes
	// lets states build up that it would otherwise sweep away.
	type operation struct {
		name   string
		weight int
		run    func() error
	}
	var mix []*operation
	for _, op := range []operation{
		{"write", 2000, m.write},
		{"look up", 1200, m.lookUp},
		{"look up many", 150, m.lookUpMany},
		{"look up a prefix", 150, m.lookUpPrefix},
		{"read a row", 150, m.readRow},
		{"explain a row", 10, m.explainRow},
		{"delete a row", 5, m.deleteRow},
		{"move an iterator", 700, m.moveCursor},
		{"advance the clock", 150, m.tick},
		{"open an iterator", 50, m.openCursor},
		{"take a snapshot", 15, m.takeSnapshot},
		{"keep a transaction open", 10, m.keepTransaction},
		{"explain", 20, m.explain},
		{"misuse", 5, m.misuse},
		{"drain a queue", 3, m.drainQueue},
		{"sweep a stretch", 8, m.sweepStretch},
		{"scan", 30, m.scan},
		{"move the focus", pick(shape, 0, 10, 30), m.moveFocus},
		{"start afresh", pick(shape, 0, 0, 3), m.startAfresh},
		{"sync", 5, func() error { return m.db.Sync() }},
		{"flush", 10, func() error { return m.db.Flush() }},
		{"compact", 2, m.compact},
		{"interrupt a compaction", 4, m.interruptCompaction},
		{"mislead the clock", 2, m.misleadClock},
		{"move the store aside", 1, m.moveAside},
		{"fill the volume", 1, m.fillVolume},
		{"run out of descriptors", 1, m.runOutOfDescriptors},
		{"settle", 2, func() error { return m.db.Settle(t.Context()) }},
		{"check everything", 2, m.checkEverything},
		{"open read-only", 2, m.openReadOnly},
		{"checkpoint", 1, m.checkpoint},
		{"reopen", 2, m.reopen},
	} {
		mix = append(mix, slices.Repeat([]*operation{&op}, op.weight*pick(shape, 1, 1, 3)/pick(shape, 1, 1, 3))...)
	}
	for i := range modelOperations {
		op := pick(m.rng, mix...)
		if err := op.run(); err != nil {
			t.Fatalf("operation %d, %s: %v", i, op.name, err)
		}
	}
	succeed(t, m.checkEverything(), m.reopen(), m.checkEverything())
}

func (m *model) open() error {
	opts := m.anyOptions()
	m.grace = pick(m.rng, time.Hour, time.Hour, time.Millisecond)
	opts.FS, opts.ClockGrace = vfs.Faulty(m.disk, m.inject), m.grace
	return m.openWithAnotherRule(opts)
}

func (m *model) close() error {
	var errs []error
	for _, c := range m.cursors {
		errs = append(errs, c.Close())
	}
	for _, v := range m.views {
		errs = append(errs, v.Close())
	}
	m.cursors, m.views = nil, nil
	if m.db != nil {
		errs = append(errs, m.db.Stats().BackgroundError, m.db.Close())
	}
	if mem, ok := m.disk.(*vfs.Mem); ok && mem.Handles() != 0 {
		errs = append(errs, fmt.Errorf("%d files outlive Close", mem.Handles()))
	}
	return errors.Join(errs...)
}

// reopen closes the store or, to make it replay its logs, kills it.
func (m *model) reopen() error {
	next := m.disk
	if mem, ok := m.disk.(*vfs.Mem); ok && oneIn(m.rng, 2) {
		next = mem.Clone()
	}
	if err := m.close(); err != nil {
		return err
	}
	m.disk = next
	return m.open()
}

func (m *model) write() error {
	w := m.nextWrite()
	if err := w.to(m.db); err != nil {
		return fmt.Errorf("%s: %w", w.name, err)
	}
	return nil
}

func (m *model) tick() error {
	m.clock.advance(time.Duration(m.rng.IntN(pick(m.rng, 2, 2, 10, 200))) * time.Millisecond)
	if oneIn(m.rng, 300) {
		m.clock.advance(time.Hour)
	}
	return nil
}

func (m *model) compact() error {
	return m.db.Compact(m.t.Context(), pick(m.rng, winnow.Range{}, m.anyRange()))
}

// startAfresh leaves no table, so that the next ones are sparse.
func (m *model) startAfresh() error {
	clear(m.cells)
	return errors.Join(m.db.Clear(), m.db.Compact(m.t.Context(), winnow.Range{}))
}

// moveFocus starts a level whose keys may overlap no other's.
func (m *model) moveFocus() error {
	m.focusStart = m.rng.IntN(len(m.keys))
	m.focusKeys = 1 + m.rng.IntN(min(len(m.keys)-m.focusStart, 100))
	return m.db.Flush()
}

// sweepStretch puts or deletes many adjacent keys, at times beside a level that
// it does not overlap. It scans just those keys, and then all around them: a scan
// remembers where it found only dead entries, and later ones skip those places.
func (m *model) sweepStretch() error {
	start := m.anyIndex()
	end := min(start+16+m.rng.IntN(40), len(m.keys))
	sweep := func(from, to int, write func(int) write) (err error) {
		for i := max(from, 0); i < min(to, len(m.keys)) && err == nil; i++ {
			err = write(i).to(m.db)
		}
		return err
	}
	if from := pick(m.rng, start-6, end+1); oneIn(m.rng, 3) {
		if err := errors.Join(m.db.Flush(), sweep(from, from+5, m.putAt), m.db.Flush()); err != nil {
			return err
		}
	}
	return errors.Join(
		sweep(start, end, pick(m.rng, m.putAt, m.delete, m.delete)),
		m.scanWithin(winnow.Range{Start: m.keys[start], End: m.near(end)}),
		m.scanWithin(winnow.Range{Start: m.keys[max(start-60, 0)], End: m.near(end + 60)}))
}

// drainQueue takes the first key and deletes it, over and over.
func (m *model) drainQueue() error {
	bounds := winnow.Range{Start: pick(m.rng, nil, m.anyKey())}
	s := m.at(m.clock.now())
	for range m.rng.IntN(200) {
		c := newCursor(m.db, s, bounds)
		if err := errors.Join(c.first(), c.Close()); err != nil || c.at == nowhere {
			return err
		}
		s.cells[c.at] = cell{}
		if err := m.delete(c.at).to(m.db); err != nil {
			return err
		}
	}
	return nil
}

// misuse makes a write that must be refused whole. Later reads show that it was.
func (m *model) misuse() error {
	key, tooLong := m.keys[m.anyIndex()], valueText[:winnow.MaxKeyBytes+1]
	var b winnow.Batch
	b.Put(key, []byte("refused"))
	var err error
	switch m.rng.IntN(5) {
	case 0:
		err = m.db.DeleteRange(winnow.Range{Start: []byte{}})
	case 1:
		err = m.db.Put(key, []byte("refused"), winnow.TTL(0))
	case 2:
		err = m.db.PutManyIfAbsent([][]byte{key, tooLong}, nil, make([]bool, 2))
	case 3:
		b.Delete(tooLong)
		err = m.db.Apply(&b)
	case 4:
		b.DeleteRange(winnow.Range{})
		err = m.db.Apply(&b)
	}
	if err == nil {
		return errors.New("an invalid write was accepted")
	}
	return nil
}

// checkpoint checks a new checkpoint, and sometimes goes on with it instead.
func (m *model) checkpoint() error {
	dir := filepath.Join(filepath.Dir(m.dir), fmt.Sprint("checkpoint", m.rng.Uint64()))
	if err := m.db.Checkpoint(dir); err != nil {
		return err
	}
	copied := &model{oracle: m.oracle, t: m.t, disk: m.disk, dir: dir, rule: m.rule}
	if err := copied.open(); err != nil {
		return err
	}
	if err := errors.Join(copied.checkEverything(), copied.db.Close()); err != nil {
		return err
	}
	if oneIn(m.rng, 2) {
		return nil
	}
	if err := m.close(); err != nil {
		return err
	}
	removeDir(m.t, m.disk, m.dir)
	m.dir, m.rule = dir, copied.rule
	return m.open()
}
