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
			if s.last, err = events.Next(); err != nil {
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
	body := make([]byte, *eventBytes)
	for _, processes := range []int{1, 2} {
		for _, kind := range []string{"forwarder", "worker"} {
			b.Run(fmt.Sprint(kind, "s=", processes), func(b *testing.B) {
				r := createOn(b, url, Config{Name: "bench"})
				for left := b.N; left > 0; left -= 2000 {
					ids := make([]string, min(left, 2000))
					for i := range ids {
						ids[i] = rand.Text()
					}
					must(b, r.publishAll(ids, func(string) []byte { return body }))
				}

				b.ResetTimer()
				var children []*child
				for i := range processes {
					role := role{Kind: kind, Name: r.name, Dir: b.TempDir(), URL: url, Timeout: 5 * time.Second}
					for n := i; n < r.config.Partitions; n += processes {
						role.Partitions = append(role.Partitions, n)
					}
					children = append(children, spawn(b, role))
				}
				eventually(b, "the output", func() error {
					if n, err := r.count(r.OutputSubject()); n < b.N {
						return errors.Join(err, fmt.Errorf("%d events", n))
					}
					return nil
				})
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")

				for _, c := range children {
					c.kill()
				}
				must(b, errors.Join(r.js.DeleteStream(b.Context(), r.inputStream()), r.js.DeleteStream(b.Context(), r.outputStream())))
			})
		}
	}
}
