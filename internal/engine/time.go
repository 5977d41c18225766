package engine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
)

// saveTimeEvery bounds how often the manifest is written just because keys are
// expiring. Every other edit saves the time too.
const saveTimeEvery = 10 * time.Second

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

// saveTime saves the store's time if the next opener would be misled without it:
// if a key may have expired since it was saved, so that a clock that is set back
// could revive that key, or if a grace has begun or ended.
func (e *Engine) saveTime(closing bool) {
	e.versions.Clock.Tick()
	least, greatest := e.expiries()
	saved, now := e.versions.Saved().Clock, e.versions.Clock.Saved()
	savedAt, nowAt := max(saved.Trusted, saved.Reading), max(now.Trusted, now.Reading)
	due := least.Passed(nowAt) && savedAt < min(greatest, nowAt) && (closing || time.Since(e.timeSaved) >= saveTimeEvery)
	if closing {
		due = due || saved.Lags(now) || now.Claim != kv.Never && now.Trusted != saved.Trusted
	}
	if (due || saved.Misleads(now)) && (closing || time.Since(e.timeFailed) >= saveTimeEvery) && e.versions.Err() == nil {
		e.timeSaved = time.Now()
		if err := e.versions.Apply(version.Edit{}); err != nil {
			e.timeFailed = e.timeSaved
			e.report(err)
		}
	}
}

// ErrClockBehind reports an expiry that has passed only by the store's trusted time.
var ErrClockBehind = errors.New("winnow: the clock is behind the store's trusted time")

// timeOf returns the time at which a write with expiries is applied.
func (e *Engine) timeOf(w *write) (kv.Time, error) {
	reading, now := e.versions.Clock.Read()
	if reading == now {
		return now, nil
	}
	for entry := range w.Each {
		if err := e.checkExpiry(entry, reading, now); err != nil {
			return 0, err
		}
	}
	return now, nil
}

func (e *Engine) checkExpiry(entry *kv.Entry, reading, now kv.Time) error {
	if entry.Kind != kv.Put || entry.Expiry <= reading || entry.Expiry > now {
		return nil
	}
	e.counts.refused.Add(1)
	return fmt.Errorf("%w by %v, so a key that expires at %v would be gone at once", ErrClockBehind, now.Time().Sub(reading.Time()), entry.Expiry.Time())
}
