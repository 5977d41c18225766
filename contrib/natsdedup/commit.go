package natsdedup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxBatchEvents leaves room for the position in the server's default
	// limit of 1,000 messages an atomic batch.
	maxBatchEvents = 999
	// maxCommits keeps a worker well within the 100,000 messages that a
	// stream queues before it drops them.
	maxCommits = 16

	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"

	// The server's codes for a failed expectation, and for one that clashes
	// with a message still being replicated.
	codeWrongLastSequence = jetstream.JSErrCodeStreamWrongLastSequence
	codeSequenceInFlight  = jetstream.ErrorCode(10164)
	// Its codes for a batch that it does not hold whole, and for one that has
	// too many messages.
	codeBatchIncomplete = jetstream.ErrorCode(10176)
	codeBatchTooLarge   = jetstream.ErrorCode(10199)
)

var (
	errFenced        = errors.New("another commit moved the position")
	errBatchTooLarge = errors.New("the batch is over the server's max_batch_size")
)

func hasCode(err error, code jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == code
}

// committer publishes a worker's atomic batches. It is safe for concurrent use.
type committer struct {
	pipeline *Pipeline
	slots    chan struct{}
	// serverLimit is the server's max_batch_size, once a refusal has told it.
	serverLimit atomic.Int64
	// sending keeps batches from interleaving, as a stream stages only 50
	// unfinished ones for all its workers.
	sending sync.Mutex
}

func newCommitter(p *Pipeline) *committer {
	return &committer{pipeline: p, slots: make(chan struct{}, maxCommits)}
}

// maxEvents is how many events fit in an atomic batch, beside a position.
func (c *committer) maxEvents() int {
	limit := int(c.serverLimit.Load())
	if limit == 0 {
		return maxBatchEvents
	}
	return max(limit-1, 1)
}

// commit publishes messages as the atomic batch id, and returns the sequence of
// the last. After an error other than errFenced or errBatchTooLarge, any of
// them may still land, even later.
func (c *committer) commit(ctx context.Context, id string, messages []*nats.Msg) (uint64, error) {
	// A lone message goes plainly, which works even when no more can be staged.
	if len(messages) > 1 {
		ids := []string{id}
		for i, m := range messages {
			m.Header[batchIDHeader] = ids
			m.Header.Set(batchSequenceHeader, strconv.Itoa(i+1))
			m.Header.Del(batchCommitHeader) // it may have ended a batch that was refused
		}
		messages[len(messages)-1].Header.Set(batchCommitHeader, "1")
	}
	sequence, err := c.exchange(ctx, messages)
	switch {
	case hasCode(err, codeWrongLastSequence), hasCode(err, codeSequenceInFlight):
		return 0, errFenced
	case hasCode(err, codeBatchTooLarge):
		c.serverLimit.Store(int64(statedLimit(err, len(messages))))
		return 0, errBatchTooLarge
	}
	return sequence, err
}

// statedLimit reads the limit that ends the refusal of a batch, or else guesses.
func statedLimit(refusal error, refused int) int {
	text := refusal.Error()
	limit, err := strconv.Atoi(text[strings.LastIndexByte(text, ' ')+1:])
	if err != nil || limit < 1 || limit >= refused {
		return refused / 2
	}
	return limit
}

// abandon makes the server drop the batch id, if it has it staged, by sending
// a message out of sequence. The message itself is never stored.
func (c *committer) abandon(ctx context.Context, id, subject string) error {
	m := &nats.Msg{Subject: subject, Header: nats.Header{batchIDHeader: {id}, batchSequenceHeader: {"0"}}}
	_, err := c.exchange(ctx, []*nats.Msg{m})
	if hasCode(err, codeBatchIncomplete) {
		return nil
	}
	return err
}

// exchange sends messages, and waits for the acknowledgement of the last.
func (c *committer) exchange(ctx context.Context, batch []*nats.Msg) (uint64, error) {
	nc := c.pipeline.js.Conn()
	last := batch[len(batch)-1]
	last.Reply = nc.NewInbox()
	defer func() { last.Reply = "" }()

	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	replies := make(chan *nats.Msg, 1)
	sub, err := nc.ChanSubscribe(last.Reply, replies)
	if err != nil {
		return 0, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	if err := c.send(nc, batch); err != nil {
		return 0, err
	}
	select {
	case reply := <-replies:
		return parseAck(reply, len(batch))
	case <-time.After(c.pipeline.timeout()):
		return 0, fmt.Errorf("no acknowledgement: %w", nats.ErrTimeout)
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (c *committer) send(nc *nats.Conn, batch []*nats.Msg) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	for _, m := range batch {
		if err := nc.PublishMsg(m); err != nil {
			return err
		}
	}
	return nil
}

func parseAck(reply *nats.Msg, messages int) (uint64, error) {
	var ack struct {
		Sequence uint64              `json:"seq"`
		Count    int                 `json:"count"`
		Error    *jetstream.APIError `json:"error"`
	}
	if len(reply.Data) == 0 {
		return 0, fmt.Errorf("the output did not take the batch: status %s %s", reply.Header.Get("Status"), reply.Header.Get("Description"))
	}
	err := json.Unmarshal(reply.Data, &ack)
	switch {
	case err != nil:
		return 0, fmt.Errorf("reading the acknowledgement: %w", err)
	case ack.Error != nil:
		return 0, ack.Error
	case messages > 1 && ack.Count != messages || ack.Sequence == 0:
		return 0, fmt.Errorf("the server acknowledged %d messages of %d", ack.Count, messages)
	}
	return ack.Sequence, nil
}
