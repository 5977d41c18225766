package reliability

import (
	"errors"
	"math/bits"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// begin starts a transaction that is closed when the test ends, if not before.
func begin(t testing.TB, db *winnow.DB) *winnow.Tx {
	t.Helper()
	tx, err := db.Begin()
	succeed(t, err)
	t.Cleanup(func() { _ = tx.Close() })
	return tx
}

// countOf returns the number under key, which is 0 if that is missing.
func countOf(r reader, key string) (int, error) {
	value, err := r.Get([]byte(key))
	if errors.Is(err, winnow.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(value))
}

func increment(key string) func(*winnow.Tx) error {
	return func(tx *winnow.Tx) error {
		n, err := countOf(tx, key)
		if err != nil {
			return err
		}
		return tx.Put([]byte(key), []byte(strconv.Itoa(n+1)))
	}
}

func wantCount(t testing.TB, r reader, key string, want int) {
	t.Helper()
	if n, err := countOf(r, key); n != want || err != nil {
		t.Fatalf("%s is %d, %v; want %d", key, n, err, want)
	}
}

// inBothModes runs test in a bubble, on a store that syncs and on one that does not.
func inBothModes(t *testing.T, test func(*testing.T, winnow.Options)) {
	for name, noSync := range map[string]bool{"synced": false, "NoSync": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				opts := tiny(vfs.NewMem())
				opts.NoSync = noSync
				test(t, opts)
			})
		})
	}
}

// inEachRun runs test with a function that makes fn the first run of an Update, and then its retry.
func inEachRun(t *testing.T, test func(t *testing.T, opts winnow.Options, db *winnow.DB, update func(fn func(*winnow.Tx) error) error)) {
	t.Run("first run", func(t *testing.T) {
		inBothModes(t, func(t *testing.T, opts winnow.Options) {
			db := open(t, storeDir, opts)
			test(t, opts, db, db.Update)
		})
	})
	t.Run("retry", func(t *testing.T) {
		inBothModes(t, func(t *testing.T, opts winnow.Options) {
			db := open(t, storeDir, opts)
			test(t, opts, db, func(fn func(*winnow.Tx) error) error { return db.Update(onRetry(db, fn)) })
		})
	})
}

// wantUntouched checks that the store is empty, holds nothing for any transaction, and works.
func wantUntouched(t *testing.T, db *winnow.DB) {
	t.Helper()
	if keys, open := keysOf(t, db), db.Stats().OpenTransactions; keys != "" || open != 0 {
		t.Fatalf("the store has the keys %q, and %d open transactions", keys, open)
	}
	succeed(t, db.Update(onRetry(db, increment("n"))), db.Flush(), db.Clear(), db.Settle(t.Context()))
	if pinned := db.Stats().PinnedBytes; pinned != 0 {
		t.Fatalf("%d bytes are pinned", pinned)
	}
}

// everyCall returns the error of each call that a transaction has, but Close.
func everyCall(tx *winnow.Tx) []error {
	key := []byte("late")
	keys := [][]byte{key}
	return []error{
		errorOf(tx.Get(key)), errorOf(tx.AppendValue(nil, key)), errorOf(tx.Has(key)), errorOf(tx.Stat(key)), errorOf(tx.HasPrefix(key)),
		errorOf(tx.GetMany(keys)), tx.HasMany(keys, make([]bool, 1)), tx.Scan(winnow.Range{}).Close(),
		tx.Put(key, nil), errorOf(tx.PutIfAbsent(key, nil)), errorOf(tx.Touch(key, winnow.TTL(time.Hour))),
		tx.Delete(key), tx.DeleteRange(winnow.Prefix(key)), tx.Commit(),
	}
}

func TestATransactionThatHasEndedRefusesEveryCall(t *testing.T) {
	opts := tiny(vfs.NewMem())
	db := open(t, storeDir, opts)
	committed, conflicted, closed, leftOpen := begin(t, db), begin(t, db), begin(t, db), begin(t, db)
	for _, tx := range []*winnow.Tx{committed, conflicted, closed, leftOpen} {
		succeed(t, increment("n")(tx))
	}
	succeed(t, committed.Commit(), closed.Put([]byte("closed"), nil), closed.Close(), leftOpen.Put([]byte("left open"), nil))
	failWith(t, conflicted.Commit(), winnow.ErrConflict)
	var escaped *winnow.Tx
	succeed(t, db.Update(func(tx *winnow.Tx) error {
		escaped = tx
		return nil
	}))
	wantEnded := func(tx *winnow.Tx) {
		for _, err := range everyCall(tx) {
			failWith(t, err, winnow.ErrClosed)
		}
		succeed(t, tx.Close(), tx.Close())
	}
	for _, tx := range []*winnow.Tx{committed, conflicted, closed, escaped} {
		wantEnded(tx)
	}
	if open := db.Stats().OpenTransactions; open != 1 {
		t.Errorf("%d transactions are open, want 1", open)
	}
	succeed(t, db.Close())
	wantEnded(leftOpen)
	if got := keysOf(t, open(t, storeDir, opts)); got != "n" {
		t.Errorf("the keys are %q", got)
	}
}

