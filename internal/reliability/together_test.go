package reliability

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// Each writer has keys of its own, so it knows what they hold whatever the others
// do. Those write, compact and copy the store meanwhile, as space comes and goes.
func TestAllFeaturesAtOnceOnADiskThatKeepsFilling(t *testing.T) {
	eachSeed(t, 6, 300, func(t *testing.T, seed uint64) {
		var short atomic.Bool
		var operations atomic.Uint64
		disk := vfs.NewMem()
		opts := tiny(vfs.Faulty(disk, func(op vfs.Op, _ string) error {
			runtime.Gosched()
			takesRoom := op == vfs.OpCreate || op == vfs.OpWrite || op == vfs.OpReserve || op == vfs.OpLink || op == vfs.OpRename
			if takesRoom && short.Load() && oneIn(newRand(seed<<32+operations.Add(1)), 40) {
				return syscall.ENOSPC
			}
			return nil
		}))
		opts.NoSync, opts.PrefixFilter, opts.CacheBytes = seed%2 == 0, winnow.Through('/', 1), 256<<10
		db := open(t, storeDir, opts)
		short.Store(seed%3 != 0)

		var group sync.WaitGroup
		owners := make([]*owner, 4)
		for i := range owners {
			o := &owner{db: db, opts: opts, name: fmt.Sprint("owner", i), rng: newRand(seed<<8 + uint64(i))}
			owners[i] = o
			group.Go(func() {
				for step := 0; step < 150 && !t.Failed(); step++ {
					if err := o.step(); err != nil && !errors.Is(err, syscall.ENOSPC) {
						t.Errorf("%s, step %d: %v", o.name, step, err)
					}
				}
			})
		}
		group.Wait()
		short.Store(false)
		succeed(t, db.Sync())
		killed := disk.Clone()
		succeed(t, db.Settle(t.Context()), db.Verify(t.Context()))
		if pinned := db.Stats().PinnedBytes; pinned != 0 {
			t.Errorf("%d bytes are still pinned", pinned)
		}
		succeed(t, db.Close())
		if n := disk.Handles(); n != 0 {
			t.Errorf("%d files are still open", n)
		}
		for _, left := range []*vfs.Mem{disk, killed} {
			db := open(t, storeDir, tiny(left))
			for _, o := range owners {
				succeed(t, o.check(db))
			}
		}
	})
}

// An owner writes the keys under its name.
type owner struct {
	db     *winnow.DB
	opts   winnow.Options
	name   string
	rng    *rand.Rand
	values [12][]byte // nil: missing
}

func (o *owner) key(i int) []byte { return fmt.Appendf(nil, "%s/%02d", o.name, i) }

func (o *owner) step() error {
	db, rng, next := o.db, o.rng, o.values
	i, value := rng.IntN(len(next)), noise(rng, pick(rng, 10, 500, 5000, 20_000))
	var err error
	switch rng.IntN(16) {
	case 0:
		next[i], err = nil, db.Delete(o.key(i))
	case 1:
		clear(next[i:min(i+3, len(next))])
		err = db.DeleteRange(winnow.Range{Start: o.key(i), End: o.key(i + 3)})
	case 2, 3:
		_, err = db.Touch(o.key(i), winnow.TTL(time.Hour))
	case 4, 5, 6: // the shared key makes it conflict, so that it reads writes that are not yet logged
		next[i] = value
		touched := o.key(rng.IntN(len(next)))
		err = db.Update(func(tx *winnow.Tx) error {
			_, err := tx.Touch([]byte("shared"), winnow.TTL(time.Hour))
			runtime.Gosched()
			return errors.Join(err, errorOf(tx.Touch(touched, winnow.TTL(time.Hour))), tx.Put(o.key(i), value))
		})
	case 7:
		err = db.Put([]byte("shared"), value)
	case 8:
		next[i], err = value, db.Ingest(context.Background(), func(l *winnow.Loader) error { return l.Put(o.key(i), value) })
	case 9:
		err = db.Compact(context.Background(), pick(rng, winnow.Range{}, winnow.Prefix([]byte(o.name))))
	case 10:
		if err := db.Backup(context.Background(), o.name); err != nil {
			return err
		}
		return o.checkFiles(o.name)
	case 11:
		return o.checkFiles(storeDir)
	default:
		next[i], err = value, db.Put(o.key(i), value)
	}
	if err == nil {
		o.values = next
	}
	if wrong := o.check(db); wrong != nil {
		return fmt.Errorf("after %q: %w", fmt.Sprint(err), wrong)
	}
	return err
}

func (o *owner) checkFiles(dir string) error {
	db, err := winnow.Open(dir, new(readOnly(o.opts)))
	if err != nil {
		return err
	}
	return errors.Join(o.check(db), db.Verify(context.Background()), db.Close())
}

func (o *owner) check(db *winnow.DB) error {
	it := db.Scan(winnow.Prefix([]byte(o.name + "/")))
	defer it.Close() //nolint:errcheck // Err is checked
	for i, want := range o.values {
		if err := checkGet(db, o.key(i), cell{present: want != nil, value: want}); err != nil {
			return err
		}
		if want != nil && (!it.Next() || !bytes.Equal(it.Key(), o.key(i)) || !bytes.Equal(it.Value(), want)) {
			return errors.Join(fmt.Errorf("a scan has %q, or a wrong value, for %q", it.Key(), o.key(i)), it.Err())
		}
	}
	if it.Next() {
		return fmt.Errorf("a scan has %q, which was deleted", it.Key())
	}
	return it.Err()
}
