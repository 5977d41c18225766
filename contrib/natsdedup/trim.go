package natsdedup

import (
	"context"
	"fmt"
	"math"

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
	// The server's clock stamped the messages, so it also says what is old.
	cutoff := out.TimeStamp.Add(-w.config.Retention)
	if !out.State.FirstTime.Before(cutoff) {
		return nil
	}
	retained, err := w.lookup(ctx, w.outputStream(), query{StartTime: cutoff})
	if err != nil {
		return err
	}
	return purgeBefore(ctx, w.output, out, min(keepOutput, retained.sequence))
}

func purgeBefore(ctx context.Context, s jetstream.Stream, info *jetstream.StreamInfo, sequence uint64) error {
	if sequence <= max(info.State.FirstSeq, 1) { // to the server, 0 means everything
		return nil
	}
	return s.Purge(ctx, jetstream.WithPurgeSequence(sequence))
}
