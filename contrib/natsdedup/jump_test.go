package natsdedup

// Each test here puts a running worker's clock wrong, and then right.

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"
)

const twoDays = 48 * time.Hour

func (r *rig) serve(events ...string) {
	r.t.Helper()
	r.send(events...)
	r.waitUntilServed()
}

func TestOneWrongReadingLetsNoIDThroughAgain(t *testing.T) {
	for _, jump := range []time.Duration{twoDays, -twoDays} {
		for nth := range int64(6) {
			t.Run(fmt.Sprint(jump, " at ", nth), func(t *testing.T) {
				r, opts := newRig(t, onePartition), new(WorkerOptions)
				var readings, wrong atomic.Int64
				opts.Store.Now = func() time.Time {
					if readings.Add(1) == wrong.Load() {
						return time.Now().Add(jump)
					}
					return time.Now()
				}
				stop, _ := r.run(t.TempDir(), opts)
				r.serve("a1")
				wrong.Store(readings.Load() + 1 + nth)
				r.serve("b1")
				for i := 2; i < 5 || readings.Load() < wrong.Load(); i++ {
					r.serve(fmt.Sprint("a", i), fmt.Sprint("b", i))
				}
				r.serve("a9", "b9")
				stop()

				// Nor is an ID remembered for longer than the window.
				r.skip(r.config.Window)
				r.send("a0", "b0")
				r.drain(t.TempDir())
				r.wantOutput("a1", "b1", "a0", "b0")
			})
		}
	}
}

func TestAClockThatIsWrongForAWhileLetsNoIDThroughAgain(t *testing.T) {
	for _, jump := range []time.Duration{twoDays, -twoDays} {
		t.Run(jump.String(), func(t *testing.T) {
			r, dir := newRig(t, onePartition), t.TempDir()
			stop, _ := r.run(dir, r.options())
			r.serve("a1")
			r.skip(jump)
			r.serve("a2", "b1")
			r.serve("a3", "b2")
			r.skip(-jump)
			r.serve("a4", "b3", "c1")
			stop()
			for _, dir := range []string{dir, t.TempDir()} {
				r.send("a5", "b4", "c2")
				r.drain(dir)
			}
			r.wantOutput("a1", "b1", "c1")
		})
	}
}
