package natsdedup

import (
	"context"
	"errors"
	"math"

	"github.com/nats-io/nats.go/jetstream"
)

// maxCounted is how many sequences of the input countInput will read through.
const maxCounted = 10_000

// countPurged counts the events that were removed from the input before they
// were served. The server keeps no record of them, but each sequence of the
// input was an event, which is now served, waiting or gone.
//
// Under a long backlog it may count too few.
func (p *Pipeline) countPurged(ctx context.Context) (uint64, error) {
	// A server that is stopping or has been deposed can hide events, so a loss
	// must be seen twice.
	const sightings, attempts = 2, 10
	least, seen := uint64(math.MaxUint64), 0
	for range attempts {
		before, err := p.inputState(ctx)
		if err != nil {
			return 0, err
		}
		missing, err := p.unaccounted(ctx, before)
		if err != nil || missing == 0 {
			return 0, err
		}
		after, err := p.inputState(ctx)
		if err != nil {
			return 0, err
		}
		if after.FirstSeq != before.FirstSeq {
			continue // a trim took events that were served during the count
		}
		least = min(least, missing)
		seen++
		if seen == sightings {
			return least, nil
		}
	}
	return 0, errors.New("the input was trimmed during every count")
}

// unaccounted counts the sequences of the input that are neither served nor
// waiting. It looks no further than it must, so as not to read a backlog.
func (p *Pipeline) unaccounted(ctx context.Context, input jetstream.StreamState) (uint64, error) {
	positions, err := p.allLatest(ctx)
	if err != nil {
		return 0, err
	}
	through := input.LastSeq - input.Msgs // all that is gone, if the input has no holes
	if input.NumDeleted > 0 {
		through = input.LastSeq
	}
	var accounted uint64
	for _, c := range positions {
		through = max(through, c.Input)
		accounted += c.Passed + c.Duplicates + c.SetAside
	}
	for n, c := range positions {
		if accounted >= through {
			break
		}
		waiting, err := p.countInput(ctx, n, c.Input, through)
		if err != nil {
			return 0, err
		}
		accounted += waiting
	}
	return through - min(accounted, through), nil
}

// countInput counts a partition's events after one sequence and through
// another. If those are far apart it takes the server's count, which includes
// later events too.
func (p *Pipeline) countInput(ctx context.Context, partition int, after, through uint64) (uint64, error) {
	left := p.inputAfter(partition, after)
	left.headersOnly = true
	var input *reader
	var count uint64
	for left.after < through {
		// A consumer's replica may be behind, so the leader says when to stop.
		next, err := p.lookup(ctx, left.stream, left.next())
		if err != nil || next.Msg == nil || next.sequence > through {
			return count, err
		}
		if input == nil {
			input, err = p.newReader(ctx, left)
			if err != nil {
				return 0, err
			}
			defer input.close()
			if input.consumer != nil && through-after > maxCounted {
				return input.consumer.CachedInfo().NumPending, nil
			}
		}
		records, err := input.next(ctx, pullWait)
		if err != nil {
			return 0, err
		}
		for _, r := range records {
			if r.sequence <= through {
				count++
			}
			left.after = r.sequence
		}
	}
	return count, nil
}
