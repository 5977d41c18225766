package natsdedup

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
)

// pullWait is how long a pull waits on an idle partition.
const pullWait = time.Second

// partition serves one partition, from one goroutine. Its whole state is its
// store's checkpoint, so any step may fail or be killed.
type partition struct {
	*worker
	number int
	store  *idStore
	log    *slog.Logger
}

// serve resumes from the output's latest position, then commits batch after
// batch until something fails. It calls progress after each.
func (p *partition) serve(ctx context.Context, progress func()) error {
	if err := p.resume(ctx); err != nil {
		return err
	}
	input, err := p.newReader(ctx, p.input, p.partitionSubject(kindPart, p.number), p.store.at.Input)
	if err != nil {
		return err
	}
	defer input.close()
	p.log.Debug("serving", "input", p.store.at.Input)

	for committed := time.Now(); ; {
		events, err := input.next(ctx, min(pullWait, p.trimEvery))
		if err != nil {
			return err
		}
		if len(events) == 0 && time.Since(committed) < p.trimEvery {
			continue
		}
		b, err := p.judge(events)
		if err != nil {
			return err
		}
		if len(events) == 0 {
			// Nothing behind a position can be trimmed until it moves.
			if b.position.Input, err = p.skipOthers(ctx); err != nil {
				return err
			}
		}
		acknowledged, err := p.publish(ctx, b)
		if err != nil {
			return err
		}
		if err := p.store.advance(b.ids, acknowledged); err != nil {
			return err
		}
		committed = time.Now()
		progress()
	}
}

// skipOthers returns how far the position can move over other partitions'
// events. It reads them to be sure: a filtered consumer does not reliably say
// what it has skipped, and "no such message" is also a failing server's answer.
func (p *partition) skipOthers(ctx context.Context) (uint64, error) {
	at := p.store.at.Input
	info, err := p.input.Info(ctx)
	if err != nil || info.State.LastSeq <= at {
		return at, err
	}
	all, err := p.newReader(ctx, p.input, p.subject(kindPart, "*"), at)
	if err != nil {
		return at, err
	}
	defer all.close()
	own := p.partitionSubject(kindPart, p.number)
	for at < info.State.LastSeq {
		records, err := all.next(ctx, pullWait)
		if err != nil || len(records) == 0 {
			return at, err
		}
		for _, r := range records {
			if r.Subject == own {
				return at, nil
			}
			at = r.sequence
		}
	}
	return at, nil
}

// batch is a verdict on some events, good only if the position at output
// sequence after is still the latest.
type batch struct {
	messages []*nats.Msg
	ids      [][]byte // of the messages that pass
	position position
	after    uint64
}

func emptyBatch(after checkpoint) batch {
	return batch{position: after.successor(), after: after.Sequence}
}

// judge sorts events into first, duplicate and set aside. It changes nothing
// in the store.
func (p *partition) judge(events []record) (batch, error) {
	b := emptyBatch(p.store.at)
	out, aside := p.partitionSubject(kindOut, p.number), p.partitionSubject(kindAside, p.number)
	keys := make([][]byte, len(events))
	for i, e := range events {
		var reason string
		if keys[i], reason = p.admit(e.Msg, p.number); reason != "" {
			e.Header.Set(ReasonHeader, reason)
		}
	}
	stored, err := p.store.seen(keys)
	if err != nil {
		return batch{}, err
	}
	inBatch := make(map[string]bool, len(events))
	for i, e := range events {
		b.position.Input = e.sequence
		switch id := e.Header.Get(IDHeader); {
		case keys[i] == nil:
			b.position.SetAside++
			e.Subject = aside
		case stored[i] || inBatch[id]:
			b.position.Duplicates++
			continue
		default:
			inBatch[id] = true
			b.ids = append(b.ids, keys[i])
			e.Subject = out
		}
		b.messages = append(b.messages, e.Msg)
	}
	b.position.IDs = uint64(len(b.ids))
	b.position.Passed += b.position.IDs
	b.position.Expires = p.now().Add(p.config.Window).UnixMilli()
	return b, nil
}

// publish commits a batch with its position, behind the fence.
func (p *partition) publish(ctx context.Context, b batch) (checkpoint, error) {
	sequence, err := p.committer.commit(ctx, append(b.messages, p.positionMessage(p.number, b.position, b.after)))
	if err != nil {
		return checkpoint{}, fmt.Errorf("committing: %w", err)
	}
	return checkpoint{sequence, b.position}, nil
}
