package natsdedup

import (
	"context"
	"errors"
	"time"
)

// resume brings the store to the partition's latest position, and closes any
// batch that was left unfinished.
func (p *partition) resume(ctx context.Context) error {
	latest, unfinished, err := p.outputEnd(ctx, p.number)
	if err != nil {
		return err
	}
	in, _, err := p.refresh(ctx)
	if err != nil {
		return err
	}
	if latest.Input > in.State.LastSeq {
		return unsafef("%s ends at %d, but was served up to %d: it has lost events, and new ones would be skipped",
			p.inputStream(), in.State.LastSeq, latest.Input)
	}
	known := p.store.at == latest || p.store.at.Sequence == 0
	if !known {
		known, err = p.holds(ctx, p.number, p.store.at)
		if err != nil {
			return err
		}
	}
	if known && !unfinished {
		_, err := p.catchUp(ctx, latest.Sequence)
		return err
	}

	// The seal stops an unfinished batch from growing. It also rules out that a
	// deposed leader answered, before a good store is thrown away.
	seal, err := p.commitOpen(ctx, latest, nil)
	if err != nil {
		return err
	}
	if !known {
		// The store is older than all the output, or from another history.
		p.log.Info("the output does not hold the store's position; rebuilding it")
		if err := p.store.clear(); err != nil {
			return err
		}
	}
	tail, err := p.catchUp(ctx, seal.Sequence)
	if err != nil {
		return err
	}
	return p.mend(ctx, seal, tail)
}

// outputEnd returns a partition's latest position, and whether a batch has
// begun that no position closes.
func (p *Pipeline) outputEnd(ctx context.Context, partition int) (latest checkpoint, unfinished bool, err error) {
	last, err := p.lookup(ctx, p.outputStream(), query{Last: p.partitionSubject("*", partition)})
	if err != nil {
		return checkpoint{}, false, err
	}
	if last.Msg != nil && last.Subject == p.partitionSubject(kindPosition, partition) {
		latest, err = decodePosition(last.sequence, last.Data)
		return latest, latest.isOpen(), err
	}
	latest, err = p.latest(ctx, partition)
	return latest, true, err
}

// catchUp replays the output into the store, a batch at a time, through
// sequence target. It returns the messages there that no position closes.
func (p *partition) catchUp(ctx context.Context, target uint64) (tail []record, err error) {
	at := p.store.at.Sequence
	if at >= target {
		return nil, nil
	}
	output, err := p.newReader(ctx, selection{stream: p.outputStream(), filter: p.partitionSubject("*", p.number), after: at})
	if err != nil {
		return nil, err
	}
	defer output.close()

	started, before := time.Now(), p.store.at.Passed
	for at < target {
		records, err := output.next(ctx, p.timeout())
		if err != nil {
			return nil, err
		}
		if len(records) == 0 {
			return nil, errors.New("the output ended before the position")
		}
		for _, r := range records {
			at = r.sequence
			if at > target {
				break
			}
			tail, err = p.absorb(tail, r)
			if err != nil {
				return nil, err
			}
		}
	}
	if p.store.at.Passed > before {
		p.log.Info("caught up from the output", "passed", p.store.at.Passed-before, "took", time.Since(started))
	}
	return tail, nil
}

// absorb adds r to tail, or replays tail if r is the position that closes it.
func (p *partition) absorb(tail []record, r record) ([]record, error) {
	if r.Subject == p.partitionSubject(kindPosition, p.number) {
		c, err := decodePosition(r.sequence, r.Data)
		if err != nil {
			return nil, err
		}
		if !c.isOpen() {
			return tail[:0], p.replay(tail, c)
		}
	}
	if r.Header.Get(batchIDHeader) == "" {
		return tail, nil // a seal, or not from a worker
	}
	return append(tail, r), nil
}

// replay stores the batch that ends at c, unless IDs that are still in their
// window have gone missing between the store's position and c.
func (p *partition) replay(messages []record, c checkpoint) error {
	out := p.partitionSubject(kindOut, p.number)
	var ids [][]byte
	for _, m := range messages {
		id := idKey(m.Header)
		if m.Subject == out && len(id) > 0 { // the empty key is the checkpoint's
			ids = append(ids, id)
		}
	}
	var missingUntil int64
	switch found := uint64(len(ids)); {
	case found > c.IDs:
		// The others were left by a worker that did not mend its batches.
		ids = ids[found-c.IDs:]
	case found < c.IDs:
		missingUntil = c.Expires
	}
	if p.store.at.Passed+c.IDs < c.Passed {
		missingUntil = max(missingUntil, c.EarlierExpires)
	}
	now := p.clock.earliest()
	if until := time.UnixMilli(missingUntil); until.After(now) {
		return unsafef("%s has lost events whose IDs must be remembered until %s; until then only a directory that has them can serve",
			p.outputStream(), stamp(until))
	}
	if c.Expires <= now.UnixMilli() {
		ids = nil // retained for longer than the window
	}
	return p.store.advance(ids, c)
}
