package natsdedup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// keepTrimmed trims the streams until that fails. Every worker does so, since
// trimming twice does no harm.
func (w *worker) keepTrimmed(ctx context.Context, progress func()) error {
	for {
		if err := w.trim(ctx); err != nil {
			return fmt.Errorf("trimming: %w", err)
		}
		if err := w.reportPurged(ctx); err != nil {
			return fmt.Errorf("counting purged events: %w", err)
		}
		progress()
		if err := pause(ctx, w.trimEvery); err != nil {
			return err
		}
	}
}

func (w *worker) reportPurged(ctx context.Context) error {
	purged, err := w.countPurged(ctx)
	if purged > w.purged {
		w.purged = purged
		w.log.Error("events were purged from the input before they were served", "total", purged)
	}
	return err
}

// trim removes from the input what every partition has served, and from the
// output what is past its retention, but never a partition's latest position.
// Positions only advance, so an out-of-date answer only makes it remove less.
func (w *worker) trim(ctx context.Context) error {
	in, out, err := w.refresh(ctx)
	if err != nil {
		return err
	}
	keepInput, keepOutput := uint64(math.MaxUint64), uint64(math.MaxUint64)
	positions, err := w.allLatest(ctx)
	if err != nil {
		return err
	}
	for _, c := range positions {
		keepInput, keepOutput = min(keepInput, c.Input+1), min(keepOutput, c.closedAt())
	}
	// An input that ends before the positions has lost its tail, and what it
	// holds there is new.
	if keepInput <= in.State.LastSeq+1 {
		if err := purgeBefore(ctx, w.input, in, keepInput); err != nil {
			return err
		}
	}
	retained, err := w.firstRetained(ctx, out)
	if err != nil {
		return err
	}
	if err := purgeBefore(ctx, w.output, out, min(keepOutput, retained)); err != nil {
		return err
	}
	for n, c := range positions {
		if c.Sequence >= retained {
			continue
		}
		if err := w.renewPosition(ctx, n); err != nil {
			return fmt.Errorf("renewing the position of partition %d: %w", n, err)
		}
	}
	return nil
}

// renewPosition commits an empty batch for a partition that nobody serves, so that
// the next trim can pass its old position. Purging the others by subject would do
// too, but for that the server reads the whole stream, under its lock.
func (w *worker) renewPosition(ctx context.Context, partition int) error {
	latest, unfinished, err := w.outputEnd(ctx, partition)
	if err != nil || unfinished { // only a worker that serves it can finish a batch
		return err
	}
	renewal := w.positionMessage(partition, latest.successor(), latest.Sequence)
	_, err = w.committer.commit(ctx, "", []*nats.Msg{renewal})
	if errors.Is(err, errFenced) {
		return nil // another worker has moved it
	}
	return err
}

// firstRetained returns the sequence before which the output is past its
// retention, or 0 if that is not sure. The server's clock and the workers' must
// both say so, since either may be wrong now or have been wrong then.
func (w *worker) firstRetained(ctx context.Context, out *jetstream.StreamInfo) (uint64, error) {
	ours, servers := w.clock.earliest().Add(-w.config.Retention), out.TimeStamp.Add(-w.config.Retention)
	cutoff := ours
	if servers.Before(ours) {
		cutoff = servers
	}
	first, err := w.lookup(ctx, w.outputStream(), query{StartTime: cutoff})
	if err != nil || first.sequence <= out.State.FirstSeq {
		return 0, err
	}
	// The server bisects its timestamps, so one that is too early misleads it.
	published, err := w.publishedAt(ctx, first.sequence-1)
	if err != nil || published.After(ours.Add(maxDrift)) {
		return 0, err
	}
	return first.sequence, nil
}

// publishedAt returns when, by a worker's clock, the first batch to end at or
// after an output sequence was published. If none has ended, it returns now.
func (w *worker) publishedAt(ctx context.Context, sequence uint64) (time.Time, error) {
	for {
		found, err := w.lookup(ctx, w.outputStream(), query{Next: w.subject(kindPosition, "*"), From: sequence})
		if err != nil || found.Msg == nil {
			return w.clock.latest(), err
		}
		c, err := decodePosition(found.sequence, found.Data)
		if err != nil || c.Expires != 0 {
			return time.UnixMilli(c.Expires).Add(-w.config.Window), err
		}
		sequence = found.sequence + 1
	}
}

func purgeBefore(ctx context.Context, s jetstream.Stream, info *jetstream.StreamInfo, sequence uint64) error {
	if sequence <= max(info.State.FirstSeq, 1) { // to the server, 0 means everything
		return nil
	}
	return s.Purge(ctx, jetstream.WithPurgeSequence(sequence))
}
