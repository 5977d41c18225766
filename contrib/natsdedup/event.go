package natsdedup

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go"
)

const (
	// IDHeader carries an event's ID, escaped as in its subject. [ID] reads it.
	IDHeader = "Winnow-Id"
	// ReasonHeader says why an event was set aside.
	ReasonHeader = "Winnow-Reason"

	// MaxIDBytes keeps an escaped ID within the server's limit on a subject.
	MaxIDBytes = 1024

	// serverHeaderPrefix starts the headers that are orders to a stream.
	serverHeaderPrefix = "Nats-"
)

// Why an event is set aside.
const (
	reasonNoID       = "no ID"
	reasonMisrouted  = "the ID differs from the subject it was published to"
	reasonBadHeaders = "its headers were malformed or too large, and were dropped"
)

// Message returns an event ready for any of JetStream's ways to publish. The
// caller may add headers; all but those that start with "Nats-" reach the
// output. An ID is any bytes. An event with an empty one will be set aside.
func (p *Pipeline) Message(id string, data []byte) (*nats.Msg, error) {
	if len(id) > MaxIDBytes {
		return nil, fmt.Errorf("the ID is %d bytes; the limit is %d", len(id), MaxIDBytes)
	}
	m := &nats.Msg{Subject: p.subject(kindIn, "_"), Header: nats.Header{}, Data: data}
	if id != "" {
		token := escape(id)
		m.Subject = p.subject(kindIn, token)
		m.Header.Set(IDHeader, token)
	}
	return m, nil
}

// Publish adds an event to the input and waits until the server has it. After
// an error, publish it again: if both copies land, the second is a duplicate.
func (p *Pipeline) Publish(ctx context.Context, id string, data []byte) error {
	m, err := p.Message(id, data)
	if err != nil {
		return err
	}
	_, err = p.js.PublishMsg(ctx, m)
	return err
}

// ID returns the ID that an event was published with, given its headers.
func ID(h nats.Header) string {
	token := h.Get(IDHeader)
	id, err := url.PathUnescape(token)
	if err != nil {
		return token // its publisher escapes nothing
	}
	return id
}

// escape makes one subject token of an ID, changing as little as it can so
// that plain IDs can be published from anywhere.
func escape(id string) string {
	token := make([]byte, 0, 64)
	for _, c := range []byte(id) {
		if c <= ' ' || c > '~' || c == '.' || c == '*' || c == '>' || c == '%' {
			const hex = "0123456789ABCDEF"
			token = append(token, '%', hex[c>>4], hex[c&15])
		} else {
			token = append(token, c)
		}
	}
	return string(token)
}

// partitionOf repeats the server's partition function, to catch an event that
// was published under another ID's subject: its twin would be in another store.
func partitionOf(token []byte, partitions int) int {
	h := fnv.New32a()
	_, _ = h.Write(token) // never fails
	return int(h.Sum32() % uint32(partitions))
}

// idKey is an event's key in the store. The client trims a header as it sends
// it, and the key must be the same in the input and the output.
func idKey(h nats.Header) []byte { return []byte(textproto.TrimString(h.Get(IDHeader))) }

// admit readies an event of the given partition for publishing again. It
// returns the event's key in the store, or else why it must be set aside.
// Whatever the event held, the server will now take it.
func (p *Pipeline) admit(m *nats.Msg, partition, maxPayload int) (key []byte, reason string) {
	m.Reply = ""
	// These were orders to the input stream; the output would obey them too.
	maps.DeleteFunc(m.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, serverHeaderPrefix) })
	key = idKey(m.Header)

	// Size is 0 for headers that the client would refuse to send.
	size := (&nats.Msg{Header: m.Header}).Size()
	switch {
	case len(m.Header) == 0:
		m.Header = nats.Header{}
		return nil, reasonNoID
	case size == 0 || size > math.MaxUint16-headroomBytes || size+len(m.Data) > maxPayload-headroomBytes/2:
		m.Header = nats.Header{}
		return nil, reasonBadHeaders
	case len(key) == 0:
		return nil, reasonNoID
	case partitionOf(key, p.config.Partitions) != partition:
		return nil, reasonMisrouted
	}
	return key, ""
}
