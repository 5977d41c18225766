package natsdedup

import (
	"context"
	"log/slog"
	"time"
)

// pullWait is how long a pull waits on an idle partition.
const pullWait = time.Second

// partition serves one partition, from one goroutine. Its progress is its
// store's checkpoint, so any step may fail or be killed.
type partition struct {
	*worker
	number int
	store  *idStore
	log    *slog.Logger
	// staged holds the IDs of failed batches, which the server may still keep.
	staged map[string]bool
}

// serve resumes from the output's latest position, then commits batch after
// batch until something fails. It calls progress after each.
func (p *partition) serve(ctx context.Context, progress func()) error {
	if err := p.resume(ctx); err != nil {
		return err
	}
	input, err := p.newReader(ctx, p.inputAfter(p.number, p.store.at.Input))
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
		b := newBatch(p.store.at)
		if err := p.judge(b, events); err != nil {
			return err
		}
		if len(events) == 0 {
			// Nothing behind a position can be trimmed until it moves.
			b.position.Input, err = p.skipOthers(ctx)
			if err != nil {
				return err
			}
		}
		if err := p.finish(ctx, b); err != nil {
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
	input, err := p.inputState(ctx)
	if err != nil || input.LastSeq <= at {
		return at, err
	}
	all, err := p.newReader(ctx, selection{stream: p.inputStream(), filter: p.subject(kindPart, "*"), after: at, headersOnly: true})
	if err != nil {
		return at, err
	}
	defer all.close()
	own := p.partitionSubject(kindPart, p.number)
	for at < input.LastSeq {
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
