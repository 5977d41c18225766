package reliability

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// A slowStore is in a bubble, and its log's syncs take time there. So each lasts
// until every other goroutine waits, and a test decides who shares a group.
type slowStore struct {
	*winnow.DB
	t     *testing.T
	disk  *vfs.Mem
	fault atomic.Pointer[breaker]
}

func withSlowStore(t *testing.T, test func(*testing.T, *slowStore)) {
	synctest.Test(t, func(t *testing.T) {
		s := &slowStore{t: t, disk: vfs.NewMem()}
		s.fault.Store(new(breaker))
		s.DB = open(t, storeDir, winnow.Options{FS: vfs.Faulty(s.disk, func(op vfs.Op, name string) error {
			if op == vfs.OpSync && isLog(name) {
				time.Sleep(time.Millisecond)
			}
			return s.fault.Load().inject(op, name)
		})})
		succeed(t, s.Delete([]byte("makes the log")))
		test(t, s)
	})
}

// together starts each call once the one before it waits, and returns their
// errors. The first is committed alone, while the others line up behind it.
func (s *slowStore) together(calls ...func() error) []error {
	errs := make([]error, len(calls))
	var group sync.WaitGroup
	for i, call := range calls {
		group.Go(func() { errs[i] = call() })
		synctest.Wait()
	}
	group.Wait()
	return errs
}

func (s *slowStore) update(fn func(*winnow.Tx) error) func() error {
	return func() error { return s.Update(fn) }
}

func (s *slowStore) put(key, value string) func() error {
	return func() error { return s.Put([]byte(key), []byte(value)) }
}

// afterPowerCut opens what would be left now.
func (s *slowStore) afterPowerCut() *winnow.DB { return open(s.t, storeDir, tiny(s.disk.Crash(nil))) }

// thenRetry is first, and then retry.
func thenRetry(first, retry func(*winnow.Tx) error) func(*winnow.Tx) error {
	next := first
	return func(tx *winnow.Tx) error {
		run := next
		next = retry
		return run(tx)
	}
}

func TestUpdatesOfAHotKeyShareSyncs(t *testing.T) {
	const writers, rounds = 32, 10
	for name, growth := range map[string]int{"a counter": 0, "a value that grows": 100} {
		t.Run(name, func(t *testing.T) {
			withSlowStore(t, func(t *testing.T, s *slowStore) {
				calls := make([]func() error, writers)
				for i := range calls {
					calls[i] = func() (err error) {
						for range rounds {
							err = errors.Join(err, s.Update(func(tx *winnow.Tx) error {
								n, err := countOf(tx, "n")
								return errors.Join(err, increment("n")(tx), tx.Put([]byte("list"), valueText[:n*growth]))
							}))
						}
						return err
					}
				}
				succeed(t, s.together(calls...)...)
				wantCount(t, s.afterPowerCut(), "n", writers*rounds)
				if syncs := s.Stats().Syncs; syncs > writers*rounds/8 {
					t.Errorf("%d commits took %d syncs", writers*rounds, syncs)
				}
			})
		})
	}
}

func TestARetrySeesEveryWriteAheadOfIt(t *testing.T) {
	t.Run("in its first group", func(t *testing.T) {
		withSlowStore(t, func(t *testing.T, s *slowStore) {
			succeed(t, s.together(s.put("other", ""), s.put("n", "10"), s.update(increment("n")), s.update(increment("n")))...)
			wantCount(t, s, "n", 12)
		})
	})
	// One that leads its group joins the line again. A large write ends the group ahead of it.
	t.Run("in a later group", func(t *testing.T) {
		withSlowStore(t, func(t *testing.T, s *slowStore) {
			large := func(n string) func() error {
				var b winnow.Batch
				b.Put([]byte("n"), []byte(n))
				b.Put([]byte("filler"), make([]byte, 2<<20))
				return func() error { return s.Apply(&b) }
			}
			succeed(t, s.together(s.put("n", "1"), s.update(increment("n")), large("5"), large("10"))...)
			wantCount(t, s, "n", 11)
		})
	})
}

func TestARetryMayWriteFarMoreThanTheFirstRun(t *testing.T) {
	for _, size := range []int{1 << 10, 100 << 10, 8 << 20} {
		withSlowStore(t, func(t *testing.T, s *slowStore) {
			value := make([]byte, size)
			grow := func(i int) func() error {
				return s.update(thenRetry(increment("n"), func(tx *winnow.Tx) error {
					return errors.Join(increment("n")(tx), tx.Put(numbered(i), value))
				}))
			}
			succeed(t, s.together(s.put("other", ""), s.put("n", "10"), grow(0), s.update(increment("n")), grow(1), s.put("last", "1"))...)
			for _, db := range []*winnow.DB{s.DB, s.afterPowerCut()} {
				wantCount(t, db, "n", 13)
				wantCount(t, db, "last", 1)
				wantNumbered(t, db, 2, value)
			}
		})
	}
}

