package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls, since another process or the disk gives no signal.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func diskBytes(t testing.TB, dir string) (total int64) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) { // the store has just deleted it
			return nil
		}
		if err == nil {
			total += info.Size()
		}
		return err
	}))
	return total
}

const recordBytes = 256

// newItem returns a request of access-log records, each of recordBytes as OTLP. Its number is in the first's timestamp.
func newItem(number, records int) plog.Logs {
	random, logs := rand.New(rand.NewPCG(uint64(number), 0)), plog.NewLogs()
	list := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for i := range records {
		record := list.AppendEmpty()
		record.SetTimestamp(pcommon.Timestamp(1 + number + i))
		line := fmt.Sprintf("method=GET path=/api/v2/orders/%016x status=200 bytes=%05d duration_us=%06d trace_id=%016x%016x span_id=%016x "+
			"agent=Mozilla/5.0 (X11; Linux x86_64) session=%016x", random.Uint64(), random.IntN(1e5), random.IntN(1e6),
			random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64())
		record.Body().SetStr(fmt.Sprintf("%-*s", recordBytes-18, line))
	}
	return logs
}

// arrivals are the items that have reached the far end, by number.
type arrivals struct{ items sync.Map }

func (a *arrivals) add(logs plog.Logs) {
	if logs.LogRecordCount() > 0 { // in the place of an item that it could not store, the queue sends an empty one
		first := logs.ResourceLogs().At(0).ScopeLogs().At(0).LogRecords().At(0)
		data, _ := new(plog.ProtoMarshaler).MarshalLogs(logs) // it cannot fail
		a.items.Store(int(first.Timestamp())-1, data)
	}
}

// awaitAll waits for the items, and checks their bytes.
func (a *arrivals) awaitAll(t *testing.T, numbers []int, records int) {
	t.Helper()
	for _, number := range numbers {
		var got any
		await(t, fmt.Sprint("item ", number), func() (arrived bool) {
			got, arrived = a.items.Load(number)
			return arrived
		})
		want, err := new(plog.ProtoMarshaler).MarshalLogs(newItem(number, records))
		must(t, err)
		if !bytes.Equal(got.([]byte), want) {
			t.Fatalf("item %d has changed", number)
		}
	}
}
