package natsdedup

// Servers and workers run as children of the test, so that they can be killed
// outright: a server that is shut down hands its leadership over first.

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const childVariable = "NATSDEDUP_TEST_CHILD"

// role says what a child does.
type role struct {
	Kind string // "server", "worker" or "forwarder"
	Dir  string

	Name            string
	Port, RoutePort int
	Routes          string

	URL        string
	Partitions []int
	TrimEvery  time.Duration
	Timeout    time.Duration
}

func TestMain(m *testing.M) {
	spec := os.Getenv(childVariable)
	if spec == "" {
		os.Exit(m.Run())
	}
	var r role
	if err := json.Unmarshal([]byte(spec), &r); err != nil {
		log.Fatal(err)
	}
	go func() {
		if err := r.play(); err != nil {
			log.Fatal(err)
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin) // ends with the parent, however that ends
}

func (r role) play() error {
	if r.Kind == "server" {
		opts := &server.Options{ServerName: r.Name, Host: "127.0.0.1", Port: r.Port, JetStream: true, StoreDir: r.Dir, NoSigs: true}
		if r.Routes != "" {
			opts.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: r.RoutePort}
			opts.Routes = server.RoutesFromStr(r.Routes)
		}
		s, err := server.NewServer(opts)
		if err == nil {
			s.Start()
		}
		return err
	}
	nc, err := nats.Connect(r.URL, nats.MaxReconnects(-1), nats.RetryOnFailedConnect(true), nats.ReconnectWait(50*time.Millisecond))
	if err != nil {
		return err
	}
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(r.Timeout))
	if err != nil {
		return err
	}
	p, err := Open(context.Background(), js, r.Name)
	for ; err != nil; p, err = Open(context.Background(), js, r.Name) {
		time.Sleep(50 * time.Millisecond) // it may have started during an election
	}
	if r.Kind == "forwarder" {
		return forward(p, r.Partitions)
	}
	opts := &WorkerOptions{Partitions: r.Partitions, TrimEvery: r.TrimEvery, Logger: slog.Default()}
	return p.Run(context.Background(), r.Dir, opts)
}

type child struct {
	role
	t     testing.TB
	cmd   *exec.Cmd
	ended chan *os.ProcessState
	cpu   time.Duration // of its last life
}

func spawn(t testing.TB, r role) *child {
	c := &child{role: r, t: t}
	c.start()
	t.Cleanup(c.kill)
	return c
}

func (c *child) start() {
	spec, err := json.Marshal(c.role)
	must(c.t, err)
	self, err := os.Executable()
	must(c.t, err)
	c.cmd = exec.Command(self)
	c.cmd.Env = append(os.Environ(), childVariable+"="+string(spec))
	c.cmd.Stderr = c.t.Output()
	_, err = c.cmd.StdinPipe()
	must(c.t, err)
	must(c.t, c.cmd.Start())
	c.ended = make(chan *os.ProcessState, 1)
	go func() {
		_ = c.cmd.Wait() // the state says the same
		c.ended <- c.cmd.ProcessState
	}()
}

func (c *child) wantAlive() {
	select {
	case state := <-c.ended:
		c.cmd = nil
		c.t.Fatalf("a %s ended by itself: %v", c.Kind, state)
	default:
	}
}

func (c *child) kill() {
	if c.cmd == nil {
		return
	}
	c.wantAlive()
	must(c.t, c.cmd.Process.Kill())
	state := <-c.ended
	c.cmd, c.cpu = nil, state.UserTime()+state.SystemTime()
}

func (c *child) restart() {
	c.kill()
	c.start()
}

// freePorts picks from below the range that the system gives to outgoing
// connections, so that none is taken while its server is down.
func freePorts(t testing.TB, n int) (ports []int) {
	for len(ports) < n {
		port := 10_000 + rand.N(20_000)
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			defer func() { must(t, l.Close()) }()
			ports = append(ports, port)
		}
	}
	return ports
}

// startServers starts one server or a cluster, and returns each by its name.
func startServers(t testing.TB, n int) (servers map[string]*child, url string) {
	ports := freePorts(t, 2*n)
	urls := func(ports []int) string {
		var all []string
		for _, port := range ports {
			all = append(all, fmt.Sprint("nats://127.0.0.1:", port))
		}
		return strings.Join(all, ",")
	}
	servers = map[string]*child{}
	for i := range n {
		r := role{Kind: "server", Name: fmt.Sprint("s", i), Dir: t.TempDir(), Port: ports[i], RoutePort: ports[n+i]}
		if n > 1 {
			r.Routes = urls(ports[n:])
		}
		servers[r.Name] = spawn(t, r)
	}
	return servers, urls(ports[:n])
}

// createOn makes a pipeline as soon as the servers will.
func createOn(t testing.TB, url string, c Config) *rig {
	js, r := connect(t, url, 2*time.Second, nats.RetryOnFailedConnect(true)), &rig{t: t}
	eventually(t, "the servers", func() (err error) {
		if !js.Conn().IsConnected() {
			return nats.ErrDisconnected
		}
		r.Pipeline, err = Create(t.Context(), js, c)
		return err
	})
	return r
}