func TestARetryFailsWithTheWritesThatItRead(t *testing.T) {
	for name, retry := range map[string]func(*winnow.Tx) error{
		"writes":      increment("m"),
		"writes much": func(tx *winnow.Tx) error { return tx.Put([]byte("m"), make([]byte, 8<<20)) },
		"only reads":  func(*winnow.Tx) error { return nil },
		"gives up":    func(*winnow.Tx) error { return errGivenUp },
	} {
		for op, cause := range map[vfs.Op]error{vfs.OpSync: syscall.EIO, vfs.OpWrite: syscall.ENOSPC} {
			t.Run(fmt.Sprint(name, "/", op), func(t *testing.T) {
				withSlowStore(t, func(t *testing.T, s *slowStore) { failUnderRetry(t, s, op, cause, retry) })
			})
		}
	}
}

func failUnderRetry(t *testing.T, s *slowStore, op vfs.Op, cause error, retry func(*winnow.Tx) error) {
	fault := &breaker{match: matching(op, ".wal"), err: cause}
	s.fault.Store(fault)
	var seen, published int
	errs := s.together(s.put("other", ""), s.put("n", "10"), s.update(thenRetry(increment("n"), func(tx *winnow.Tx) error {
		fault.on.Store(true)
		seen, _ = countOf(tx, "n")
		published, _ = countOf(s, "n")
		return errors.Join(errorOf(tx.HasPrefix([]byte("n"))), retry(tx))
	})))
	fault.on.Store(false)
	if seen != 10 || published != 0 {
		t.Fatalf("the retry saw %d, and other readers %d", seen, published)
	}
	failWith(t, errs[1], cause)
	failWith(t, errs[2], cause)
	if errors.Is(cause, syscall.ENOSPC) {
		succeed(t, s.Update(increment("other2")), s.Delete([]byte("other2")))
	}
	for _, db := range []*winnow.DB{s.DB, s.afterPowerCut()} {
		if got := keysOf(t, db); got != "other" {
			t.Errorf("the keys are %q", got)
		}
	}
}

func TestARetryThatPanicsSparesItsGroup(t *testing.T) {
	withSlowStore(t, func(t *testing.T, s *slowStore) {
		panics := func() error {
			panicked, err := outcomeOf(s.update(thenRetry(increment("n"), func(tx *winnow.Tx) error {
				panic(increment("n")(tx) == nil)
			})))
			if panicked != true {
				return fmt.Errorf("it panicked with %v: %w", panicked, err)
			}
			return nil
		}
		succeed(t, s.together(s.put("n", "1"), panics, s.update(increment("n")), panics, s.update(increment("n")))...)
		wantCount(t, s.afterPowerCut(), "n", 3)
	})
}

// writingThroughTheDB returns functions that break Update's rule, and so conflict with themselves.
func writingThroughTheDB(db *winnow.DB) map[string]func(*winnow.Tx) error {
	after := func(write func() error) func(*winnow.Tx) error {
		return func(tx *winnow.Tx) error {
			return errors.Join(increment("n")(tx), tx.Put([]byte("lost"), nil), write())
		}
	}
	return map[string]func(*winnow.Tx) error{
		"Put":    after(func() error { return db.Put([]byte("n"), []byte("1")) }),
		"Update": after(func() error { return db.Update(increment("n")) }),
	}
}

func wantRetryTimeout(t *testing.T, db *winnow.DB, fn func(*winnow.Tx) error) {
	failWith(t, db.Update(fn), winnow.ErrRetryTimeout)
	succeed(t, checkGet(db, []byte("lost"), cell{}), db.Delete([]byte("n")))
	wantUntouched(t, db)
}

func TestAnUpdateThatWritesThroughTheDBFailsInTheStatedTime(t *testing.T) {
	for name := range writingThroughTheDB(nil) {
		t.Run(name, func(t *testing.T) {
			withSlowStore(t, func(t *testing.T, s *slowStore) {
				start := time.Now()
				wantRetryTimeout(t, s.DB, writingThroughTheDB(s.DB)[name])
				if took := time.Since(start); took.Truncate(time.Second) != winnow.MaxRetryTime {
					t.Errorf("it took %v", took)
				}
			})
		})
	}
	t.Run("NoSync", func(t *testing.T) {
		if !*long {
			t.Skip("a bubble's time stops while a goroutine waits for a mutex, so it needs -long")
		}
		db := open(t, storeDir, unsynced(tiny(vfs.NewMem())))
		wantRetryTimeout(t, db, writingThroughTheDB(db)["Put"])
	})
}

func TestAStuckRetryIsPassedByAndThenWritesNothing(t *testing.T) {
	withSlowStore(t, func(t *testing.T, s *slowStore) {
		passed := make(chan struct{})
		errs := s.together(s.put("other", ""), s.put("n", "10"),
			s.update(thenRetry(increment("n"), func(tx *winnow.Tx) error {
				<-passed
				n, err := countOf(tx, "n")
				if n != 10 {
					t.Errorf("it came to see %d", n)
				}
				return errors.Join(err, tx.Put([]byte("n"), []byte("-1")))
			})),
			func() error {
				defer close(passed)
				return errors.Join(s.Update(increment("n")), s.Flush())
			})
		succeed(t, errs[0], errs[1], errs[3])
		failWith(t, errs[2], winnow.ErrRetryTimeout)
		wantCount(t, s, "n", 11)
	})
}
