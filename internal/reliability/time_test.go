package reliability

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// These run under synctest, whose time is the real elapsed time.

// wrongClock returns options whose clock runs, and is off by what c says.
func wrongClock(c *clock) winnow.Options {
	opts := tiny(vfs.NewMem())
	opts.Now = func() time.Time { return time.Now().Add(c.now().Sub(dawn)) }
	return opts
}

func has(t *testing.T, db *winnow.DB, key string) bool {
	t.Helper()
	found, err := db.Has([]byte(key))
	succeed(t, err)
	return found
}

func TestOneWrongReadingOfTheClockHarmsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		var log bytes.Buffer
		opts := wrongClock(&c)
		opts.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
		db := open(t, storeDir, opts)
		succeed(t, db.Put([]byte("flushed"), nil, winnow.TTL(24*time.Hour)), db.Flush(), db.Put([]byte("logged"), nil, winnow.TTL(24*time.Hour)))

		c.advance(48 * time.Hour)
		has(t, db, "flushed")
		succeed(t, db.Settle(t.Context()))
		c.advance(-48 * time.Hour)

		for _, want := range []bool{true, false} {
			if stored, err := db.PutIfAbsent([]byte("event"), nil, winnow.ExpireAt(time.Now().Add(time.Hour))); stored != want {
				t.Errorf("PutIfAbsent said %t, %v", stored, err)
			}
		}
		succeed(t, db.Put([]byte("brief"), nil, winnow.TTL(10*time.Second)))
		time.Sleep(11 * time.Second)
		if got := keysOf(t, db); got != "event flushed logged" || !strings.Contains(log.String(), "the clock jumped") {
			t.Errorf("the keys are %q, and the log:\n%s", got, &log)
		}
	})
}

func TestAKeyThatExpiredStaysGoneWhenTheClockIsSetBack(t *testing.T) {
	for _, killed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var c clock
			opts := wrongClock(&c)
			db := open(t, storeDir, opts)
			putNumbered(t, db, 0, 100, valueText[:100]) // so that the key is not worth a compaction
			succeed(t, db.Put([]byte("key"), nil, winnow.TTL(time.Minute)), db.Flush())
			time.Sleep(time.Minute + 2*time.Second)
			if killed {
				opts.FS = opts.FS.(*vfs.Mem).Crash(nil)
			}
			succeed(t, db.Close())
			c.advance(-time.Hour)
			if has(t, open(t, storeDir, readOnly(opts)), "key") || has(t, open(t, storeDir, opts), "key") {
				t.Errorf("killed: %t; the key is back", killed)
			}
		})
	}
}

func TestAJumpIsBelievedAfterTheGraceWhichRunsOnAcrossOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		opts := wrongClock(&c)
		opts.ClockGrace = time.Hour
		db := open(t, storeDir, opts)
		succeed(t, db.Put([]byte("key"), nil, winnow.TTL(24*time.Hour)), db.Close())
		c.advance(48 * time.Hour)
		for minutes := 0; minutes <= 80; minutes += 20 {
			db = open(t, storeDir, opts)
			succeed(t, db.Settle(t.Context()))
			stats := db.Stats()
			if has(t, db, "key") || (stats.Tables == 0) != (minutes >= 60) || (stats.ClockSkew > 47*time.Hour) != (minutes < 60) {
				t.Errorf("after %d minutes: %d tables, and a skew of %v", minutes, stats.Tables, stats.ClockSkew)
			}
			succeed(t, db.Close())
			time.Sleep(20 * time.Minute)
		}
	})
}

