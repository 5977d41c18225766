package engine

import (
	"cmp"
	"time"

	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
)

// saveTimeEvery bounds how often the manifest is written for the trusted time
// alone. Every other edit saves that too.
const saveTimeEvery = time.Minute

// expiries returns the least and the greatest expiry in the store. The least is Never if there is none.
func (e *Engine) expiries() (least, greatest kv.Time) {
	note := func(from, to kv.Time) {
		if from != kv.Never {
			least, greatest = min(cmp.Or(least, from), from), max(greatest, to)
		}
	}
	v := e.versions.Current()
	for _, m := range v.Memtables {
		note(m.Expiries())
	}
	for table := range v.Tables {
		note(table.MinExpiry, table.MaxExpiry)
	}
	return least, greatest
}

// tickClock reads the user's clock only if something may depend on it.
func (e *Engine) tickClock() {
	if least, _ := e.expiries(); least != kv.Never || e.versions.Clock.Skew() != 0 {
		e.versions.Clock.Tick()
	}
}

// saveTime saves the trusted time if a key may have expired since it was last
// saved, or a clock that is set back could revive that key. On closing it also
// saves a grace that is running. It reports whether it tried.
func (e *Engine) saveTime(closing bool) bool {
	e.tickClock()
	least, greatest := e.expiries()
	saved, now := e.versions.Saved().Clock, e.versions.Clock.Saved()
	expired := least.Passed(now.Trusted) && greatest > saved.Trusted && now.Trusted > saved.Trusted
	inDoubt := closing && least != kv.Never && (now.Claim != kv.Never || saved.Claim != kv.Never)
	if !expired && !inDoubt || e.versions.Err() != nil {
		return false
	}
	e.report(e.versions.Apply(version.Edit{}))
	return true
}
