package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry"

	"github.com/winnow/winnow/contrib/otelstorage"
)

// With configVariable set, the test binary is a Collector.
const configVariable = "WINNOW_TEST_COLLECTOR_CONFIG"

func TestMain(m *testing.M) {
	path := os.Getenv(configVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	if err := runCollector(path); err != nil {
		log.Fatal(err)
	}
}

func runCollector(path string) error {
	otlp, otlpHTTP, winnow := otlpreceiver.NewFactory(), otlphttpexporter.NewFactory(), otelstorage.NewFactory()
	factories := otelcol.Factories{
		Receivers:  map[component.Type]receiver.Factory{otlp.Type(): otlp},
		Exporters:  map[component.Type]exporter.Factory{otlpHTTP.Type(): otlpHTTP},
		Extensions: map[component.Type]extension.Factory{winnow.Type(): winnow},
		// It has no telemetry of its own, and so no listener for that.
		Telemetry: telemetry.NewFactory(func() component.Config { return &struct{}{} }),
	}
	collector, err := otelcol.NewCollector(otelcol.CollectorSettings{
		Factories: func() (otelcol.Factories, error) { return factories, nil },
		ConfigProviderSettings: otelcol.ConfigProviderSettings{ResolverSettings: confmap.ResolverSettings{
			URIs: []string{"file:" + path}, ProviderFactories: []confmap.ProviderFactory{fileprovider.NewFactory()},
		}},
	})
	if err != nil {
		return err
	}
	go func() { // the input ends when the test's process does
		_, _ = io.Copy(io.Discard, os.Stdin)
		collector.Shutdown()
	}()
	return collector.Run(context.Background())
}

const collectorConfig = `
extensions:
  winnow_storage:
    directory: %q
    create_directory: true
    max_size: %d
receivers:
  otlp:
    protocols:
      http:
        endpoint: %s
exporters:
  otlp_http:
    endpoint: %s
    compression: none
    sending_queue:
      storage: winnow_storage
      queue_size: 1000000
    retry_on_failure:
      initial_interval: 100ms
      max_interval: 100ms
      max_elapsed_time: 0
service:
  extensions: [winnow_storage]
  pipelines:
    logs:
      receivers: [otlp]
      exporters: [otlp_http]
`

// A collector is a child process.
type collector struct {
	*exec.Cmd
	url string
}

func startCollector(t *testing.T, dir string, maxSize int64, farEnd string) collector {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address, path := listener.Addr().String(), filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, collectorConfig, dir, maxSize, address, farEnd), 0o600))
	must(t, listener.Close())

	c := collector{exec.Command(os.Args[0]), "http://" + address + "/v1/logs"}
	c.Env, c.Stderr = append(os.Environ(), configVariable+"="+path), os.Stderr
	_, err = c.StdinPipe()
	must(t, err)
	must(t, c.Start())
	t.Cleanup(c.kill)
	await(t, "the Collector to listen", func() bool { return c.send(plog.NewLogs()) == http.StatusOK })
	return c
}

func (c collector) kill() {
	_ = c.Process.Kill() // it may be dead already
	_ = c.Wait()
}

// send returns the status of the answer, or 0 if there is none.
func (c collector) send(logs plog.Logs) int {
	body, _ := new(plog.ProtoMarshaler).MarshalLogs(logs) // it cannot fail
	response, err := http.Post(c.url, "application/x-protobuf", bytes.NewReader(body))
	if err != nil {
		return 0
	}
	_, _ = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()
	return response.StatusCode
}

// A farEnd drops every connection until it is up.
type farEnd struct {
	arrivals
	url string
	up  atomic.Bool
}

func startFarEnd(t *testing.T) *farEnd {
	f := new(farEnd)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !f.up.Load() {
			panic(http.ErrAbortHandler)
		}
		logs, err := new(plog.ProtoUnmarshaler).UnmarshalLogs(body)
		if err != nil {
			t.Error(err)
			return
		}
		f.add(logs)
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

// drainedBytes is the most that an empty queue keeps.
const drainedBytes = 1 << 20

func awaitDisk(t *testing.T, dir string, full int64) {
	t.Helper()
	if full < 4*drainedBytes {
		t.Fatalf("the full queue took only %d bytes", full)
	}
	await(t, "the disk to come back", func() bool { return diskBytes(t, dir) <= drainedBytes })
	t.Logf("the disk went from %d to %d bytes", full, diskBytes(t, dir))
}

func TestKilledCollectorDeliversEveryAcceptedItem(t *testing.T) {
	for name, size := range map[string]struct{ items, records int }{"small items": {1500, 14}, "large items": {120, 1024}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, far := filepath.Join(t.TempDir(), "queue"), startFarEnd(t)
			c := startCollector(t, dir, 0, far.url)

			var next atomic.Int64
			var producers sync.WaitGroup
			accepted := make([][]int, 8)
			for p := range accepted {
				producers.Go(func() {
					for {
						number := int(next.Add(1))
						if c.send(newItem(number, size.records)) != http.StatusOK {
							return
						}
						accepted[p] = append(accepted[p], number)
					}
				})
			}
			await(t, "the queue to fill", func() bool { return int(next.Load()) > size.items })
			c.kill() // in the middle of writes
			producers.Wait()
			full := diskBytes(t, dir)

			startCollector(t, dir, 0, far.url)
			far.up.Store(true)
			far.awaitAll(t, slices.Concat(accepted...), size.records)
			awaitDisk(t, dir, full)
		})
	}
}

func TestFullCollectorDrainsAndAcceptsAgain(t *testing.T) {
	const maxSize = 8 << 20
	for name, test := range map[string]struct {
		records      int
		maxSizeAfter int64
	}{"small items": {14, maxSize}, "large items": {512, maxSize}, "a lower cap after the restart": {128, maxSize / 2}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, far := filepath.Join(t.TempDir(), "queue"), startFarEnd(t)
			c := startCollector(t, dir, maxSize, far.url)

			var accepted []int
			for number, refused := 0, 0; refused < 5; number++ {
				switch status := c.send(newItem(number, test.records)); status {
				case http.StatusOK:
					accepted = append(accepted, number)
				case http.StatusServiceUnavailable: // the sender is to try again
					refused++
				default:
					t.Fatalf("status %d", status)
				}
				if number*test.records*recordBytes > 10*maxSize {
					t.Fatal("the queue never fills")
				}
			}
			c.kill()
			full := diskBytes(t, dir)
			if held := len(accepted) * test.records * recordBytes; full > maxSize || held < maxSize*2/3 {
				t.Errorf("%d bytes of items take %d, under a cap of %d", held, full, maxSize)
			}

			c = startCollector(t, dir, test.maxSizeAfter, far.url)
			far.up.Store(true)
			far.awaitAll(t, accepted, test.records)
			const last = 1 << 30
			if status := c.send(newItem(last, test.records)); status != http.StatusOK {
				t.Fatalf("after the drain, status %d", status)
			}
			far.awaitAll(t, []int{last}, test.records)
			awaitDisk(t, dir, full)
		})
	}
}
