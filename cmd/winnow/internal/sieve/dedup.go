package sieve

import (
	"math/rand/v2"
	"time"

	"github.com/winnow/winnow"
)

// Dedup finds the repeats in batches of records. It leaves it to its user to apply
// each batch's writes before the next, so that the records can be printed first.
type Dedup struct {
	// Repeat says of each record of the last batch whether it is to be dropped.
	Repeat []bool
	// Writes remember the others.
	Writes winnow.Batch

	stores   Stores
	expiry   []winnow.PutOption
	run      uint64 // tells the event times of this run from those of earlier ones
	distinct Distinct
	found    []bool // of each distinct key
}

// NewDedup returns a Dedup whose writes have the given expiry.
func NewDedup(stores Stores, expiry ...winnow.PutOption) *Dedup {
	return &Dedup{stores: stores, expiry: expiry, run: rand.Uint64()}
}

// Lookups returns the last batch's distinct keys, and which of them were stored before it.
func (d *Dedup) Lookups() (keys [][]byte, found []bool) { return d.distinct.keys, d.found }

func (d *Dedup) begin(keys [][]byte) {
	d.distinct.Find(keys)
	d.Repeat = resized(d.Repeat, len(keys))
	d.Writes.Reset()
}

// Sift takes a record for a repeat if its key has come before.
func (d *Dedup) Sift(keys [][]byte) (err error) {
	d.begin(keys)
	d.found, err = d.stores.Has(d.distinct.keys, d.found)
	if err != nil {
		return err
	}
	var unseen int32 // the place of the next distinct key
	for i, place := range d.distinct.places {
		d.Repeat[i] = place < unseen || d.found[place]
		unseen = max(unseen, place+1)
		if !d.Repeat[i] {
			d.Writes.Put(keys[i], nil, d.expiry...)
		}
	}
	return nil
}

// SiftTimed takes a record for a repeat if its event time, in microseconds, is less
// than window from that of its key's last printed record, or of any in an earlier run.
func (d *Dedup) SiftTimed(keys [][]byte, times []int64, window time.Duration) error {
	d.begin(keys)
	values, err := d.stores.get(d.distinct.keys)
	if err != nil {
		return err
	}
	d.found = resized(d.found, len(values))
	for place, value := range values {
		d.found[place] = value != nil
	}
	windowMicros := int64((window-1)/time.Microsecond + 1)
	changed := make([]bool, len(values))
	for i, place := range d.distinct.places {
		h := history(values[place])
		d.Repeat[i] = h.covers(times[i], windowMicros, d.run)
		if !d.Repeat[i] {
			values[place], changed[place] = h.with(times[i], d.run), true
		}
	}
	for place, key := range d.distinct.keys {
		if changed[place] {
			d.Writes.Put(key, values[place], d.expiry...)
		}
	}
	return nil
}
