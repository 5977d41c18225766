package natsdedup

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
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
)

var errFenced = errors.New("another commit moved the position")

// committer publishes a worker's atomic batches. It is safe for concurrent use.
type committer struct {
	pipeline *Pipeline
	slots    chan struct{}
	// sending keeps batches from interleaving, as a stream stages only 50
	// unfinished ones for all its workers.
	sending sync.Mutex
}

func newCommitter(p *Pipeline) *committer {
	return &committer{pipeline: p, slots: make(chan struct{}, maxCommits)}
}

// commit publishes all of batch or none, and returns the sequence of its last
// message. After an error other than errFenced it may still land, even later.
func (c *committer) commit(ctx context.Context, batch []*nats.Msg) (uint64, error) {
	id := []string{rand.Text()}
	for i, m := range batch {
		m.Header[batchIDHeader] = id
		m.Header.Set(batchSequenceHeader, strconv.Itoa(i+1))
	}
	nc := c.pipeline.js.Conn()
	last := batch[len(batch)-1]
	last.Header.Set(batchCommitHeader, "1")
	last.Reply = nc.NewInbox()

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
	switch err := json.Unmarshal(reply.Data, &ack); {
	case err != nil:
		return 0, fmt.Errorf("reading the acknowledgement: %w", err)
	case ack.Error != nil && (ack.Error.ErrorCode == codeWrongLastSequence || ack.Error.ErrorCode == codeSequenceInFlight):
		return 0, errFenced
	case ack.Error != nil:
		return 0, ack.Error
	case ack.Count != messages || ack.Sequence == 0:
		return 0, fmt.Errorf("the server acknowledged %d messages of %d", ack.Count, messages)
	}
	return ack.Sequence, nil
}