func TestAClosedOrReadOnlyStoreBeginsNoTransaction(t *testing.T) {
	opts := tiny(vfs.NewMem())
	closed := open(t, storeDir, opts)
	succeed(t, closed.Put([]byte("key"), nil), closed.Close())
	for want, db := range map[error]*winnow.DB{winnow.ErrClosed: closed, winnow.ErrReadOnly: open(t, storeDir, readOnly(opts))} {
		failWith(t, errorOf(db.Begin()), want)
		failWith(t, errorOf(db.Touch([]byte("key"), winnow.TTL(time.Hour))), want)
		failWith(t, db.Update(func(*winnow.Tx) error { return errors.New("the function was run") }), want)
	}
}

func TestAnInvalidWriteInATransactionWritesNothing(t *testing.T) {
	db := open(t, storeDir, tiny(vfs.NewMem()))
	tx, key, tooLong := begin(t, db), []byte("key"), valueText[:winnow.MaxKeyBytes+1]
	for _, err := range []error{
		tx.Put(key, make([]byte, winnow.MaxValueBytes+1)), // never touched, so it takes no memory
		tx.Put(tooLong, nil), tx.Delete(tooLong), tx.DeleteRange(winnow.Range{Start: tooLong}),
		errorOf(tx.PutIfAbsent(tooLong, nil)), errorOf(tx.Touch(tooLong, winnow.TTL(time.Hour))),
	} {
		failWith(t, err, winnow.ErrTooLarge)
	}
	for i, err := range []error{
		tx.Put(key, nil, winnow.TTL(0)), errorOf(tx.Touch(key, winnow.TTL(0))), tx.DeleteRange(winnow.Range{}), tx.HasMany([][]byte{key}, nil),
	} {
		if err == nil {
			t.Errorf("call %d was accepted", i)
		}
	}
	succeed(t, checkGet(tx, tooLong, cell{}), tx.Commit())
	wantUntouched(t, db)
}

func TestATransactionLargerThanABatchWritesNothing(t *testing.T) {
	if !*long || bits.UintSize == 32 {
		t.Skip("it takes gigabytes, so it needs -long")
	}
	db, value := open(t, storeDir, tiny(vfs.NewMem())), make([]byte, winnow.MaxValueBytes)
	failWith(t, db.Update(func(tx *winnow.Tx) error {
		for i := range 3 {
			succeed(t, tx.Put(numbered(i), value))
		}
		failWith(t, tx.Put(numbered(3), value), winnow.ErrTooLarge)
		return nil
	}), winnow.ErrTooLarge)
	wantUntouched(t, db)
}

func TestAFunctionThatDoesNotSucceedWritesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(*winnow.Tx) error
		want func(err error, panicked any) bool
	}{
		"error":  {func(*winnow.Tx) error { return errGivenUp }, func(err error, _ any) bool { return err == errGivenUp }}, //nolint:errorlint // as it is
		"panic":  {func(*winnow.Tx) error { panic("boom") }, func(_ error, panicked any) bool { return panicked == "boom" }},
		"Close":  {(*winnow.Tx).Close, func(err error, _ any) bool { return errors.Is(err, winnow.ErrClosed) }},
		"Commit": {(*winnow.Tx).Commit, func(err error, _ any) bool { return err != nil }},
		"Goexit": {
			func(*winnow.Tx) error { runtime.Goexit(); return nil },
			func(err error, panicked any) bool { return errors.Is(err, errNoReturn) && panicked == nil },
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEachRun(t, func(t *testing.T, _ winnow.Options, db *winnow.DB, update func(func(*winnow.Tx) error) error) {
				succeed(t, db.Put([]byte("old"), nil), db.Flush(), db.Delete([]byte("old"))) // a table to leave pinned
				start := time.Now()
				panicked, err := outcomeOf(func() error {
					return update(func(tx *winnow.Tx) error {
						if err := increment("n")(tx); err != nil {
							return err
						}
						return test.end(tx)
					})
				})
				if !test.want(err, panicked) {
					t.Errorf("Update returned %v, and panicked with %v", err, panicked)
				}
				synctest.Wait()
				wantUntouched(t, db)
				if time.Since(start) >= winnow.MaxRetryTime {
					t.Error("other writers were held off")
				}
			})
		})
	}
}

