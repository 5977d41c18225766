package natsdedup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
)

// finish publishes a batch, and then stores its IDs.
func (p *partition) finish(ctx context.Context, b *batch) error {
	acknowledged, err := p.publish(ctx, b)
	if err != nil {
		return err
	}
	p.logAside(b.aside)
	return p.store.advance(b.ids, acknowledged)
}

// publish puts a batch and its position in the output, behind the fence.
//
// Only a replicated stream stores all of an atomic batch or none. Without
// replicas, a storage limit can cut it short, and a restart then stores any of
// the rest that fits: even the position, without the larger events before it.
// So there the events follow an open position, which moves the fence, and the
// real one is sent once they are acknowledged. The same goes for a batch that
// is over the server's limit, in as many parts as it takes.
func (p *partition) publish(ctx context.Context, b *batch) (checkpoint, error) {
	b.position.Expires = p.clock.latest().Add(p.config.Window).UnixMilli()
	after, events := b.after, b.messages
	for {
		n := min(len(events), p.committer.maxEvents())
		var err error
		if n == 0 || n == len(events) && p.replicated.Load() {
			after, err = p.commitClosing(ctx, after, events, b.position)
		} else {
			after, err = p.commitOpen(ctx, after, events[:n])
		}
		switch {
		case errors.Is(err, errBatchTooLarge) && p.committer.maxEvents() < n:
			// Nothing was stored, and the committer has learned the limit.
		case err != nil || !after.isOpen():
			return after, err
		default:
			events = events[n:]
		}
	}
}

// commitClosing publishes events and then pos. If it fails, it returns after.
func (p *partition) commitClosing(ctx context.Context, after checkpoint, events []*nats.Msg, pos position) (checkpoint, error) {
	last, err := p.commit(ctx, append(slices.Clip(events), p.positionMessage(p.number, pos, after.Sequence)))
	if err != nil {
		return after, err
	}
	return checkpoint{last, pos}, nil
}

// commitOpen publishes an open position and then events. If it fails, it
// returns after.
func (p *partition) commitOpen(ctx context.Context, after checkpoint, events []*nats.Msg) (checkpoint, error) {
	pos := after.opening()
	last, err := p.commit(ctx, append([]*nats.Msg{p.positionMessage(p.number, pos, after.Sequence)}, events...))
	if err != nil {
		return after, err
	}
	return checkpoint{last - uint64(len(events)), pos}, nil
}

func (p *partition) commit(ctx context.Context, messages []*nats.Msg) (uint64, error) {
	atomic := len(messages) > 1
	if atomic {
		if err := p.abandonStaged(ctx); err != nil {
			return 0, err
		}
	}
	id := rand.Text()
	last, err := p.committer.commit(ctx, id, messages)
	if err == nil {
		return last, nil
	}
	if atomic && !errors.Is(err, errFenced) {
		p.staged[id] = true
	}
	return 0, fmt.Errorf("committing: %w", err)
}

// abandonStaged makes the server let go of the batches that failed. One that
// was cut short stays staged until a restart, and a stream stages only 50.
func (p *partition) abandonStaged(ctx context.Context) error {
	for id := range p.staged {
		if err := p.committer.abandon(ctx, id, p.partitionSubject(kindPosition, p.number)); err != nil {
			return fmt.Errorf("abandoning a failed batch: %w", err)
		}
		delete(p.staged, id)
	}
	return nil
}

// logAside logs a line for each reason, however many events there are.
func (p *partition) logAside(events []record) {
	byReason := map[string][]record{}
	for _, e := range events {
		reason := e.Header.Get(ReasonHeader)
		byReason[reason] = append(byReason[reason], e)
	}
	for reason, events := range byReason {
		p.log.Warn("events were set aside", "events", len(events), "reason", reason, "id_header", IDHeader,
			"first_input", events[0].sequence, "subject", events[0].Subject)
	}
}
