package natsdedup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// reader reads a stream's messages in order and without gaps, or fails. Its
// consumer is its own and holds no progress, so nothing is acknowledged.
//
// It sends its own pull requests for two reasons. The client has no pull that
// waits for one message and then returns with all that are ready. And the
// client takes an event with no body and a header named Status for word from
// the server, which would block the partition for good.
type reader struct {
	pipeline *Pipeline
	consumer jetstream.Consumer
	sub      *nats.Subscription
	inbox    chan *nats.Msg
	// delivered counts the messages returned, as the consumer does.
	delivered uint64
}

// record is a message and its sequence in its stream.
type record struct {
	*nats.Msg
	sequence uint64
}

// newConsumer makes a short-lived consumer of what follows sequence after.
func newConsumer(ctx context.Context, s jetstream.Stream, filter string, after uint64) (jetstream.Consumer, error) {
	return s.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject:     filter,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		Replicas:          1,
		MemoryStorage:     true,
		InactiveThreshold: 30 * time.Second,
	})
}

// discard asks for a consumer to be deleted, without waiting. If the request
// is lost, the server deletes it once it has been idle.
func (p *Pipeline) discard(c jetstream.Consumer) {
	nc := p.js.Conn()
	_ = nc.PublishRequest(p.consumerAPI("DELETE", c), nc.NewInbox(), nil)
}

func (p *Pipeline) consumerAPI(verb string, c jetstream.Consumer) string {
	info := c.CachedInfo()
	return p.apiSubject("CONSUMER." + verb + "." + info.Stream + "." + info.Name)
}

func (p *Pipeline) newReader(ctx context.Context, s jetstream.Stream, filter string, after uint64) (*reader, error) {
	consumer, err := newConsumer(ctx, s, filter, after)
	if err != nil {
		return nil, fmt.Errorf("making a consumer of %s: %w", filter, err)
	}
	// The inbox holds one whole pull and the status that ends it.
	r := &reader{pipeline: p, consumer: consumer, inbox: make(chan *nats.Msg, maxBatchEvents+1)}
	if r.sub, err = p.js.Conn().ChanSubscribe(p.js.Conn().NewInbox(), r.inbox); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *reader) close() {
	_ = r.sub.Unsubscribe() // fails only on a closed connection
	r.pipeline.discard(r.consumer)
}

// next waits up to wait for a message, then returns those that are ready, up
// to a batch. After an error the reader is only good for closing.
func (r *reader) next(ctx context.Context, wait time.Duration) ([]record, error) {
	for delay := 5 * time.Millisecond; ; delay *= 2 {
		records, err := r.pull(ctx, wait)
		// In a cluster, the news that a consumer was made can outrun the route to it.
		if !errors.Is(err, nats.ErrNoResponders) || r.delivered > 0 || delay > 200*time.Millisecond {
			return records, err
		}
		if err := pause(ctx, delay); err != nil {
			return nil, err
		}
	}
}

func (r *reader) pull(ctx context.Context, wait time.Duration) ([]record, error) {
	// Room for the largest message, with its subject and reply.
	room := r.pipeline.maxEventBytes + 4*headroomBytes
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"no_wait":true,"expires":%d}`, maxBatchEvents, room, wait)
	if err := r.pipeline.js.Conn().PublishRequest(r.pipeline.consumerAPI("MSG.NEXT", r.consumer), r.sub.Subject, request); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait+r.pipeline.timeout())
	defer cancel()

	var records []record
	for room > 0 { // the server sends no status after a pull that fits exactly
		var m *nats.Msg
		select {
		case m = <-r.inbox:
		case <-ctx.Done():
			return nil, fmt.Errorf("the consumer went silent: %w", ctx.Err())
		}
		if m.Reply == "" {
			return records, pullError(m.Header, len(records))
		}
		meta, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		if r.delivered++; meta.Sequence.Consumer != r.delivered {
			return nil, fmt.Errorf("delivery %d was lost", r.delivered)
		}
		records = append(records, record{m, meta.Sequence.Stream})
		room -= m.Size()
	}
	return records, nil
}

// pullError is nil if the status is one of those that end a good pull.
func pullError(h nats.Header, received int) error {
	switch status, text := h.Get("Status"), h.Get("Description"); {
	case status == "404", status == "408":
		return nil
	case status == "503":
		return fmt.Errorf("the consumer is gone: %w", nats.ErrNoResponders)
	case received > 0 && (text == "Batch Completed" || strings.Contains(text, "MaxBytes")):
		return nil
	default:
		return fmt.Errorf("the consumer answered %s %s", status, text)
	}
}
