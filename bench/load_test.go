package bench

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"testing"

	"github.com/winnow/winnow"
)

func TestALoadThatOverwritesWritesEachKeyTwice(t *testing.T) {
	config := small(t, "hit")
	config.Overwrite = true
	puts := map[string]int{}
	counting := hookedDriver(func(h *hooked, right *sortedStore) {
		h.put = func(key, value []byte) error {
			puts[string(key)]++
			return right.Put(key, value)
		}
	})
	if _, err := Run(t.Context(), counting, config); err != nil || len(puts) != config.Workload.Keys {
		t.Fatalf("%d keys, %v", len(puts), err)
	}
	for key, times := range puts {
		if times != 2 {
			t.Fatalf("%q was written %d times", key, times)
		}
	}
	if err := runLying(t, config, lie{tell: ignoresUpdates}); !errors.Is(err, ErrWrongAnswer) {
		t.Errorf("an engine that ignores updates: got %v", err)
	}
}

func TestTheDiskOfTheLargestValuesIsSetAgainstTheirLiveBytes(t *testing.T) {
	config := small(t, "hit", "scan")
	config.Overwrite, config.Workload = true, Workload{Keys: 4, KeyShape: RandomKeys, ValueShape: NoiseValues, ValueBytes: MaxLargeValueBytes}
	result, err := Run(t.Context(), Winnow(winnow.Options{}), config)
	if err != nil {
		t.Fatal(err)
	}
	disk, settled, peak := result.Figure("disk").Value, result.Figure("disk-over-live").Value, result.Figure("peak-disk-over-live").Value
	if settled != disk/(4*(16+MaxLargeValueBytes)) || peak < settled {
		t.Errorf("%v bytes are %v of the live ones, and the peak is %v", disk, settled, peak)
	}
}

func TestWinnowLoadsInBulkThroughIngest(t *testing.T) {
	config := small(t, "miss", "hit")
	config.Ingest, config.LoadBatch = true, 100
	result, err := Run(t.Context(), Winnow(winnow.Options{}), config)
	if err != nil {
		t.Fatal(err)
	}
	if note := result.Figure("ingest").Note; note != "" {
		t.Errorf("the load has the note %q", note)
	}
}

// ingesting is an engine that hands each entry of a bulk load to take, until that returns false.
type ingesting struct {
	Engine
	take func(e Engine, key, value []byte, sorted bool) bool
}

func (e ingesting) Ingest(_ context.Context, entries iter.Seq2[[]byte, []byte], sorted bool) error {
	entries(func(key, value []byte) bool { return e.take(e.Engine, key, value, sorted) })
	return nil
}

func runIngesting(t *testing.T, shape KeyShape, take func(e Engine, key, value []byte, sorted bool) bool) error {
	config, right := small(t, "miss", "hit", "ycsb-d"), rightDriver()
	config.Ingest, config.Workload.KeyShape = true, shape
	_, err := Run(t.Context(), Driver{Open: func(setup Setup) (Engine, error) {
		engine, err := right.Open(setup)
		return ingesting{engine, take}, err
	}}, config)
	return err
}

func TestAnIngesterIsToldWhetherKeysAscend(t *testing.T) {
	for shape, want := range map[KeyShape]bool{RandomKeys: false, SortedKeys: true, CounterKeys: true} {
		var last []byte
		ascend, told := true, !want
		err := runIngesting(t, shape, func(e Engine, key, value []byte, sorted bool) bool {
			ascend, told, last = ascend && bytes.Compare(last, key) < 0, sorted, bytes.Clone(key)
			return e.Put(key, value) == nil
		})
		if err != nil || ascend != want || told != want {
			t.Errorf("%s: keys ascend: %v; the engine was told %v; %v", shape, ascend, told, err)
		}
	}
}

func TestAnIngestThatLosesEntriesFailsTheRun(t *testing.T) {
	for _, goesOn := range []bool{true, false} {
		loses := nth(1000, always)
		err := runIngesting(t, RandomKeys, func(e Engine, key, value []byte, _ bool) bool {
			if loses() {
				return goesOn
			}
			return e.Put(key, value) == nil
		})
		if !errors.Is(err, ErrWrongAnswer) {
			t.Errorf("going on after the loss: %v; got %v", goesOn, err)
		}
	}
}
