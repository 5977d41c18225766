package commit

import (
	"time"

	"github.com/winnow/winnow/compaction"
)

// Writers are slowed, more and more, from the first figure of each pair, and
// stopped only at the second. Many short delays spare them one long one.
const (
	// How full the live memtable is while the last is still being flushed.
	slowFill, stopFill = 0.9, 1.6
	// How many runs there are.
	slowRuns, stopRuns = compaction.MaxRuns + 4, compaction.MaxRuns + 20

	// The backlog is looked at so many times in a memtable, with at most maxDelay each time.
	looksPerMemtable = 256
	maxDelay         = 60 * time.Millisecond
)

// makeRoom replaces a full memtable, and holds the writer back if flushes or
// merges are behind.
func (p *Pipeline) makeRoom() error {
	bytes := p.live.Bytes()
	if bytes-p.checkedAt < p.memtableBytes/looksPerMemtable {
		return nil
	}
	fill := float64(bytes) / float64(p.memtableBytes)
	if fill >= 0.5 {
		p.logs.prepareSpare()
	}
	backlog := p.worker.Backlog()
	pressure := float64(backlog.Runs-slowRuns) / (stopRuns - slowRuns)
	ready := !backlog.Frozen && p.logs.spareIsReady()
	if !ready {
		pressure = max(pressure, (fill-slowFill)/(stopFill-slowFill))
	}
	switch {
	case fill >= 1 && ready && backlog.Runs < stopRuns:
		return p.rotate()
	case fill >= stopFill:
		defer p.stalled(time.Now())
		return p.awaitAndRotate()
	case pressure > 0 && !backlog.Failing:
		defer p.stalled(time.Now())
		looks := float64(bytes-p.checkedAt) / float64(p.memtableBytes/looksPerMemtable)
		select {
		case <-time.After(time.Duration(min(pressure*pressure*looks, 1) * float64(maxDelay))):
		case <-backlog.Changed:
		case <-p.logs.spareDone():
		}
	}
	p.checkedAt = bytes
	return nil
}

func (p *Pipeline) stalled(since time.Time) {
	p.Stats.Stalls.Add(1)
	p.Stats.StallNanos.Add(uint64(time.Since(since)))
}

func (p *Pipeline) awaitAndRotate() error {
	if err := p.worker.AwaitFlush(); err != nil {
		return err
	}
	if err := p.worker.AwaitRuns(stopRuns); err != nil {
		return err
	}
	return p.rotate()
}

// rotate seals the log and freezes the memtable. No other may be frozen. The
// unused logs go when it does.
func (p *Pipeline) rotate(unused ...uint64) error {
	frozen, err := p.logs.seal()
	if err != nil {
		return err
	}
	frozen.Logs = append(frozen.Logs, unused...)
	p.live, p.checkedAt = p.worker.Freeze(frozen), 0
	return nil
}
