package natsdedup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var eventBytes = flag.Int("bytes", 200, "the size of BenchmarkThroughput's events")

// forward is the yardstick: a durable consumer that copies each event to the
// output, and acknowledges a batch when the output has it all. It keeps several
// batches in flight. It removes no duplicates, and a crash would add some.
func forward(p *Pipeline, partitions []int) error {
	ctx := context.Background()
	config := jetstream.ConsumerConfig{Durable: fmt.Sprint("forward", partitions[0]), AckPolicy: jetstream.AckAllPolicy, MaxAckPending: -1}
	if len(partitions) < p.config.Partitions {
		for _, n := range partitions {
			config.FilterSubjects = append(config.FilterSubjects, p.partitionSubject(kindPart, n))
		}
	}
	consumer, err := p.input.CreateConsumer(ctx, config)
	if err != nil {
		return err
	}
	// A pull sent before the route to a new consumer is known would be lost.
	// This one is malformed, so that it takes no event.
	for {
		if _, err := p.js.Conn().Request(p.consumerAPI("MSG.NEXT", consumer), []byte("{"), time.Second); err == nil {
			break
		}
		time.Sleep(time.Millisecond)
	}
	js, err := jetstream.New(p.js.Conn(), jetstream.WithPublishAsyncMaxPending(16_000))
	if err != nil {
		return err
	}
	events, err := consumer.Messages(jetstream.PullMaxMessages(4000))
	if err != nil {
		return err
	}
	type sent struct {
		acks []jetstream.PubAckFuture
		last jetstream.Msg
	}
	inFlight := make(chan sent, 8)
	go func() {
		for s := range inFlight {
			if err := cmp.Or(awaitAcks(s.acks, patience), s.last.Ack()); err != nil {
				log.Fatal(err)
			}
		}
	}()
	out := p.partitionSubject(kindOut, partitions[0])
	for {
		var s sent
		for range 1000 {
			s.last, err = events.Next()
			if err != nil {
				return err
			}
			ack, err := js.PublishMsgAsync(&nats.Msg{Subject: out, Header: s.last.Headers(), Data: s.last.Data()})
			if err != nil {
				return err
			}
			s.acks = append(s.acks, ack)
		}
		inFlight <- s
	}
}

// BenchmarkThroughput times workers, from their start, on a backlog of b.N
// events in a cluster of three. Every ID is new, which is the most work.
func BenchmarkThroughput(b *testing.B) {
	_, url := startServers(b, 3)
	for _, processes := range []int{1, 2} {
		for _, kind := range []string{"forwarder", "worker"} {
			b.Run(fmt.Sprint(kind, "s=", processes), func(b *testing.B) {
				r := createOn(b, url, Config{Name: "bench"})
				r.publishNew(b.N)
				b.ResetTimer()
				took, cpu := r.timeUntil(b.N, kind, processes, url)
				b.StopTimer()
				b.ReportMetric(float64(b.N)/took.Seconds(), "events/s")
				b.ReportMetric(float64(cpu)/float64(b.N), "cpu-ns/event")

				if kind == "worker" && processes == 1 {
					const some = 1000 // enough to reach every partition
					r.publishNew(some)
					took, _ = r.timeUntil(b.N+some, kind, processes, url)
					b.ReportMetric(float64(b.N)/took.Seconds(), "rebuilt-IDs/s")
					b.ReportMetric(float64(r.info(r.output).State.Bytes)/float64(b.N+some), "output-B/event")
				}
				must(b, errors.Join(r.js.DeleteStream(b.Context(), r.inputStream()), r.js.DeleteStream(b.Context(), r.outputStream())))
			})
		}
	}
}

func (r *rig) publishNew(events int) {
	body := make([]byte, *eventBytes)
	for ; events > 0; events -= 2000 {
		ids := make([]string, min(events, 2000))
		for i := range ids {
			ids[i] = rand.Text()
		}
		must(r.t, r.publishAll(ids, func(string) []byte { return body }))
	}
}

// timeUntil shares the partitions among new processes with empty directories,
// and runs them until the output holds so many events.
func (r *rig) timeUntil(events int, kind string, processes int, url string) (took, cpu time.Duration) {
	start := time.Now()
	var children []*child
	for i := range processes {
		role := role{Kind: kind, Name: r.name, Dir: r.t.TempDir(), URL: url, Timeout: 5 * time.Second}
		for n := i; n < r.config.Partitions; n += processes {
			role.Partitions = append(role.Partitions, n)
		}
		children = append(children, spawn(r.t, role))
	}
	eventually(r.t, "the output", func() error {
		for _, c := range children {
			c.wantAlive()
		}
		if n, err := r.count(r.OutputSubject()); n < events {
			return errors.Join(err, fmt.Errorf("%d events", n))
		}
		return nil
	})
	took = time.Since(start)
	for _, c := range children {
		c.kill()
		cpu += c.cpu
	}
	return took, cpu
}
