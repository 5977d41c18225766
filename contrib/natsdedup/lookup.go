package natsdedup

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// record is a message and its sequence in its stream. The zero record is none.
type record struct {
	*nats.Msg
	sequence uint64
}

// query picks one message of a stream.
type query struct {
	Next      string    `json:"next_by_subj,omitempty"` // the first on these subjects,
	From      uint64    `json:"seq,omitempty"`          // at or after this sequence
	Last      string    `json:"last_by_subj,omitempty"` // the last on these subjects
	StartTime time.Time `json:"start_time,omitzero"`    // the first stored at or after this
}

// lookup asks a stream's leader for a message, and returns the zero record if
// there is none. The client's own method cannot ask by time, and fails on
// malformed headers.
func (p *Pipeline) lookup(ctx context.Context, stream string, q query) (record, error) {
	request, err := json.Marshal(q)
	if err != nil {
		return record{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout())
	defer cancel()
	reply, err := p.js.Conn().RequestWithContext(ctx, p.apiSubject("STREAM.MSG.GET."+stream), request)
	if err != nil {
		return record{}, err
	}
	var answer struct {
		Message struct {
			Subject  string `json:"subject"`
			Sequence uint64 `json:"seq"`
			Header   []byte `json:"hdrs"`
			Data     []byte `json:"data"`
		} `json:"message"`
		Error *jetstream.APIError `json:"error"`
	}
	err = json.Unmarshal(reply.Data, &answer)
	switch {
	case err != nil:
		return record{}, err
	case answer.Error != nil && answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return record{}, nil
	case answer.Error != nil:
		return record{}, answer.Error
	}
	m := &nats.Msg{Subject: answer.Message.Subject, Data: answer.Message.Data}
	if len(answer.Message.Header) > 0 {
		m.Header, _ = nats.DecodeHeadersMsg(answer.Message.Header) // malformed headers are none, as in a pull
	}
	return record{m, answer.Message.Sequence}, nil
}

// inputState asks how the input stands. Stream.Info would write to a handle
// that all partitions share.
func (p *Pipeline) inputState(ctx context.Context) (jetstream.StreamState, error) {
	s, err := p.js.Stream(ctx, p.inputStream())
	if err != nil {
		return jetstream.StreamState{}, err
	}
	return s.CachedInfo().State, nil
}
