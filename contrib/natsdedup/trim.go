package natsdedup

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// keepTrimmed trims the streams until that fails. Every worker does so, since
// trimming twice does no harm.
func (w *worker) keepTrimmed(ctx context.Context, progress func()) error {
	for {
		if err := w.trim(ctx); err != nil {
			return fmt.Errorf("trimming: %w", err)
		}
		progress()
		if err := pause(ctx, w.trimEvery); err != nil {
			return err
		}
	}
}

// trim removes from the input what every partition has served, and from the
// output what is past its retention, but never a partition's latest position.
// Positions only advance, so an out-of-date answer only makes it remove less.
func (p *Pipeline) trim(ctx context.Context) error {
	in, out, err := p.recheck(ctx)
	if err != nil {
		return err
	}
	keepInput, keepOutput := uint64(math.MaxUint64), uint64(math.MaxUint64)
	for n := range p.config.Partitions {
		c, err := p.latest(ctx, n)
		if err != nil {
			return err
		}
		keepInput, keepOutput = min(keepInput, c.Input+1), min(keepOutput, c.Sequence)
	}
	// An input that ends before the positions has lost its tail, and what it
	// holds there is new.
	if keepInput <= in.State.LastSeq+1 {
		if err := purgeBefore(ctx, p.input, in, keepInput); err != nil {
			return err
		}
	}
	// The server's clock stamped the messages, so it also says what is old.
	cutoff := out.TimeStamp.Add(-p.config.Retention)
	if !out.State.FirstTime.Before(cutoff) {
		return nil
	}
	retained, err := p.firstOutputSince(ctx, cutoff)
	if err != nil {
		return err
	}
	return purgeBefore(ctx, p.output, out, min(keepOutput, retained))
}

func purgeBefore(ctx context.Context, s jetstream.Stream, info *jetstream.StreamInfo, sequence uint64) error {
	if sequence <= max(info.State.FirstSeq, 1) { // to the server, 0 means everything
		return nil
	}
	return s.Purge(ctx, jetstream.WithPurgeSequence(sequence))
}

// firstOutputSince returns the sequence of the first message stored at or after
// t, or 0 if the server finds none.
func (p *Pipeline) firstOutputSince(ctx context.Context, t time.Time) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout())
	defer cancel()
	reply, err := p.js.Conn().RequestWithContext(ctx,
		p.apiSubject("STREAM.MSG.GET."+p.outputStream()), fmt.Appendf(nil, `{"start_time":%q}`, stamp(t)))
	if err != nil {
		return 0, err
	}
	var found struct {
		Message struct {
			Sequence uint64 `json:"seq"`
		} `json:"message"`
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &found); err != nil {
		return 0, err
	}
	if found.Error != nil && found.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		return 0, found.Error
	}
	return found.Message.Sequence, nil
}
