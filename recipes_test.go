package winnow_test

// These examples are the code of docs/recipes.md, which a test keeps the same.

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func Example_dedupWithASideEffect() {
	db := exampleStore()
	accept := func(id, message string) error {
		return db.Update(func(tx *winnow.Tx) error {
			first, err := tx.PutIfAbsent([]byte("seen/"+id), nil, winnow.TTL(24*time.Hour))
			if err != nil || !first {
				return err
			}
			return tx.Put([]byte("outbox/"+id), []byte(message))
		})
	}
	// Call deliver from one goroutine: at start-up, and after accepting events.
	deliver := func(send func(key, message []byte) error) (err error) {
		it := db.Scan(winnow.Prefix([]byte("outbox/")))
		for key, message := range it.All() {
			if err = send(key, message); err == nil {
				err = db.Delete(key)
			}
			if err != nil {
				break
			}
		}
		return errors.Join(err, it.Close())
	}

	must(accept("order-1", "Thank you"))
	must(accept("order-1", "Thank you"))
	fmt.Println(deliver(func(_, _ []byte) error { return errors.New("the mail server is down") }))
	must(deliver(func(key, message []byte) error {
		_, err := fmt.Printf("sent %s: %s\n", key, message)
		return err
	}))
	must(db.Close())
	// Output:
	// the mail server is down
	// sent outbox/order-1: Thank you
}

func Example_uniqueIndex() {
	db := exampleStore()
	setEmail := func(user, email string) error {
		return db.Update(func(tx *winnow.Tx) error {
			old, err := tx.Get([]byte("user/" + user))
			if err == nil {
				err = tx.Delete([]byte("email/" + string(old)))
			}
			if err != nil && !errors.Is(err, winnow.ErrNotFound) {
				return err
			}
			free, err := tx.PutIfAbsent([]byte("email/"+email), []byte(user))
			if err != nil {
				return err
			}
			if !free {
				return fmt.Errorf("%s is taken", email) // which undoes the Delete too
			}
			return tx.Put([]byte("user/"+user), []byte(email))
		})
	}

	fmt.Println(setEmail("1", "a@example.com"))
	fmt.Println(setEmail("2", "a@example.com"))
	fmt.Println(setEmail("1", "b@example.com"))
	fmt.Println(setEmail("2", "a@example.com"))
	must(db.Close())
	// Output:
	// <nil>
	// a@example.com is taken
	// <nil>
	// <nil>
}

func Example_counter() {
	db := exampleStore()
	add := func(key []byte, n int64) (total int64, err error) {
		err = db.Update(func(tx *winnow.Tx) error {
			var old int64
			text, err := tx.Get(key)
			if err == nil {
				old, err = strconv.ParseInt(string(text), 10, 64)
			}
			if err != nil && !errors.Is(err, winnow.ErrNotFound) {
				return err
			}
			total = old + n
			return tx.Put(key, strconv.AppendInt(nil, total, 10))
		})
		return total, err
	}

	var visitors sync.WaitGroup
	for range 100 {
		visitors.Go(func() {
			_, err := add([]byte("visits"), 1)
			must(err)
		})
	}
	visitors.Wait()
	fmt.Println(add([]byte("visits"), 1))
	must(db.Close())
	// Output: 101 <nil>
}

func Example_paging() {
	db := exampleStore()
	// Give page an empty token for the first page. After the last, next is empty.
	page := func(prefix, token string, size int) (keys []string, next string, err error) {
		it := db.Scan(winnow.Prefix([]byte(prefix)))
		for ok := it.SeekGE([]byte(token)); ok; ok = it.Next() {
			if len(keys) == size {
				next = string(it.Key())
				break
			}
			keys = append(keys, string(it.Key()))
		}
		return keys, next, it.Close()
	}

	for _, key := range []string{"grain/barley", "grain/oats", "grain/rye", "tool/flail"} {
		must(db.Put([]byte(key), nil))
	}
	keys, next, err := page("grain/", "", 2)
	fmt.Printf("%q %q %v\n", keys, next, err)
	keys, next, err = page("grain/", next, 2)
	fmt.Printf("%q %q %v\n", keys, next, err)
	must(db.Close())
	// Output:
	// ["grain/barley" "grain/oats"] "grain/rye" <nil>
	// ["grain/rye"] "" <nil>
}