var errNoReturn = errors.New("the call did not return")

// outcomeOf runs call on a goroutine that it may end.
func outcomeOf(call func() error) (panicked any, err error) {
	err = errNoReturn
	var group sync.WaitGroup
	group.Go(func() {
		defer func() { panicked = recover() }()
		err = call()
	})
	group.Wait()
	return panicked, err
}

func TestAFunctionThatClosesTheStoreWritesNothing(t *testing.T) {
	inEachRun(t, func(t *testing.T, opts winnow.Options, db *winnow.DB, update func(func(*winnow.Tx) error) error) {
		failWith(t, update(func(tx *winnow.Tx) error {
			succeed(t, increment("n")(tx), db.Close())
			return nil
		}), winnow.ErrClosed)
		wantUntouched(t, open(t, storeDir, opts))
	})
}

func TestAnIteratorOutlivesItsTransaction(t *testing.T) {
	inEachRun(t, func(t *testing.T, _ winnow.Options, db *winnow.DB, update func(func(*winnow.Tx) error) error) {
		succeed(t, db.Put([]byte("a"), []byte("stored")))
		var it *winnow.Iterator
		succeed(t, update(func(tx *winnow.Tx) error {
			succeed(t, tx.Put([]byte("b"), []byte("own")))
			it = tx.Scan(winnow.Range{})
			return tx.Put([]byte("c"), []byte("after the Scan"))
		}))
		for range 20 { // would reuse its memory
			succeed(t, db.Update(func(tx *winnow.Tx) error {
				return errors.Join(tx.Put([]byte("a"), valueText[:5000]), errorOf(tx.Get([]byte("a"))))
			}), db.Flush())
		}
		var got string
		for key, value := range it.All() {
			got += string(key) + "=" + string(value) + " "
		}
		if succeed(t, it.Close()); got != "a=stored b=own " {
			t.Errorf("it shows %q", got)
		}
	})
}

func TestUpdatesOverwriteAVolumeThatIsThreeQuartersFull(t *testing.T) {
	skipIfShort(t)
	const volumeBytes = 64 << 20
	l := newLedger(t, open(t, storeDir, winnow.Options{FS: vfs.NewMem(), NoSync: true, MaxDiskBytes: volumeBytes}), 4000)
	l.growTo(volumeBytes * 72 / 100)
	for round := range 2 * len(l.offsets) / 100 {
		fn := func(tx *winnow.Tx) (err error) {
			for range 100 {
				i := l.rng.IntN(len(l.offsets))
				l.offsets[i] = l.rng.IntN(4 << 20)
				err = errors.Join(err, tx.Put(scatteredKey(i), l.value(l.offsets[i])))
			}
			return err
		}
		if round%2 == 0 {
			fn = onRetry(l.db, fn)
		}
		succeed(t, l.db.Update(fn))
	}
	l.check()
}

func TestOnAFullVolumeTransactionsStillReadAndDelete(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts winnow.Options) {
		opts.MaxDiskBytes = 2 << 20
		db, value, keys := open(t, storeDir, opts), valueText[:20<<10], 0
		put := func(tx *winnow.Tx) error { return tx.Put(numbered(keys), value) }
		for db.Update(put) == nil {
			keys++
		}
		large := func(tx *winnow.Tx) error { return tx.Put([]byte("refused"), noise(newRand(1), 1<<20)) }
		failWith(t, db.Update(large), syscall.ENOSPC)
		runs := 0
		failWith(t, db.Update(func(tx *winnow.Tx) error { // only its retry adds data
			runs++
			if runs > 1 {
				return large(tx)
			}
			return errors.Join(errorOf(tx.Has([]byte("x"))), tx.Delete(numbered(0)), db.Delete([]byte("x")))
		}), syscall.ENOSPC)
		succeed(t, db.Update(func(tx *winnow.Tx) error { return errorOf(tx.PutIfAbsent(numbered(0), nil)) }))
		wantNumbered(t, db, keys, value)
		succeed(t, db.Update(func(tx *winnow.Tx) error { return tx.DeleteRange(winnow.Prefix([]byte("key"))) }))
		succeed(t, db.Compact(t.Context(), winnow.Range{}))
		wantUntouched(t, db)
	})
}
