package natsdedup

import (
	"context"
	"fmt"
	"net/textproto"
	"strings"

	"github.com/nats-io/nats.go"
)

// mend closes a batch that was left unfinished. Any of its events may be in the
// output, so it reads them from the input again and publishes only the others.
//
// seal is an open position that this worker published, and tail is all that
// lies between it and the store's position. The tail is final: a restarting
// server adds to a batch only if nothing has followed it.
func (p *partition) mend(ctx context.Context, seal checkpoint, tail []record) error {
	if p.store.at.Sequence < seal.Follows {
		// The position before the tail was purged, but the seal repeats it.
		if err := p.replay(nil, checkpoint{seal.Follows, seal.successor()}); err != nil {
			return err
		}
	}
	b := newBatch(seal)
	p.adopt(b, tail)
	if err := p.abandonStaged(ctx); err != nil {
		return err
	}
	if len(b.landed) > 0 {
		p.log.Info("finishing a batch that was cut short")
		if err := p.judgeAgain(ctx, b); err != nil {
			return err
		}
	}
	return p.finish(ctx, b)
}

// adopt makes the events in tail part of b.
func (p *partition) adopt(b *batch, tail []record) {
	b.landed = landed{}
	for _, r := range tail {
		p.staged[r.Header.Get(batchIDHeader)] = true
		switch r.Subject {
		case p.partitionSubject(kindOut, p.number):
			id := idKey(r.Header)
			b.pass(id)
			b.landed[identity(r.Msg, id)] = 1 // only an ID's first event is the one that landed
		case p.partitionSubject(kindAside, p.number):
			b.position.SetAside++
			b.landed[identity(r.Msg, nil)]++
		}
	}
}

// judgeAgain judges the input up to the last event that landed. That is within
// a batch of the position, unless it has been purged.
func (p *partition) judgeAgain(ctx context.Context, b *batch) error {
	input, err := p.newReader(ctx, p.inputAfter(p.number, b.position.Input))
	if err != nil {
		return err
	}
	defer input.close()
	var events []record
	for judged := 0; len(b.landed) > 0 && judged < maxBatchEvents; judged++ {
		if len(events) == 0 {
			events, err = input.next(ctx, pullWait)
		}
		if err != nil || len(events) == 0 {
			return err
		}
		if err := p.judge(b, events[:1]); err != nil {
			return err
		}
		events = events[1:]
	}
	return nil
}

// landed counts, by identity, the events that are in the output and have not
// yet been met again in the input.
type landed map[string]int

// take reports whether an admitted event is one of them, and strikes it off.
func (l landed) take(m *nats.Msg, id []byte) bool {
	if len(l) == 0 {
		return false
	}
	key := identity(m, id)
	found := l[key] > 0
	l[key]--
	if l[key] <= 0 {
		delete(l, key)
	}
	return found
}

// identity is the same for an event in the input and in the output: its ID, or
// all that it holds if it is set aside.
func identity(m *nats.Msg, id []byte) string {
	if id != nil {
		return "id " + string(id)
	}
	headers := map[string][]string{}
	for name, values := range m.Header {
		if strings.HasPrefix(name, serverHeaderPrefix) {
			continue
		}
		for _, value := range values {
			headers[name] = append(headers[name], textproto.TrimString(value)) // as the client sends it
		}
	}
	return fmt.Sprintf("aside %q %s", headers, m.Data)
}
