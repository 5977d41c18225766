package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/winnow/winnow/contrib/otelstorage"
)

// BenchmarkQueue fills the Collector's persistent queue while its exporter is blocked, and then drains it.
func BenchmarkQueue(b *testing.B) {
	for _, load := range []struct {
		fsync          bool
		size           string
		records, items int
	}{
		{true, "1KiB", 4, 2000}, {true, "1MiB", 4096, 128},
		{false, "1KiB", 4, 20000}, {false, "1MiB", 4096, 128},
	} {
		for _, producers := range []int{1, 16} {
			for _, factory := range []extension.Factory{otelstorage.NewFactory(), filestorage.NewFactory()} {
				b.Run(fmt.Sprintf("fsync=%v/item=%s/producers=%d/%s", load.fsync, load.size, producers, factory.Type()), func(b *testing.B) {
					var fill, drain time.Duration
					for b.Loop() {
						q := startQueue(b, factory, load.fsync)
						fill += q.fill(b, producers, load.items, load.records)
						drain += q.drain(b, load.items*load.records)
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(float64(b.N*load.items)/fill.Seconds(), "filled/s")
					b.ReportMetric(float64(b.N*load.items)/drain.Seconds(), "drained/s")
				})
			}
		}
	}
}

type host map[component.ID]component.Component

func (h host) GetExtensions() map[component.ID]component.Component { return h }

// A queue is a queued exporter that counts records and drops them.
type queue struct {
	exporter.Logs
	unblocked, drained chan struct{}
	recordsLeft        atomic.Int64
}

func startQueue(b *testing.B, factory extension.Factory, fsync bool) *queue {
	ctx, id, config := b.Context(), component.NewID(factory.Type()), factory.CreateDefaultConfig()
	must(b, confmap.NewFromStringMap(map[string]any{"directory": b.TempDir(), "fsync": fsync}).Unmarshal(config))
	storage, err := factory.Create(ctx, extension.Settings{ID: id, TelemetrySettings: componenttest.NewNopTelemetrySettings()}, config)
	must(b, err)
	must(b, storage.Start(ctx, host{}))

	queueConfig := exporterhelper.NewDefaultQueueConfig()
	queueConfig.StorageID, queueConfig.QueueSize = &id, 1<<30
	q := &queue{unblocked: make(chan struct{}), drained: make(chan struct{})}
	settings := exporter.Settings{ID: component.MustNewID("counter"), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	q.Logs, err = exporterhelper.NewLogs(ctx, settings, &struct{}{}, q.export, exporterhelper.WithQueue(configoptional.Some(queueConfig)))
	must(b, err)
	must(b, q.Start(ctx, host{id: storage}))
	return q
}

func (q *queue) export(_ context.Context, logs plog.Logs) error {
	<-q.unblocked
	if q.recordsLeft.Add(-int64(logs.LogRecordCount())) == 0 {
		close(q.drained)
	}
	return nil
}

func (q *queue) fill(b *testing.B, producers, items, records int) time.Duration {
	// Small items all differ, or a block of them would compress to nothing.
	distinct := make([]plog.Logs, min(items, 1<<16/records))
	for i := range distinct {
		distinct[i] = newItem(i, records)
		distinct[i].MarkReadOnly()
	}
	var group sync.WaitGroup
	start := time.Now()
	for p := range producers {
		group.Go(func() {
			for i := p; i < items; i += producers {
				if err := q.ConsumeLogs(b.Context(), distinct[i%len(distinct)]); err != nil {
					b.Error(err)
				}
			}
		})
	}
	group.Wait()
	if b.Failed() {
		b.FailNow()
	}
	return time.Since(start)
}

// drain includes the shutdown, which waits for the last deletes and closes the store.
func (q *queue) drain(b *testing.B, records int) time.Duration {
	q.recordsLeft.Store(int64(records))
	start := time.Now()
	close(q.unblocked)
	<-q.drained
	must(b, q.Shutdown(b.Context()))
	return time.Since(start)
}
