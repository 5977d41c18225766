package reliability

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// The model's moves in which the world around the store goes wrong.

// misleadClock makes the clock wrong for a while, and then puts it right. No
// key may be lost or revived by that.
func (m *model) misleadClock() error {
	jump := pick(m.rng, 48*time.Hour, 2*time.Minute, -2*time.Minute, -48*time.Hour)
	if m.grace != time.Hour || jump < 0 && m.db.Stats().ClockSkew != 0 { // only what was believed stays expired
		return nil
	}
	start, right := time.Now(), m.at(m.clock.now())
	m.clock.advance(jump)
	var errs []error
	for i, c := range right.cells {
		if !c.present || c.expiry.IsZero() {
			errs = append(errs, checkGet(m.db, m.keys[i], c))
		}
	}
	errs = append(errs, m.db.Settle(m.t.Context()))
	m.clock.advance(-jump)
	m.db.Stats()
	m.clock.advance(time.Since(start) + 2*time.Millisecond) // the store's time went on meanwhile
	return errors.Join(append(errs, errorOf(matchOne(m.db, m.at(m.clock.now()))))...)
}

// moveAside renames the open store, and puts another in its place.
func (m *model) moveAside() error {
	place := m.dir
	m.dir = filepath.Join(filepath.Dir(place), fmt.Sprint("moved", m.rng.Uint64()))
	if err := m.disk.Rename(place, m.dir); err != nil {
		return err
	}
	other := newOracle(m.rng.Uint64(), 20, 100)
	opts := tiny(m.disk)
	db, err := winnow.Open(place, &opts)
	if err != nil {
		return err
	}
	errs := []error{other.put().to(db), db.Flush(), other.put().to(db), db.Close()}
	errs = append(errs, m.write(), m.db.Flush(), m.compact(), m.checkEverything(), errorOf(recovered(place, opts, other.at(dawn))))
	removeDir(m.t, m.disk, place)
	return errors.Join(errs...)
}

// fillVolume leaves the store little or no room for a while.
func (m *model) fillVolume() error {
	mem, ok := m.disk.(*vfs.Mem)
	if !ok {
		return nil
	}
	const plenty = math.MaxInt64 / 2
	mem.SetCapacity(plenty)
	free, err := vfs.FreeBytes(mem, "/")
	mem.SetCapacity(plenty - free + pick[int64](m.rng, 0, 8<<10, 100<<10, 1<<20))
	return errors.Join(err, m.endure(syscall.ENOSPC, func() { mem.SetCapacity(plenty) }))
}

// runOutOfDescriptors fails some of the operations that need one, for a while.
func (m *model) runOutOfDescriptors() error {
	m.descriptorOdds.Store(pick[int64](m.rng, 1, 3, 10))
	return m.endure(syscall.EMFILE, func() { m.descriptorOdds.Store(0) })
}

func (m *model) injectShortage(op vfs.Op, _ string) error {
	needsOne := slices.Contains([]vfs.Op{vfs.OpCreate, vfs.OpOpen, vfs.OpList, vfs.OpSyncDir, vfs.OpLock}, op)
	if odds := m.descriptorOdds.Load(); needsOne && odds > 0 && m.descriptorCalls.Add(1)%odds == 0 {
		return syscall.EMFILE
	}
	return nil
}

// endure works on through a shortage. A call may fail with that and nothing else,
// and must then have had no effect. Once it has passed, all must work again.
func (m *model) endure(shortage error, relieve func()) error {
	for range m.rng.IntN(200) {
		before := slices.Clone(m.cells)
		err := pick(m.rng, m.write, m.write, m.write, m.write, m.write, m.write, m.write, m.db.Flush, m.db.Sync)()
		if err == nil && oneIn(m.rng, 30) {
			before, err = slices.Clone(m.cells), m.compact()
		}
		if err != nil && (!errors.Is(err, shortage) || errors.Is(err, winnow.ErrMustReopen)) {
			return err
		} else if err != nil {
			copy(m.cells, before)
		}
		if err := m.lookUp(); err != nil {
			return err
		}
	}
	relieve()
	return errors.Join(m.put().to(m.db), m.db.Flush(), m.settleAgain(), m.checkEverything())
}

// settleAgain allows for a compaction that met the shortage, and has yet to say so.
func (m *model) settleAgain() error {
	if m.db.Settle(m.t.Context()) == nil {
		return nil
	}
	return m.db.Settle(m.t.Context())
}

// interruptCompaction leaves a compaction part done, and so tables that are clipped.
func (m *model) interruptCompaction() error {
	ctx, cancel := context.WithCancel(m.t.Context())
	defer cancel()
	var left atomic.Int64
	left.Store(1 + m.rng.Int64N(5))
	m.onCommit.Store(new(func() {
		if left.Add(-1) < 0 {
			cancel()
		}
	}))
	defer m.onCommit.Store(nil)
	if err := m.db.Compact(ctx, winnow.Range{}); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (m *model) inject(op vfs.Op, name string) error {
	if notify := m.onCommit.Load(); notify != nil && op == vfs.OpRename {
		(*notify)()
	}
	return m.injectShortage(op, name)
}
