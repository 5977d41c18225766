package otelstorage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func openClient(t *testing.T, options winnow.Options) *client { return open(t, false, options) }

func open(t *testing.T, isQueue bool, options winnow.Options) *client {
	t.Helper()
	options.Logger = slog.New(slog.DiscardHandler)
	s, err := openStore("client", isQueue, options)
	must(t, err)
	c := &client{store: s}
	t.Cleanup(func() { must(t, c.Close(t.Context())) })
	return c
}

// same tells an empty value from a missing one.
func same(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

func expect(t *testing.T, c storage.Client, key string, want []byte) {
	t.Helper()
	got, err := c.Get(t.Context(), key)
	must(t, err)
	if !same(got, want) {
		t.Fatalf("key %q has %#.8v, want %#.8v", key, got, want)
	}
}

func contents(t *testing.T, c *client) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	must(t, c.Walk(t.Context(), func(key string, value []byte) ([]*storage.Operation, error) {
		if all[key] != nil {
			t.Errorf("key %q came twice", key)
		}
		all[key] = value
		return nil, nil
	}))
	return all
}

// noise returns bytes that do not compress.
func noise(seed, size int) []byte {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(value)
	return value
}

// A powerCut keeps what would be left of mem if the power failed at some operation.
type powerCut struct {
	mem *vfs.Mem

	mu        sync.Mutex
	countdown int
	image     *vfs.Mem
}

func (p *powerCut) count(vfs.Op, string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.countdown--
	if p.countdown == 0 {
		p.image = p.mem.Crash(nil)
	}
	return nil
}

// set returns the last cut's image, if it came, and sets the next for so many operations on. Zero is never.
func (p *powerCut) set(countdown int) *vfs.Mem {
	p.mu.Lock()
	defer p.mu.Unlock()
	image := p.image
	p.countdown, p.image = countdown, nil
	return image
}

// Random batches fill a small store again and again. The power fails at random moments within them.
func TestBatchesMatchAMap(t *testing.T) {
	random, mem := rand.New(rand.NewPCG(1, 2)), vfs.NewMem()
	power := &powerCut{mem: mem}
	reopen := func(maxSize int64) *client {
		return openClient(t, winnow.Options{MaxDiskBytes: maxSize, FS: vfs.Faulty(mem, power.count)})
	}
	c, model := reopen(2<<20), map[string][]byte{}
	refused, overflowed, crashes := 0, 0, 0
	for step := range 600 {
		after := maps.Clone(model)
		var ops []*storage.Operation
		answers := map[*storage.Operation][]byte{}
		for range 1 + random.IntN(3) {
			key := strconv.Itoa(random.IntN(100))
			op := storage.GetOperation(key)
			switch random.IntN(8) {
			case 0:
				answers[op] = after[key]
			case 1:
				op = storage.DeleteOperation(key)
				delete(after, key)
			case 2:
				op, after[key] = storage.SetOperation(key, nil), []byte{}
			default:
				after[key] = noise(step, random.IntN(40<<10))
				op = storage.SetOperation(key, after[key])
			}
			get := storage.GetOperation(key)
			ops, answers[get] = append(ops, op, get), after[key]
		}

		power.set(1 + random.IntN(40))
		err := c.Batch(t.Context(), ops...)
		image := power.set(0)
		if errors.Is(err, storage.ErrStorageFull) {
			refused, after, answers, err = refused+1, model, nil, nil
		}
		must(t, err)
		for op, want := range answers {
			if !same(op.Value, want) {
				t.Fatalf("step %d: a wrong value for key %s", step, op.Key)
			}
		}
		if !c.store.overflow.empty {
			overflowed++
		}
		if image != nil {
			crashes++
			survivor := openClient(t, winnow.Options{FS: image})
			if got := contents(t, survivor); !maps.EqualFunc(got, model, same) && !maps.EqualFunc(got, after, same) {
				t.Fatalf("step %d: a crash left neither the state before the batch nor that after it", step)
			}
			must(t, survivor.Close(t.Context()))
		}
		model = after
		if step%100 == 99 { // under a lower cap, even overwrites are refused
			must(t, c.Close(t.Context()))
			c = reopen(int64(1+step/100%2) << 20)
		}
		if step%10 == 9 && !maps.EqualFunc(contents(t, c), model, same) {
			t.Fatalf("step %d: the contents differ from the model", step)
		}
	}
	if min(refused, overflowed, crashes) < 20 {
		t.Errorf("only %d refusals, %d steps with an overflow and %d crashes", refused, overflowed, crashes)
	}
}

// The calls are those of the persistent queue. Package e2e has the queue itself.
func TestQueueDrainsFromAFullVolume(t *testing.T) {
	for _, room := range []int64{400 << 10, 0} {
		for _, killed := range []bool{false, true} {
			t.Run(fmt.Sprintf("room=%d,killed=%v", room, killed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { drainWithRoom(t, room, killed) })
			})
		}
	}
}