func Example_queue() {
	db := exampleStore()
	push := func(job string) error {
		return db.Update(func(tx *winnow.Tx) error {
			var n uint64
			last, err := tx.Get([]byte("last-job"))
			if err == nil {
				n = binary.BigEndian.Uint64(last)
			} else if !errors.Is(err, winnow.ErrNotFound) {
				return err
			}
			id := binary.BigEndian.AppendUint64(nil, n+1)
			return errors.Join(tx.Put([]byte("last-job"), id), tx.Put(append([]byte("job/"), id...), []byte(job)))
		})
	}
	// Call work from one goroutine. A job leaves the queue only once it is done.
	work := func(do func(job []byte) error) (err error) {
		it := db.Scan(winnow.Prefix([]byte("job/")))
		for key, job := range it.All() {
			if err = do(job); err == nil {
				err = db.Delete(key)
			}
			if err != nil {
				break
			}
		}
		return errors.Join(err, it.Close())
	}

	show := func(job []byte) error {
		_, err := fmt.Printf("%s\n", job)
		return err
	}
	must(errors.Join(push("reap"), push("thresh"), work(show), push("mill"), work(show)))
	must(db.Close())
	// Output:
	// reap
	// thresh
	// mill
}

func Example_cacheWithADiskBudget() {
	const budget, shards = 2 << 20, 8
	db, err := winnow.Open("/cache", &winnow.Options{MaxDiskBytes: budget, NoSync: true, FS: vfs.NewMem()})
	must(err)
	keyOf := func(name string) []byte {
		return append([]byte{byte(crc32.ChecksumIEEE([]byte(name)) % shards)}, name...)
	}
	var evictions atomic.Uint32
	set := func(name string, value []byte) error {
		for range shards {
			err := db.Put(keyOf(name), value, winnow.TTL(time.Hour))
			if !errors.Is(err, syscall.ENOSPC) {
				return err
			}
			shard := byte(evictions.Add(1) % shards)
			if err := db.DeleteRange(winnow.Prefix([]byte{shard})); err != nil {
				return err
			}
		}
		return fmt.Errorf("%s does not fit in the cache", name)
	}

	value := make([]byte, 2000)
	for i := range 1500 { // half as much again as the budget
		rand.Read(value)
		must(set(fmt.Sprint("page ", i), value))
	}
	fmt.Println(db.Has(keyOf("page 1499")))
	fmt.Println(evictions.Load() > 0, db.Stats().DiskBytes <= budget)
	must(db.Close())
	// Output:
	// true <nil>
	// true true
}

func Example_testingInMemory() {
	var elapsed atomic.Int64 // the store reads the clock from its own goroutines too
	now := func() time.Time { return time.Unix(1_800_000_000, elapsed.Load()) }
	disk := vfs.NewMem()
	db, err := winnow.Open("/store", &winnow.Options{FS: disk, Now: now, NoSync: true})
	must(err)

	must(db.Put([]byte("session"), nil, winnow.TTL(time.Hour)))
	elapsed.Add(int64(time.Hour))
	fmt.Println(db.Has([]byte("session")))

	must(errors.Join(db.Put([]byte("synced"), nil), db.Sync(), db.Put([]byte("unsynced"), nil)))
	survivor, err := winnow.Open("/store", &winnow.Options{FS: disk.Crash(nil), Now: now})
	must(err)
	fmt.Println(survivor.Has([]byte("synced")))
	fmt.Println(survivor.Has([]byte("unsynced")))
	must(errors.Join(db.Close(), survivor.Close()))
	// Output:
	// false <nil>
	// true <nil>
	// false <nil>
}

func Example_backupAndRestore() {
	ctx, disk := context.Background(), vfs.NewMem()
	db, err := winnow.Open("/store", &winnow.Options{FS: disk})
	must(err)
	must(db.Put([]byte("wheat"), []byte("40 sacks")))
	must(db.Backup(ctx, "/backup"))
	must(errors.Join(db.Clear(), db.Close())) // the accident

	backup, err := winnow.Open("/backup", &winnow.Options{FS: disk, ReadOnly: true})
	must(err)
	must(errors.Join(backup.Backup(ctx, "/restored"), backup.Close()))

	db, err = winnow.Open("/restored", &winnow.Options{FS: disk, MustExist: true})
	must(err)
	value, err := db.Get([]byte("wheat"))
	fmt.Println(string(value), err)
	must(db.Close())
	// Output: 40 sacks <nil>
}
