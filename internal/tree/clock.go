package tree

import (
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/kv"
)

// A Clock is the store's time. It never goes back, whatever its source does.
type Clock struct {
	source func() time.Time
	last   atomic.Int64
}

// Now reads the source.
func (c *Clock) Now() kv.Time {
	now := int64(kv.TimeOf(c.source()))
	for {
		if last := c.last.Load(); now <= last || c.last.CompareAndSwap(last, now) {
			return kv.Time(max(now, last))
		}
	}
}

// Last returns the latest time that Now has, or 0.
func (c *Clock) Last() kv.Time { return kv.Time(c.last.Load()) }
