package natsdedup

import (
	"github.com/nats-io/nats.go"
)

// batch is a verdict on some events, good only while after is the partition's
// latest position.
type batch struct {
	after    checkpoint
	position position // where it ends

	messages []*nats.Msg     // to publish
	ids      [][]byte        // to store
	passed   map[string]bool // the same IDs
	aside    []record        // to log
	landed   landed          // what an unfinished batch has published already
}

func newBatch(after checkpoint) *batch {
	return &batch{after: after, position: after.successor(), passed: map[string]bool{}}
}

// pass counts an event that is, or will be, in the output.
func (b *batch) pass(id []byte) {
	b.ids = append(b.ids, id)
	b.passed[string(id)] = true
	b.position.IDs++
	b.position.Passed++
}

// judge adds events to b as first, duplicate or set aside. It changes nothing
// in the store.
func (p *partition) judge(b *batch, events []record) error {
	maxPayload := int(p.js.Conn().MaxPayload())
	if maxPayload <= 0 {
		return nats.ErrDisconnected
	}
	keys := make([][]byte, len(events))
	for i, e := range events {
		if len(e.Data) > maxPayload-headroomBytes {
			return unsafef("event %d of %s is too large to pass on: raise the server's max_payload back to %d or more",
				e.sequence, p.inputStream(), e.Size()+headroomBytes)
		}
		key, reason := p.admit(e.Msg, p.number, maxPayload)
		if reason != "" {
			e.Header.Set(ReasonHeader, reason)
		}
		keys[i] = key
	}
	stored, err := p.store.seen(keys)
	if err != nil {
		return err
	}
	out, aside := p.partitionSubject(kindOut, p.number), p.partitionSubject(kindAside, p.number)
	for i, e := range events {
		b.position.Input = e.sequence
		e.Subject = out
		if keys[i] == nil {
			e.Subject = aside
			b.aside = append(b.aside, e)
		}
		alreadyOut := b.landed.take(e.Msg, keys[i])
		switch {
		case alreadyOut:
			continue
		case keys[i] == nil:
			b.position.SetAside++
		case stored[i] || b.passed[string(keys[i])]:
			b.position.Duplicates++
			continue
		default:
			b.pass(keys[i])
		}
		b.messages = append(b.messages, e.Msg)
	}
	return nil
}
