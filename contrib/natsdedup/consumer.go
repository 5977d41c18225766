package natsdedup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// codeInactiveThreshold is the server's code for a consumer that would outlast
// its stream's limit.
const codeInactiveThreshold = jetstream.ErrorCode(10153)

const (
	// A server drops a connection that it owes 64 MiB. So the partitions' pulls
	// share one budget, and pulls of messages too large for that share another.
	pullBudgetBytes = 16 << 20
	// maxPullBytes keeps an ordinary batch small.
	maxPullBytes = 1 << 20
)

var errPullTooSmall = errors.New("the next message is larger than the pull")

// consumer is a reader's own short-lived consumer. It holds no progress, so
// nothing is acknowledged.
//
// It sends its own pull requests for two reasons. The client has no pull that
// waits for one message and then returns with all that are ready. And the
// client takes an event with no body and a header named Status for word from
// the server, which would block the partition for good.
type consumer struct {
	jetstream.Consumer
	pipeline    *Pipeline
	sub         *nats.Subscription
	inbox       chan *nats.Msg
	maxMessages int // in one pull
	// delivered counts the messages returned, as the server does.
	delivered uint64
}

func (p *Pipeline) newConsumer(ctx context.Context, s selection) (*consumer, error) {
	config := jetstream.ConsumerConfig{
		FilterSubject:     s.filter,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       s.after + 1,
		HeadersOnly:       s.headersOnly,
		AckPolicy:         jetstream.AckNonePolicy,
		Replicas:          1,
		MemoryStorage:     true,
		InactiveThreshold: 30 * time.Second,
	}
	made, err := p.js.CreateConsumer(ctx, s.stream, config)
	if hasCode(err, codeInactiveThreshold) {
		config.InactiveThreshold = 0 // the stream's limit
		made, err = p.js.CreateConsumer(ctx, s.stream, config)
	}
	if err != nil {
		return nil, err
	}
	c := &consumer{
		Consumer:    made,
		pipeline:    p,
		inbox:       make(chan *nats.Msg, maxBatchEvents+1), // one whole pull and the status that ends it
		maxMessages: maxBatchEvents,
	}
	if limit := made.CachedInfo().Config.MaxRequestBatch; limit > 0 {
		c.maxMessages = min(c.maxMessages, limit)
	}
	c.sub, err = p.js.Conn().ChanSubscribe(p.js.Conn().NewInbox(), c.inbox)
	if err != nil {
		return nil, err
	}
	return c, nil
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

func (c *consumer) close() {
	_ = c.sub.Unsubscribe() // fails only on a closed connection
	c.pipeline.discard(c)
}

func (c *consumer) next(ctx context.Context, wait time.Duration) ([]record, error) {
	for delay := 5 * time.Millisecond; ; delay *= 2 {
		records, err := c.pull(ctx, wait, min(pullBudgetBytes/c.pipeline.config.Partitions, maxPullBytes))
		if errors.Is(err, errPullTooSmall) {
			return c.pullLarge(ctx, wait)
		}
		// In a cluster, the news that a consumer was made can outrun the route to it.
		if !errors.Is(err, nats.ErrNoResponders) || c.delivered > 0 || delay > 200*time.Millisecond {
			return records, err
		}
		if err := pause(ctx, delay); err != nil {
			return nil, err
		}
	}
}

// pullLarge takes its turn to fetch a message that is known to be waiting.
func (c *consumer) pullLarge(ctx context.Context, wait time.Duration) ([]record, error) {
	// Room for the largest event, with its subject and reply. It doubles for one
	// that was stored under a higher max_msg_size.
	for room := c.pipeline.maxEventBytes + 4*headroomBytes; ; room *= 2 {
		share := int64(min(room, pullBudgetBytes))
		if err := c.pipeline.largePulls.Acquire(ctx, share); err != nil {
			return nil, err
		}
		records, err := c.pull(ctx, wait, room)
		c.pipeline.largePulls.Release(share)
		if !errors.Is(err, errPullTooSmall) || room > math.MaxInt32/2 {
			return records, err
		}
	}
}

func (c *consumer) pull(ctx context.Context, wait time.Duration, room int) ([]record, error) {
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"no_wait":true,"expires":%d}`, c.maxMessages, room, wait)
	if err := c.pipeline.js.Conn().PublishRequest(c.pipeline.consumerAPI("MSG.NEXT", c), c.sub.Subject, request); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait+c.pipeline.timeout())
	defer cancel()

	var records []record
	for room > 0 { // the server sends no status after a pull that fits exactly
		var m *nats.Msg
		select {
		case m = <-c.inbox:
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
		c.delivered++
		if meta.Sequence.Consumer != c.delivered {
			return nil, fmt.Errorf("delivery %d was lost", c.delivered)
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
	case strings.Contains(text, "MaxBytes"):
		return errPullTooSmall
	default:
		return fmt.Errorf("the consumer answered %s %s", status, text)
	}
}