func drainWithRoom(t *testing.T, room int64, killed bool) {
	const items, itemBytes, inFlight = 400, 8 << 10, 10
	ctx, mem := t.Context(), vfs.NewMem()
	metadata := func(n int) *storage.Operation { return storage.SetOperation("metadata", noise(n, 20+n%30)) }
	enqueue := func(c *client, n int) error {
		return c.Batch(ctx, metadata(n), storage.SetOperation(strconv.Itoa(n), noise(n, itemBytes)))
	}
	c := openClient(t, winnow.Options{FS: mem})
	for n := range items {
		must(t, enqueue(c, n))
	}
	if killed { // so the store has a log to flush, and no room to do so
		mem = mem.Clone()
	}
	must(t, c.Close(ctx))
	const large = 1 << 40
	mem.SetCapacity(large)
	free, err := mem.FreeBytes("client")
	must(t, err)
	mem.SetCapacity(large - free + room) // another program has taken the rest

	c = open(t, room == 0, winnow.Options{FS: mem}) // with room, nothing may wait in memory
	var deletes []*storage.Operation
	for n := range inFlight {
		deletes = append(deletes, storage.DeleteOperation(strconv.Itoa(n)))
	}
	must(t, c.Batch(ctx, deletes...))
	for n := range inFlight {
		must(t, enqueue(c, items+n))
	}
	err = enqueue(c, items+inFlight)
	if !errors.Is(err, storage.ErrStorageFull) || !errors.Is(err, syscall.ENOSPC) || c.store.overflow.empty {
		t.Fatalf("a new item: %v", err)
	}
	if err := c.Set(ctx, "metadata", noise(0, itemBytes)); !errors.Is(err, storage.ErrStorageFull) {
		t.Fatalf("a value that grows: %v", err)
	}

	for n := inFlight; n < items+inFlight; n++ {
		get := storage.GetOperation(strconv.Itoa(n))
		must(t, c.Batch(ctx, metadata(n), get))
		if !same(get.Value, noise(n, itemBytes)) {
			t.Fatalf("item %d is wrong", n)
		}
		must(t, c.Batch(ctx, metadata(n+1), storage.DeleteOperation(get.Key)))
	}
	if left := len(contents(t, c)); left != 1 {
		t.Errorf("%d keys are left", left)
	}
	if room == 0 || killed { // deletes need a little room, and a flush more
		mem.SetCapacity(large)
		time.Sleep(time.Second) // on the test's own clock
	}
	must(t, enqueue(c, 0))
	if left := len(contents(t, openClient(t, winnow.Options{FS: mem.Crash(nil)}))); left != 2 || !c.store.overflow.empty {
		t.Errorf("%d keys are on the disk, and the overflow is empty: %v", left, c.store.overflow.empty)
	}
}

func TestWalk(t *testing.T) {
	failure := errors.New("failure")
	for _, test := range []struct {
		name           string
		returned, want error
		copies         int
	}{{"to the end", nil, nil, 3}, {"SkipAll", storage.SkipAll, nil, 1}, {"an error", failure, failure, 0}} {
		t.Run(test.name, func(t *testing.T) {
			c := openClient(t, winnow.Options{FS: vfs.NewMem()})
			for n := range 3 {
				must(t, c.Set(t.Context(), strconv.Itoa(n), noise(n, 5000)))
			}
			err := c.Walk(t.Context(), func(key string, value []byte) ([]*storage.Operation, error) {
				return []*storage.Operation{storage.SetOperation("copy"+key, value)}, test.returned
			})
			if keys := len(contents(t, c)); !errors.Is(err, test.want) || keys != 3+test.copies {
				t.Fatalf("got %v and %d keys", err, keys)
			}
			for n := range test.copies {
				expect(t, c, "copy"+strconv.Itoa(n), noise(n, 5000))
			}
		})
	}
}

func TestErrorsWriteNothing(t *testing.T) {
	c := openClient(t, winnow.Options{FS: vfs.NewMem()})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, c.Set(ctx, "", []byte("old")))
	set := storage.SetOperation("", []byte("new"))
	if err := c.Batch(ctx, set, &storage.Operation{Type: 9}); err == nil {
		t.Error("an unknown operation passed")
	}
	if err := c.Batch(ctx, set, storage.SetOperation(string(make([]byte, 1<<20)), nil)); !errors.Is(err, winnow.ErrTooLarge) {
		t.Errorf("a long key: %v", err)
	}
	err := c.Walk(ctx, func(string, []byte) ([]*storage.Operation, error) { return []*storage.Operation{set}, nil })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled walk: %v", err)
	}
	expect(t, c, "", []byte("old"))

	must(t, c.Delete(ctx, ""))
	expect(t, c, "", nil)
	must(t, c.Close(ctx))
	if _, err := c.Get(ctx, ""); !errors.Is(err, winnow.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
