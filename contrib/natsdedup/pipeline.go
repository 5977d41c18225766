package natsdedup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

// ErrUnsafe reports streams on which an event could be lost or come out twice.
// The error that wraps it says why.
var ErrUnsafe = errors.New("the streams are not safe to use")

func unsafef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnsafe, fmt.Sprintf(format, args...))
}

// MaxPartitions is the most partitions that a pipeline may have.
const MaxPartitions = 256

// Config describes a pipeline. A zero field takes its default in a new
// pipeline, and accepts whatever an existing one has.
type Config struct {
	// Name starts the names of the streams and of their subjects: up to 64
	// letters, digits, '-' and '_'. The default is "dedup".
	Name string

	// Partitions bounds how many workers can share the load, and cannot be
	// changed later. The default is 16.
	Partitions int

	// Window is how long an ID is remembered, from when its first event came
	// out. The default is 24 hours.
	Window time.Duration

	// Retention is how long events stay in the output. Stores are rebuilt from
	// there, so it is at least Window. The default is a day more than Window.
	Retention time.Duration

	// Replicas is how many servers hold each stream. The default is 3 in a
	// cluster, and 1 otherwise.
	Replicas int
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// or fills the zero fields of c from d.
func (c Config) or(d Config) Config {
	return Config{
		Name:       cmp.Or(c.Name, d.Name),
		Partitions: cmp.Or(c.Partitions, d.Partitions),
		Window:     cmp.Or(c.Window, d.Window),
		Retention:  cmp.Or(c.Retention, d.Retention),
		Replicas:   cmp.Or(c.Replicas, d.Replicas),
	}
}

func (c Config) withDefaults(nc *nats.Conn) Config {
	const day = 24 * time.Hour
	d := Config{Partitions: 16, Window: day, Retention: cmp.Or(c.Window, day) + day, Replicas: 1}
	if nc.ConnectedClusterName() != "" {
		d.Replicas = 3
	}
	return c.or(d)
}

func (c Config) validate() error {
	switch {
	case c.Partitions < 1 || c.Partitions > MaxPartitions:
		return fmt.Errorf("%d partitions: there must be from 1 to %d", c.Partitions, MaxPartitions)
	case c.Window < time.Second:
		return fmt.Errorf("the window is %v; it must be a second or more", c.Window)
	case c.Retention < c.Window:
		return unsafef("the retention (%v) is shorter than the window (%v)", c.Retention, c.Window)
	}
	return nil
}

// String describes the pipeline in a line.
func (c Config) String() string {
	return fmt.Sprintf("%s (partitions %d, window %v, retention %v, replicas %d)",
		c.Name, c.Partitions, c.Window, c.Retention, c.Replicas)
}

// Pipeline is a pair of streams whose settings have been checked. It is safe
// for concurrent use, and needs no closing.
type Pipeline struct {
	js jetstream.JetStream
	names
	config        Config
	input, output jetstream.Stream
	maxEventBytes int
	largePulls    *semaphore.Weighted
	serverClock   [2]reading // as each stream gave it to Open
}

// Open returns the pipeline of that name, or "dedup" if name is empty. The
// error wraps [jetstream.ErrStreamNotFound] if there is none, and [ErrUnsafe]
// if its streams have the wrong settings.
func Open(ctx context.Context, js jetstream.JetStream, name string) (*Pipeline, error) {
	n, err := newNames(name)
	if err != nil {
		return nil, err
	}
	p := &Pipeline{js: js, names: n, largePulls: semaphore.NewWeighted(pullBudgetBytes)}
	p.input, err = js.Stream(ctx, n.inputStream())
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", n.inputStream(), err)
	}
	p.output, err = js.Stream(ctx, n.outputStream())
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", n.outputStream(), err)
	}
	in, out := p.input.CachedInfo(), p.output.CachedInfo()
	p.config, err = n.check(in, out, js.Conn().MaxPayload())
	if err != nil {
		return nil, err
	}
	p.maxEventBytes = int(in.Config.MaxMsgSize)
	p.serverClock = [2]reading(serverReadings(in, out))
	return p, nil
}

