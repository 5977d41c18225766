package natsdedup_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/winnow/winnow/contrib/natsdedup"
)

// A producer, a worker and a consumer. They would usually be three programs.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	nc, err := nats.Connect(os.Getenv("NATS_URL"), nats.MaxReconnects(-1))
	check(err)
	js, err := jetstream.New(nc)
	check(err)
	pipeline, err := natsdedup.Create(ctx, js, natsdedup.Config{Name: "orders", Window: 72 * time.Hour})
	check(err)

	check(pipeline.Publish(ctx, "order-17", []byte("first")))
	check(pipeline.Publish(ctx, "order-17", []byte("again")))

	go func() { check(pipeline.Run(ctx, "ids", nil)) }()

	consumer, err := js.CreateOrUpdateConsumer(ctx, pipeline.OutputStream(), jetstream.ConsumerConfig{
		Durable:       "billing",
		FilterSubject: pipeline.OutputSubject(),
	})
	check(err)
	event, err := consumer.Next()
	check(err)
	fmt.Println(natsdedup.ID(event.Headers()), string(event.Data())) // order-17 first
	check(event.Ack())
}
