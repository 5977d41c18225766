package natsdedup

import (
	"bytes"
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

var awkwardIDs = []string{
	"a", "A", " a", "a ", "a.b", "a%2Eb", "a\r\nb", "*", ">", "_", "%", "\x00", "\xff", "é", "{{wildcard(1)}}", "$1",
	strings.Repeat("\x00", MaxIDBytes),
}

func TestAnyBytesAreAnID(t *testing.T) {
	r := newRig(t, Config{Partitions: 7})
	for _, copy := range []string{"first ", "second "} {
		for _, id := range awkwardIDs {
			must(t, r.Publish(t.Context(), id, []byte(copy+id)))
		}
	}
	r.drain(t.TempDir())
	out := r.read(r.OutputSubject())
	for _, m := range out {
		if string(m.Data()) != "first "+ID(m.Headers()) {
			t.Errorf("%q came out with the ID %q", m.Data(), ID(m.Headers()))
		}
	}
	if len(out) != len(awkwardIDs) {
		t.Errorf("%d events came out, of %d IDs", len(out), len(awkwardIDs))
	}
	if err := r.Publish(t.Context(), strings.Repeat("a", MaxIDBytes+1), nil); err == nil {
		t.Error("an ID past the limit was taken")
	}
}

func FuzzEscape(f *testing.F) {
	for _, id := range awkwardIDs {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		token := escape(id)
		if id != "" && (!server.IsValidLiteralSubject(token) || strings.Contains(token, ".")) {
			t.Errorf("%q is not one token", token)
		}
		if got := ID(nats.Header{IDHeader: {token}}); got != id {
			t.Errorf("%q came back as %q", id, got)
		}
	})
}

func TestEventsThatCannotBeJudgedAreSetAside(t *testing.T) {
	r := newRig(t, Config{Partitions: 2})
	publish := func(token, body string, h nats.Header) {
		_, err := r.js.PublishMsg(t.Context(), &nats.Msg{Subject: r.subject(kindIn, token), Header: h, Data: []byte(body)})
		must(t, err)
	}
	must(t, r.Publish(t.Context(), "", []byte("empty")))
	publish("a", "bare", nil)
	publish("a", "other headers", nats.Header{"Type": {"x"}})
	publish("a", "misrouted", nats.Header{IDHeader: {"b"}})
	publish("a", "long headers", nats.Header{IDHeader: {"a"}, "Long": {strings.Repeat("x", 65_400)}})

	// This client refuses such a header name, but the server and others do not.
	raw, err := net.Dial("tcp", r.js.Conn().ConnectedAddr())
	must(t, err)
	defer func() { must(t, raw.Close()) }()
	header, body := "NATS/1.0\r\nWinnow-Id: a\r\nbad name: x\r\n\r\n", "bad name"
	_, err = fmt.Fprintf(raw, "CONNECT {\"headers\":true}\r\nHPUB dedup.in.a %d %d\r\n%s%s\r\n", len(header), len(header+body), header, body)
	must(t, err)
	eventually(t, "the raw event", func() error { _, err := r.input.GetMsg(t.Context(), 6); return err })

	r.send("a1", "b1")
	r.drain(t.TempDir())
	r.wantOutput("a1", "b1")
	got := map[string]string{}
	for _, m := range r.read(r.AsideSubject()) {
		got[string(m.Data())] += m.Headers().Get(ReasonHeader)
	}
	if want := map[string]string{
		"empty": reasonNoID, "bare": reasonNoID, "other headers": reasonNoID, "misrouted": reasonMisrouted,
		"long headers": reasonBadHeaders, "bad name": reasonBadHeaders,
	}; !maps.Equal(got, want) {
		t.Errorf("set aside: %q", got)
	}
	if total := r.waitUntilServed(); total.SetAside != 6 || total.Passed != 2 {
		t.Errorf("%+v", total)
	}
}

func TestHeadersPassButOrdersToTheServerDoNot(t *testing.T) {
	r := newRig(t, onePartition)
	m, err := r.Message("a", []byte("a1"))
	must(t, err)
	m.Header["Tags"] = []string{"x", "y"}
	m.Header.Set("Nats-Expected-Stream", r.inputStream())
	m.Header.Set("Nats-Msg-Id", "1")
	_, err = r.js.PublishMsg(t.Context(), m)
	must(t, err)
	r.drain(t.TempDir())
	if h := r.read(r.OutputSubject())[0].Headers(); fmt.Sprint(h["Tags"], h["Nats-Msg-Id"]) != "[x y] []" {
		t.Errorf("headers: %v", h)
	}
}

func TestAnEventThatLooksLikeAStatusBlocksNothing(t *testing.T) {
	r := newRig(t, onePartition)
	for range 2 { // the second worker meets it in its rebuild too
		m, err := r.Message("a", nil)
		must(t, err)
		m.Header.Set("Status", "404")
		_, err = r.js.PublishMsg(t.Context(), m)
		must(t, err)
		r.send("b1")
		r.drain(t.TempDir())
	}
	if total := r.waitUntilServed(); total.Passed != 2 || total.Duplicates != 2 {
		t.Errorf("%+v", total)
	}
}

func TestTheLargestEventsPassAndALargerOneIsRefused(t *testing.T) {
	r := newRig(t, onePartition)
	room := r.maxEventBytes - len("NATS/1.0\r\nWinnow-Id: a\r\n\r\n")
	if err := r.Publish(t.Context(), "a", make([]byte, room+1)); err == nil {
		t.Error("an event too large to pass on was taken")
	}
	var want []string
	for _, id := range []string{"a", "b", "c"} {
		want = append(want, string(bytes.Repeat([]byte(id), room)))
		r.send(want[len(want)-1])
	}
	r.drain(t.TempDir())
	r.send("a2")
	r.drain(t.TempDir())
	r.wantOutput(want...)
}