func TestAClaimThatWasWithdrawnIsNotBelievedAfterAKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		opts := wrongClock(&c)
		opts.ClockGrace = time.Hour
		db := open(t, storeDir, opts)
		succeed(t, db.Put([]byte("key"), nil, winnow.TTL(24*time.Hour)))
		for range 2 { // the machine boots with its clock ahead, which is soon put right
			opts.FS = opts.FS.(*vfs.Mem).Clone()
			succeed(t, db.Close())
			c.advance(48 * time.Hour)
			db = open(t, storeDir, opts)
			succeed(t, db.Put(nil, nil), db.Settle(t.Context()))
			time.Sleep(5 * time.Second)
			c.advance(-48 * time.Hour)
			time.Sleep(2 * time.Hour)
		}
		if !has(t, db, "key") {
			t.Error("the key is gone")
		}
	})
}

func TestTimeIsKeptWhileNothingExpires(t *testing.T) {
	for _, reopen := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var c clock
			opts := wrongClock(&c)
			db := open(t, storeDir, opts)
			time.Sleep(3 * time.Hour)
			if reopen {
				succeed(t, db.Close())
			}
			c.advance(-2 * time.Hour)
			if reopen {
				db = open(t, storeDir, opts)
			}
			succeed(t, db.Put([]byte("key"), nil, winnow.TTL(time.Hour)))
			c.advance(2 * time.Hour)
			if !has(t, db, "key") {
				t.Errorf("reopened: %t; the key is gone", reopen)
			}
		})
	}
}

func TestASmallStepBackRevivesNothingDuringAGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		opts := wrongClock(&c)
		opts.ClockGrace = time.Hour
		succeed(t, open(t, storeDir, opts).Close())
		time.Sleep(8 * time.Hour)
		db := open(t, storeDir, opts)
		succeed(t, db.Put([]byte("key"), nil, winnow.TTL(time.Second)))
		time.Sleep(2 * time.Second)
		expired := !has(t, db, "key")
		c.advance(-5 * time.Second)
		stays := !has(t, db, "key")
		if succeed(t, db.Close()); !expired || !stays || has(t, open(t, storeDir, opts), "key") {
			t.Error("the key is back")
		}
	})
}

func TestOnlyCompactBelievesAJumpAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		db := open(t, storeDir, wrongClock(&c))
		succeed(t, db.Put([]byte("key"), nil, winnow.TTL(time.Hour)))
		c.advance(2 * time.Hour)
		succeed(t, db.Settle(t.Context()), db.Checkpoint("checkpoint"))
		settled := db.Stats()
		succeed(t, db.Compact(t.Context(), winnow.Range{}))
		if compacted := db.Stats(); settled.Entries != 1 || settled.LiveBytes != 0 || compacted.Entries != 0 || compacted.ClockSkew != 0 {
			t.Errorf("settled: %+v\ncompacted: %+v", settled, compacted)
		}
	})
}

func TestAClockThatIsBehindIsRefusedAndThenBelieved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		opts := wrongClock(&c)
		db := open(t, storeDir, opts)
		c.advance(-2 * time.Hour)
		put := func(from time.Duration) error {
			return db.Put([]byte("key"), nil, winnow.ExpireAt(opts.Now().Add(from)))
		}
		failWith(t, put(time.Hour), winnow.ErrClockBehind)
		succeed(t, put(-time.Hour), put(3*time.Hour))
		time.Sleep(5 * time.Second)
		if succeed(t, put(time.Hour)); !has(t, db, "key") || db.Stats().ClockSkew != 0 || db.Stats().RefusedWrites != 1 {
			t.Errorf("the skew is %v", db.Stats().ClockSkew)
		}
	})
}

func TestRepairDropsNothingByAWrongClock(t *testing.T) {
	var c clock
	opts := wrongClock(&c)
	db := open(t, storeDir, opts)
	succeed(t, db.Put([]byte("key"), nil, winnow.TTL(time.Hour)), db.Close())
	c.advance(48 * time.Hour)
	succeed(t, errorOf(winnow.Repair(storeDir, repairedDir, &opts)))
	c.advance(-48 * time.Hour)
	if !has(t, open(t, repairedDir, opts), "key") {
		t.Error("the key is gone")
	}
}
