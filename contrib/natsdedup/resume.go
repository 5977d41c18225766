package natsdedup

import (
	"context"
	"errors"
	"time"
)

// resume brings the store to the partition's latest position.
func (p *partition) resume(ctx context.Context) error {
	latest, err := p.latest(ctx, p.number)
	if err != nil {
		return err
	}
	in, _, err := p.recheck(ctx)
	if err != nil {
		return err
	}
	if latest.Input > in.State.LastSeq {
		return unsafef("%s ends at %d, but was served up to %d: it has lost events, and new ones would be skipped",
			p.inputStream(), in.State.LastSeq, latest.Input)
	}
	if p.store.at == latest {
		return nil
	}
	if p.store.at.Sequence != 0 {
		known, err := p.holds(ctx, p.number, p.store.at)
		if err != nil {
			return err
		}
		if !known {
			// The store is older than all the output, or from another history.
			// Or a deposed leader answered, which an empty commit rules out
			// before a good store is thrown away.
			if latest, err = p.publish(ctx, emptyBatch(latest)); err != nil {
				return err
			}
			p.log.Info("the output does not hold the store's position; rebuilding it")
			if err := p.store.clear(); err != nil {
				return err
			}
		}
	}
	return p.catchUp(ctx, latest.Sequence)
}

// catchUp replays the output into the store, a batch at a time, up to the
// position at sequence target or a later one.
func (p *partition) catchUp(ctx context.Context, target uint64) error {
	if p.store.at.Sequence >= target {
		return nil
	}
	output, err := p.newReader(ctx, p.output, p.partitionSubject("*", p.number), p.store.at.Sequence)
	if err != nil {
		return err
	}
	defer output.close()

	out, end := p.partitionSubject(kindOut, p.number), p.partitionSubject(kindPosition, p.number)
	started, replayed := time.Now(), 0
	var ids [][]byte
	for p.store.at.Sequence < target {
		records, err := output.next(ctx, p.timeout())
		if err != nil {
			return err
		}
		if len(records) == 0 {
			return errors.New("the output ended before the position")
		}
		for _, r := range records {
			switch r.Subject {
			case out:
				// A message from anyone but a worker must not become the empty key.
				if id := r.Header.Get(IDHeader); id != "" {
					ids = append(ids, []byte(id))
				}
			case end:
				if err := p.replay(ids, r); err != nil {
					return err
				}
				replayed += len(ids)
				ids = ids[:0]
			}
		}
	}
	if replayed > 0 {
		p.log.Info("caught up from the output", "ids", replayed, "took", time.Since(started))
	}
	return nil
}

// replay stores one batch of the output, unless IDs that are still in their
// window have gone missing between the store's position and this one.
func (p *partition) replay(ids [][]byte, end record) error {
	c, err := decodePosition(end.sequence, end.Data)
	if err != nil {
		return err
	}
	var missingUntil int64
	switch found := uint64(len(ids)); {
	case found > c.IDs:
		// A batch is never interleaved, so the strangers come before it.
		ids = ids[found-c.IDs:]
	case found < c.IDs:
		missingUntil = c.Expires
	}
	if p.store.at.Passed+c.IDs < c.Passed {
		missingUntil = max(missingUntil, c.EarlierExpires)
	}
	if until := time.UnixMilli(missingUntil); until.After(p.now()) {
		return unsafef("%s has lost events whose IDs must be remembered until %s; until then only a directory that has them can serve",
			p.outputStream(), stamp(until))
	}
	if c.Expires <= p.now().UnixMilli() {
		ids = nil // retained for longer than the window
	}
	return p.store.advance(ids, c)
}