// Create opens a pipeline, first making its streams if they do not exist. It
// never changes a stream that does: one that differs from c is an error. Any
// number of processes may call it at once.
func Create(ctx context.Context, js jetstream.JetStream, c Config) (*Pipeline, error) {
	p, err := Open(ctx, js, c.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if err := createStreams(ctx, js, c); err != nil {
			return nil, err
		}
		p, err = Open(ctx, js, c.Name)
	}
	if err != nil {
		return nil, err
	}
	if want := c.or(p.config); want != p.config {
		return nil, fmt.Errorf("the pipeline exists as %v, not as %v", p.config, want)
	}
	if err := p.seedPositions(ctx); err != nil {
		return nil, fmt.Errorf("writing the first positions: %w", err)
	}
	return p, nil
}

// createStreams makes the input, then the output, which is bound to it.
func createStreams(ctx context.Context, js jetstream.JetStream, c Config) error {
	n, err := newNames(c.Name)
	if err != nil {
		return err
	}
	c = c.withDefaults(js.Conn())
	if err := c.validate(); err != nil {
		return err
	}
	_, outputErr := js.Stream(ctx, n.outputStream())
	if outputErr != nil && !errors.Is(outputErr, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("stream %s: %w", n.outputStream(), outputErr)
	}
	input, err := js.Stream(ctx, n.inputStream())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if outputErr == nil {
			return unsafef("%s is gone; delete %s too to start afresh", n.inputStream(), n.outputStream())
		}
		input, err = js.CreateStream(ctx, n.inputConfig(c, js.Conn().MaxPayload()))
	}
	if err != nil {
		return fmt.Errorf("stream %s: %w", n.inputStream(), err)
	}
	if outputErr == nil {
		return nil // another process has just made both
	}
	in := input.CachedInfo()
	if in.State.FirstSeq > 1 {
		return unsafef("%s is gone, and its IDs with it; delete %s too to start afresh", n.outputStream(), n.inputStream())
	}
	if _, err := js.CreateStream(ctx, n.outputConfig(c, in.Created)); err != nil {
		return fmt.Errorf("stream %s: %w", n.outputStream(), err)
	}
	return nil
}

// Config returns the pipeline's settings.
func (p *Pipeline) Config() Config { return p.config }

// OutputStream names the stream to consume. It holds positions as well as
// events, so filter by [Pipeline.OutputSubject] or [Pipeline.AsideSubject].
func (p *Pipeline) OutputStream() string { return p.outputStream() }

// OutputSubject matches each ID's first event.
func (p *Pipeline) OutputSubject() string { return p.subject(kindOut, "*") }

// AsideSubject matches the events that were set aside. Each says why in its
// [ReasonHeader].
func (p *Pipeline) AsideSubject() string { return p.subject(kindAside, "*") }

// recheck makes sure that the streams are still as Open found them, and
// returns their present state.
func (p *Pipeline) recheck(ctx context.Context) (in, out *jetstream.StreamInfo, err error) {
	now, err := Open(ctx, p.js, p.name)
	if err != nil {
		return nil, nil, err
	}
	config := now.config
	config.Replicas = p.config.Replicas // a stream may be scaled under its workers
	if config != p.config {
		return nil, nil, unsafef("the pipeline changed from %v to %v", p.config, now.config)
	}
	return now.input.CachedInfo(), now.output.CachedInfo(), nil
}

// timeout bounds one exchange with the server.
func (p *Pipeline) timeout() time.Duration { return p.js.Options().DefaultTimeout }

// apiSubject addresses a JetStream request that the client has no method for.
func (p *Pipeline) apiSubject(request string) string {
	switch o := p.js.Options(); {
	case o.Domain != "":
		return "$JS." + o.Domain + ".API." + request
	case o.APIPrefix != "":
		return strings.TrimSuffix(o.APIPrefix, ".") + "." + request
	}
	return jetstream.DefaultAPIPrefix + request
}
