package sieve

import (
	"math/rand/v2"
	"time"

	"github.com/winnow/winnow"
)

// minBackgroundWrites is the fewest writes that are worth storing in the background.
// Fewer come from a slow source, whose next batch would be long in reporting an error.
const minBackgroundWrites = 4096

// Dedup finds the repeats in batches of records. For each batch, call Sift or SiftTimed,
// print the records that are not repeats, and call Remember; at the end, call Wait.
//
// A large batch is stored while the next is sifted, which therefore looks in it as
// well as in the stores.
type Dedup struct {
	stores Stores
	run    uint64 // tells the event times of this run from those of earlier ones

	current, previous *Sifted
	storing           chan error // has the result of storing previous; nil if that is done
	repeats           []bool
}

// NewDedup returns a Dedup whose writes have the given expiry.
func NewDedup(stores Stores, expiry ...winnow.PutOption) *Dedup {
	room := new(sortRoom)
	newSifted := func() *Sifted { return &Sifted{expiry: expiry, distinct: Distinct{sort: room}} }
	return &Dedup{stores: stores, run: rand.Uint64(), current: newSifted(), previous: newSifted()}
}

// begin starts a batch, and reports whether the stores may yet lack the one before.
func (d *Dedup) begin(keys [][]byte) (s *Sifted, overlaps bool) {
	s = d.current
	s.reset(keys)
	d.repeats = resized(d.repeats, len(keys))
	return s, d.storing != nil && len(d.storing) == 0
}

// Sift takes a record for a repeat if its key has come before. When it returns, every
// earlier batch is stored. The result is good until the next call.
func (d *Dedup) Sift(keys [][]byte) (repeats []bool, err error) {
	s, overlaps := d.begin(keys)
	s.Found, err = d.stores.Has(s.Keys, s.Found)
	if err != nil {
		return nil, err
	}
	if overlaps {
		for place := range s.distinct.shared(&d.previous.distinct) {
			s.Found[place] = true
		}
	}
	for i, place := range s.distinct.records() {
		d.repeats[i] = s.Found[place] || s.printed[place]
		if !d.repeats[i] {
			s.markPrinted(place)
		}
	}
	return d.repeats, d.Wait()
}

// SiftTimed is Sift for records with event times, in microseconds. A record is a repeat if its
// time is less than window from that of its key's last printed record, or of any in an earlier run.
func (d *Dedup) SiftTimed(keys [][]byte, times []int64, window time.Duration) (repeats []bool, err error) {
	s, overlaps := d.begin(keys)
	s.values, err = d.stores.get(s.Keys)
	if err != nil {
		return nil, err
	}
	if overlaps {
		for place, before := range s.distinct.shared(&d.previous.distinct) {
			s.values[place] = d.previous.values[before]
		}
	}
	s.Found = resized(s.Found, len(s.Keys))
	for place, value := range s.values {
		s.Found[place] = value != nil
	}
	windowMicros := int64((window-1)/time.Microsecond + 1)
	for i, place := range s.distinct.records() {
		h := history(s.values[place])
		d.repeats[i] = h.covers(times[i], windowMicros, d.run)
		if !d.repeats[i] {
			s.values[place] = h.with(times[i], d.run)
			s.markPrinted(place)
		}
	}
	return d.repeats, d.Wait()
}

// Remember has store apply the writes of the batch that was sifted last, if it has any.
// That may go on in the background, one call at a time.
func (d *Dedup) Remember(store func(*Sifted) error) error {
	s := d.current
	switch {
	case s.writes == 0:
		return nil
	case s.writes < minBackgroundWrites:
		return store(s)
	}
	result := make(chan error, 1)
	d.current, d.previous, d.storing = d.previous, s, result
	go func() { result <- store(s) }()
	return nil
}

// Wait returns once every batch is stored.
func (d *Dedup) Wait() error {
	if d.storing == nil {
		return nil
	}
	err := <-d.storing
	d.storing = nil
	return err
}
