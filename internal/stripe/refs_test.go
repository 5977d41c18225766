package stripe

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestExactlyOneReleaseIsTheLastAndNoUserOutlivesIt(t *testing.T) {
	for range 200 {
		var refs Refs
		var lasts atomic.Int32
		count := func(last bool) {
			if last {
				lasts.Add(1)
			}
		}
		var users sync.WaitGroup
		for range 8 {
			users.Go(func() {
				for i := 0; i < 50 && refs.Acquire(); i++ {
					users.Go(func() { // on another stripe, most likely
						if lasts.Load() > 0 {
							t.Error("a reference is held after the last was released")
						}
						count(refs.Release())
					})
				}
			})
		}
		users.Go(func() { count(refs.Disown()) })
		users.Wait()
		if lasts.Load() != 1 || refs.Acquire() {
			t.Fatalf("%d releases were the last", lasts.Load())
		}
	}
}
