package natsdedup

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestTheClockBelievesAJumpOnlyAfterItsGrace(t *testing.T) {
	for _, jump := range []time.Duration{twoDays, -twoDays} {
		synctest.Test(t, func(t *testing.T) {
			var offset time.Duration
			c := newClock(func() time.Time { return time.Now().Add(offset) }, time.Hour, nil)
			want := func(when string, earliest, latest time.Duration) {
				t.Helper()
				if e, l := time.Until(c.earliest()), time.Until(c.latest()); e != earliest || l != latest {
					t.Errorf("%s: from %v to %v off; want from %v to %v", when, e, l, earliest, latest)
				}
			}
			offset = jump
			want("after a jump", min(jump, 0), max(jump, 0))
			time.Sleep(59 * time.Minute)
			offset = 0
			want("put right", 0, 0)
			offset = jump
			want("after a second jump", min(jump, 0), max(jump, 0))
			time.Sleep(59 * time.Minute)
			want("within its grace", min(jump, 0), max(jump, 0))
			time.Sleep(time.Minute)
			want("after its grace", jump, jump)
		})
	}
}

func TestOneClockAloneIsNeverBelieved(t *testing.T) {
	const hours = 5
	for name, off := range map[string]func(minute time.Duration) (worker, server time.Duration){
		"worker ahead":  func(time.Duration) (_, _ time.Duration) { return twoDays, 0 },
		"worker behind": func(time.Duration) (_, _ time.Duration) { return -twoDays, 0 },
		"server ahead":  func(time.Duration) (_, _ time.Duration) { return 0, twoDays },
		"server behind": func(time.Duration) (_, _ time.Duration) { return 0, -twoDays },
		"worker drifts": func(minute time.Duration) (_, _ time.Duration) { return minute * time.Second, 0 },
	} {
		synctest.Test(t, func(t *testing.T) {
			var worker, server time.Duration
			readServer := func() []reading { return []reading{newReading(time.Now().Add(server))} }
			c := newClock(func() time.Time { return time.Now().Add(worker) }, time.Hour, readServer())
			for minute := range time.Duration(hours * 60) {
				worker, server = off(minute)
				c.compare(readServer())
				if time.Until(c.earliest()) > 2*maxDrift || time.Until(c.latest()) < 0 {
					t.Fatalf("%s: after %d minutes the time is from %v to %v", name, minute, c.earliest(), c.latest())
				}
				time.Sleep(time.Minute)
			}
			worker, server = twoDays, twoDays
			c.compare(readServer())
			c.earliest()
			time.Sleep(time.Hour)
			if time.Until(c.earliest()) != twoDays || time.Until(c.latest()) != twoDays {
				t.Errorf("%s: two clocks that agree are not believed", name)
			}
		})
	}
}

func TestEachTrimComparesTheClockWithTheServers(t *testing.T) {
	r := newRig(t, onePartition)
	opts, log := r.loggingOptions()
	opts.Store.Now, opts.Store.ClockGrace = nil, time.Nanosecond
	w := r.newWorker(opts)
	// Both clocks were ahead, and only the server's has been put right.
	ahead := func() time.Time { return time.Now().Add(twoDays) }
	w.clock = newClock(ahead, opts.Store.ClockGrace, []reading{newReading(ahead())})
	must(t, w.trim(t.Context()))
	log.waitFor(t, "differ")
	if off := time.Until(w.clock.earliest()); off > maxDrift {
		t.Errorf("IDs are forgotten %v early", off)
	}
}

func TestAWorkerThatStartsOnAWrongSystemClockDoubtsIt(t *testing.T) {
	// With all other clocks put back, the system's is the one that is ahead.
	r, dir := newRig(t, onePartition), t.TempDir()
	r.skip(-twoDays)
	behind := newReading(time.Now().Add(-twoDays))
	r.serverClock = [2]reading{behind, behind}
	r.send("a1")
	r.drain(dir)
	for _, dir := range []string{dir, t.TempDir()} {
		stop, _ := r.run(dir, nil)
		r.serve("a2", "b1")
		stop()
	}
	r.wantOutput("a1", "b1")
}

func TestAClockBehindTheOutputIsDoubtedThoughTheServerSharesIt(t *testing.T) {
	info := &jetstream.StreamInfo{TimeStamp: time.Now()}
	info.State.LastTime = info.TimeStamp.Add(twoDays)
	c := newClock(time.Now, time.Hour, serverReadings(info, info))
	if c.latest().Before(info.State.LastTime) {
		t.Errorf("windows start at %v", c.latest())
	}
}

func TestStoresKeepAnHoursGrace(t *testing.T) {
	r := newRig(t, onePartition)
	for _, opts := range []*WorkerOptions{{}, r.options()} {
		if grace := r.newWorker(opts).storeOpts.ClockGrace; grace != time.Hour {
			t.Errorf("the grace is %v", grace)
		}
	}
}

func TestAWorkerWaitsForAStoreThatIsAheadOfTheClock(t *testing.T) {
	r, dir := newRig(t, onePartition), t.TempDir()
	r.skip(twoDays)
	r.send("a1")
	r.drain(dir)
	r.skip(-twoDays)
	opts, log := r.loggingOptions()
	opts.Store.ClockGrace = time.Second
	r.run(dir, opts)
	r.send("b1")
	log.waitFor(t, "the clock is behind")
	r.serve("a2", "b2", "c1")
	r.wantOutput("a1", "b1", "c1")
}

func TestAWrongServerClockTrimsNothing(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1")
	r.drain(t.TempDir())
	out := r.info(r.output)
	r.send("b1")
	r.drain(t.TempDir())
	wantNothingTrimmed := func(w *worker) {
		t.Helper()
		if first, err := w.firstRetained(t.Context(), out); first != 0 || err != nil {
			t.Errorf("the output would be kept from %d, %v", first, err)
		}
	}
	out.TimeStamp = out.TimeStamp.Add(r.config.Retention)
	wantNothingTrimmed(r.newWorker(r.options()))

	// To workers whose time is later, the server has stamped messages too early.
	r.skip(r.config.Retention + time.Hour)
	r.send("c1")
	r.drain(t.TempDir())
	out = r.info(r.output)
	r.send("d1")
	r.drain(t.TempDir())
	out.TimeStamp = out.TimeStamp.Add(r.config.Retention)
	wantNothingTrimmed(r.newWorker(r.options()))
}
