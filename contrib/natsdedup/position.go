package natsdedup

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// position ends each batch in the output, as JSON. It is a stored format.
type position struct {
	// Commit is random, so that no two positions are equal, in any stream.
	Commit string `json:"commit"`
	// Input is the input sequence up to which the partition has been served.
	Input uint64 `json:"input"`

	// Counts of events since the pipeline was made.
	Passed     uint64 `json:"passed"`
	Duplicates uint64 `json:"duplicates"`
	SetAside   uint64 `json:"set_aside"`

	// IDs is how many events this batch passed, and Expires when their IDs
	// are forgotten, in Unix milliseconds. EarlierExpires is the same for the
	// last batch before it that passed any; a rebuild that misses that batch
	// learns from it whether that matters.
	IDs            uint64 `json:"ids"`
	Expires        int64  `json:"expires"`
	EarlierExpires int64  `json:"earlier_expires"`

	// Follows is set only in an open position, which comes before a batch's
	// events and claims none of them. It is the output sequence of the last
	// position that was not open, whose counts this one repeats.
	Follows uint64 `json:"follows,omitempty"`
}

func (p position) isOpen() bool { return p.Follows != 0 }

// successor returns the position of an empty batch that follows p.
func (p position) successor() position {
	if p.IDs > 0 {
		p.EarlierExpires = p.Expires
	}
	p.Commit, p.IDs, p.Expires, p.Follows = rand.Text(), 0, 0, 0
	return p
}

// checkpoint is a position and where the output holds it.
type checkpoint struct {
	Sequence uint64 `json:"sequence"`
	position
}

// closedAt is the output sequence at which the last finished batch ended.
func (c checkpoint) closedAt() uint64 { return cmp.Or(c.Follows, c.Sequence) }

// opening returns an open position to follow c.
func (c checkpoint) opening() position {
	p := c.successor()
	p.Follows = c.closedAt()
	return p
}

func decodePosition(sequence uint64, data []byte) (checkpoint, error) {
	c := checkpoint{Sequence: sequence}
	err := json.Unmarshal(data, &c.position)
	if err != nil || c.Commit == "" {
		return checkpoint{}, unsafef("message %d of the output is not a position", sequence)
	}
	return c, nil
}

// positionMessage makes the message that puts pos in place of the position at
// output sequence after. Its header is the fence.
func (p *Pipeline) positionMessage(partition int, pos position, after uint64) *nats.Msg {
	data, _ := json.Marshal(pos) // numbers and a string always marshal
	return &nats.Msg{
		Subject: p.partitionSubject(kindPosition, partition),
		Header:  nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(after, 10)}},
		Data:    data,
	}
}

// seedPositions gives every partition a position, so that from then on a
// missing one is known for damage and never taken for a fresh start.
//
// It writes them one by one, so that no limit on batches applies, and goes on
// from where a call that met a storage limit stopped.
func (p *Pipeline) seedPositions(ctx context.Context) error {
	state := p.output.CachedInfo().State
	if state.Msgs != state.LastSeq {
		return nil // a missing position may have been purged
	}
	committer := newCommitter(p)
	for n := range p.config.Partitions {
		found, err := p.lookup(ctx, p.outputStream(), query{Last: p.partitionSubject(kindPosition, n)})
		if err == nil && found.Msg == nil {
			_, err = committer.commit(ctx, "", []*nats.Msg{p.positionMessage(n, position{}.successor(), 0)})
		}
		// The fence means that another process was first.
		if err != nil && !errors.Is(err, errFenced) {
			return err
		}
	}
	return nil
}

// latest reads a partition's position. A deposed leader may answer with an old
// one; the fence catches that.
func (p *Pipeline) latest(ctx context.Context, partition int) (checkpoint, error) {
	m, err := p.output.GetLastMsgForSubject(ctx, p.partitionSubject(kindPosition, partition))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return checkpoint{}, unsafef("%s holds no position for partition %d: it was purged", p.outputStream(), partition)
	}
	if err != nil {
		return checkpoint{}, fmt.Errorf("reading the position: %w", err)
	}
	return decodePosition(m.Sequence, m.Data)
}

// allLatest reads every partition's position.
func (p *Pipeline) allLatest(ctx context.Context) ([]checkpoint, error) {
	all := make([]checkpoint, p.config.Partitions)
	for n := range all {
		c, err := p.latest(ctx, n)
		if err != nil {
			return nil, err
		}
		all[n] = c
	}
	return all, nil
}

// holds reports whether c is one of the partition's positions in the output.
func (p *Pipeline) holds(ctx context.Context, partition int, c checkpoint) (bool, error) {
	m, err := p.output.GetMsg(ctx, c.Sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("reading the store's position: %w", err)
	}
	if m.Subject != p.partitionSubject(kindPosition, partition) {
		return false, nil
	}
	found, err := decodePosition(m.Sequence, m.Data)
	return found == c, err
}
