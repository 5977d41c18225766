package histories

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// writer is what a DB and a Tx share.
type writer interface {
	Get(key []byte) ([]byte, error)
	Scan(r winnow.Range) *winnow.Iterator
	Put(key, value []byte, opts ...winnow.PutOption) error
	PutIfAbsent(key, value []byte, opts ...winnow.PutOption) (bool, error)
	Touch(key []byte, opt winnow.PutOption) (bool, error)
	Delete(key []byte) error
	DeleteRange(r winnow.Range) error
}

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func numbered(i int) []byte { return fmt.Appendf(nil, "key%06d", i) }

func succeed(t *testing.T, errs ...error) {
	if err := errors.Join(errs...); err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// clock is a time that moves only when told to.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
}

func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// tiny returns options under which little data makes many files, on a disk that
// lets other goroutines run during each operation, as real I/O does.
func tiny() winnow.Options {
	disk := vfs.Faulty(vfs.NewMem(), func(vfs.Op, string) error {
		runtime.Gosched()
		return nil
	})
	return winnow.Options{FS: disk, MemtableBytes: 64 << 10, TableBytes: 4 << 10, Now: new(clock).now}
}

func open(t *testing.T, opts winnow.Options) *winnow.DB {
	t.Helper()
	db, err := winnow.Open("store", &opts)
	succeed(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}
