package natsdedup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A reader that was refused a consumer looks for a message every pollEvery,
	// and asks for a consumer again after askAgainAfter.
	pollEvery     = 250 * time.Millisecond
	askAgainAfter = 30 * time.Second
)

// selection is the part of a stream that a reader has yet to read.
type selection struct {
	stream      string
	filter      string
	after       uint64
	headersOnly bool // the bodies are not needed
}

// next picks the selection's first message.
func (s selection) next() query { return query{Next: s.filter, From: s.after + 1} }

// inputAfter selects a partition's events after a sequence.
func (n names) inputAfter(partition int, sequence uint64) selection {
	return selection{stream: n.inputStream(), filter: n.partitionSubject(kindPart, partition), after: sequence}
}

// reader reads a stream's messages in order and without gaps, or fails.
//
// A stream allows only so many consumers, by default 1,000. While none is to be
// had, a reader asks for one message at a time, which is slower but needs none.
type reader struct {
	pipeline *Pipeline
	selection
	consumer *consumer // nil if it was refused
	asked    time.Time
}

func (p *Pipeline) newReader(ctx context.Context, s selection) (*reader, error) {
	r := &reader{pipeline: p, selection: s}
	return r, r.askForConsumer(ctx)
}

func (r *reader) askForConsumer(ctx context.Context) error {
	c, err := r.pipeline.newConsumer(ctx, r.selection)
	r.consumer, r.asked = c, time.Now()
	if err != nil && !errors.Is(err, jetstream.ErrMaximumConsumersLimit) {
		return fmt.Errorf("making a consumer of %s: %w", r.filter, err)
	}
	return nil
}

func (r *reader) close() {
	if r.consumer != nil {
		r.consumer.close()
	}
}

// next waits up to wait for a message, then returns those that are ready, up
// to a batch. After an error the reader is only good for closing.
func (r *reader) next(ctx context.Context, wait time.Duration) ([]record, error) {
	if r.consumer == nil && time.Since(r.asked) > askAgainAfter {
		if err := r.askForConsumer(ctx); err != nil {
			return nil, err
		}
	}
	if r.consumer != nil {
		return r.consumer.next(ctx, wait)
	}
	deadline := time.Now().Add(wait)
	for {
		records, err := r.lookUpReady(ctx)
		left := time.Until(deadline)
		if err != nil || len(records) > 0 || left <= 0 {
			return records, err
		}
		if err := pause(ctx, min(left, pollEvery)); err != nil {
			return nil, err
		}
	}
}

func (r *reader) lookUpReady(ctx context.Context) ([]record, error) {
	var records []record
	for room := r.pipeline.maxEventBytes; room > 0 && len(records) < maxBatchEvents; {
		found, err := r.pipeline.lookup(ctx, r.stream, r.selection.next())
		if err != nil || found.Msg == nil {
			return records, err
		}
		records = append(records, found)
		r.after = found.sequence
		room -= max(found.Size(), len(found.Data)) // Size is 0 if the headers cannot be sent
	}
	return records, nil
}
