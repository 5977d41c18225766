package bench

import (
	"context"
	"errors"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/winnow/winnow"
)

// small bounds rounds by count, so that a test does the same work on any machine.
// It fails the test if a run leaves a file behind.
func small(t *testing.T, phases ...string) Config {
	dir := t.TempDir()
	t.Cleanup(func() {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("the run left %v behind", left)
		}
	})
	return Config{
		Workload: Workload{Name: "small", Keys: 2000, KeyShape: RandomKeys, ValueShape: HalfValues, ValueBytes: 100},
		Phases:   phases, Dir: dir, Rounds: 2, RoundOps: 100, RoundTime: time.Minute,
	}
}

// smallRows is small with keys that every phase can run on.
func smallRows(t *testing.T, phases ...string) Config {
	config := small(t, phases...)
	config.Workload.KeyShape, config.Workload.RowCells = RowKeys, 7
	return config
}

func TestEveryPhaseGivesItsFigure(t *testing.T) {
	config := smallRows(t, Phases(true)...)
	config.RoundTime = 5 * time.Millisecond
	result, err := Run(t.Context(), Winnow(winnow.Options{}), config)
	if err != nil {
		t.Fatal(err)
	}
	for _, other := range []Config{{LoadBatch: 100, Overwrite: true}, {Ingest: true}} {
		other.Workload, other.Dir, other.Phases = config.Workload, config.Dir, []string{"load"}
		loaded, err := Run(t.Context(), Winnow(winnow.Options{}), other)
		if err != nil {
			t.Fatal(err)
		}
		result.Figures = append(result.Figures, loaded.Figures...)
	}
	var table strings.Builder
	if err := WriteTable(&table, result); err != nil {
		t.Fatal(err)
	}
	linuxOnly := regexp.MustCompile("cold|evicted|cpu|memory|mapped")
	for _, title := range Titles() {
		// Nothing counts as written on a filesystem in memory.
		if strings.HasPrefix(title.Name, "written") || runtime.GOOS != "linux" && linuxOnly.MatchString(title.Name) {
			continue
		}
		if result.Figure(title.Name) == nil || !strings.Contains(table.String(), title.Text) {
			t.Errorf("no figure %q", title.Name)
		}
	}
	for _, f := range result.Figures {
		if !slices.ContainsFunc(Titles(), func(title Title) bool { return title.Name == f.Name }) {
			t.Errorf("figure %q has no title, so no report shows it", f.Name)
		}
	}
}

func TestWinnowIsGivenThePrefixRuleOfARow(t *testing.T) {
	reads := func(opts winnow.Options) float64 {
		result, err := Run(t.Context(), Winnow(opts), smallRows(t, "row-miss"))
		if err != nil {
			t.Fatal(err)
		}
		return result.Figure("row-miss-reads").Value
	}
	with, without := reads(winnow.Options{}), reads(winnow.Options{PrefixFilter: winnow.NoPrefixFilter()})
	if with > 0.05 || without < 0.5 {
		t.Errorf("an absent row reads %v blocks, and %v without a rule", with, without)
	}
}

func TestARightEnginePassesOnEveryShape(t *testing.T) {
	listed := Workload{Name: "listed", KeyList: [][]byte{{}, []byte("a"), []byte("a\x00"), []byte("a longer key")}}
	for _, w := range append(Workloads(), listed, Workload{Name: "sorted", KeyShape: SortedKeys}) {
		config := small(t, "miss", "hit", "seek", "scan", "scan-backward", "ycsb-a", "ycsb-d", "ycsb-e", "delete", "queue", "row-scan")
		config.Workload, config.Workload.Keys = w, 4
		if _, err := Run(t.Context(), rightDriver(), config); err != nil {
			t.Errorf("%s: %v", w.Name, err)
		}
	}
}

func TestNoLookupRepeatsAKey(t *testing.T) {
	asked := map[string]int{}
	config := small(t, "fresh-miss", "reopen", "miss", "hit")
	config.RoundOps = 5000 // more than the store holds
	var phase string
	config.Progress = func(name string) { phase = name }
	driver := hookedDriver(func(h *hooked, right *sortedStore) {
		h.has = func(key []byte) (bool, error) {
			found, err := right.Has(key)
			if !found {
				asked[string(key)]++
			}
			return found, err
		}
		h.get = func(key []byte) ([]byte, bool, error) {
			if phase == "hit" {
				asked[string(key)]++
			}
			return right.Get(key)
		}
	})
	if _, err := Run(t.Context(), driver, config); err != nil {
		t.Fatal(err)
	}
	if len(asked) < 20_000 {
		t.Errorf("only %d keys were looked up", len(asked))
	}
	for key, times := range asked {
		if times > 1 {
			t.Fatalf("%q was looked up %d times", key, times)
		}
	}
}

func TestAKeptViewIsRenewedOnlyBesideAWriter(t *testing.T) {
	for phase, wantRenewed := range map[string]bool{"miss": false, "miss-beside-writer": true} {
		var views int
		config, right := small(t, phase), rightDriver()
		config.Progress = func(name string) {
			if name == phase {
				views = 0
			}
		}
		_, err := Run(t.Context(), Driver{Ways: []string{"direct", "kept"}, Open: func(setup Setup) (Engine, error) {
			engine, err := right.Open(setup)
			return viewCounter{engine, &views}, err
		}}, config)
		// The phase opens one view, and the check after a writer another.
		if err != nil || (views > 2) != wantRenewed {
			t.Errorf("%s: %d views, %v", phase, views, err)
		}
	}
}

type viewCounter struct {
	Engine
	views *int
}

func (e viewCounter) NewReader(way int) (Reader, error) {
	if way > 0 {
		*e.views++
	}
	return e.Engine.NewReader(way)
}

func TestALoadCutShortSaysSoAndStoresEverything(t *testing.T) {
	config := small(t, "scan")
	config.LoadTime = time.Nanosecond
	result, err := Run(t.Context(), rightDriver(), config)
	if err != nil {
		t.Fatal(err)
	}
	if f := result.Figure("put"); f.Ops != 1 || !strings.Contains(f.Note, "the rest went in batches") {
		t.Errorf("%d Puts, with the note %q", f.Ops, f.Note)
	}
}

func TestALoadInBatchesIsNotCalledOneOfPuts(t *testing.T) {
	config := small(t, "load")
	config.LoadBatch = 300
	driver := hookedDriver(func(h *hooked, _ *sortedStore) { h.put = func(_, _ []byte) error { return errors.ErrUnsupported } })
	result, err := Run(t.Context(), driver, config)
	if err != nil {
		t.Fatal(err)
	}
	if result.Figure("put") != nil || result.Figure("load-batch").Ops != config.Workload.Keys || result.Method.LoadBatch != 300 {
		t.Errorf("got %+v", result)
	}
}

func TestAFullDiskEndsTheRunWithItsCause(t *testing.T) {
	driver := hookedDriver(func(h *hooked, _ *sortedStore) { h.put = func(_, _ []byte) error { return syscall.ENOSPC } })
	_, err := Run(t.Context(), driver, small(t))
	if !errors.Is(err, syscall.ENOSPC) || !strings.HasPrefix(err.Error(), "fake, load: ") {
		t.Errorf("got %v", err)
	}
}

func TestEveryPhaseStopsWhenCancelled(t *testing.T) {
	for _, phase := range Phases(true) {
		if !canEvict && regexp.MustCompile("cold|evicted").MatchString(phase) {
			continue
		}
		ctx, cancel := context.WithCancel(t.Context())
		config := smallRows(t, phase)
		config.Workload.Keys, config.RoundTime = 50, time.Millisecond
		config.Progress = func(name string) {
			if name == phase {
				cancel()
			}
		}
		if _, err := Run(ctx, rightDriver(), config); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", phase, err)
		}
		cancel()
	}
}

func TestBenchmarkFormatHasALineForEachRound(t *testing.T) {
	f := NewFigure("miss", NanosPerOp, 30, 10, 20.5)
	f.Ops = 300
	var got strings.Builder
	err := WriteBenchmarks(&got, &Result{
		Engine: "my store", Workload: Workload{Name: "w", Keys: 7}, Figures: []*Figure{f},
		Machine: Machine{OS: "linux", Arch: "arm64", CPU: "X", Cores: 2},
	})
	line := "BenchmarkStore/figure=miss/workload=w/keys=7/engine=my_store-2\t100\t"
	want := "goos: linux\ngoarch: arm64\ncpu: X\n" + line + "30 ns/op\n" + line + "10 ns/op\n" + line + "20.5 ns/op\n"
	if err != nil || got.String() != want {
		t.Errorf("got %q, %v; want %q", got.String(), err, want)
	}
	if f.String() != "20.5 ns ±49%" {
		t.Errorf("the figure prints as %q", f)
	}
}

func TestOptimalBitsWasteFewerReadsThanEqualOnes(t *testing.T) {
	sweep := Sweep{Config: small(t), StoreKeys: []int{60_000}, BitsPerKey: []float64{8}, MissShares: []float64{1}}
	sweep.RoundOps = 10_000
	var steps int
	sweep.Progress = func(string) { steps++ }
	result, err := sweep.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	none, equal, optimal := result.Points[0].Lookup.Filters, result.Points[1].Lookup.Filters, result.Points[2].Lookup.Filters
	if len(none.Levels) < 2 || none.BlockReads < 1.9 || optimal.BlockReads >= equal.BlockReads {
		t.Errorf("no filters: %+v\nequal: %+v\noptimal: %+v", none, equal, optimal)
	}
	if steps != sweep.Steps() {
		t.Errorf("%d steps, but the bar expects %d", steps, sweep.Steps())
	}
}

func TestASweepClaimsNoMoreThanItsRoundsShow(t *testing.T) {
	slow := NewFigure("lookup", NanosPerOp, 990, 1000, 1010)
	for want, rounds := range map[string][]float64{
		"50.0 times as fast": {19, 20, 21},
		"differ too much":    {19, 20, 100},
		"too few rounds":     {20},
	} {
		if got := describeGain(slow, NewFigure("lookup", NanosPerOp, rounds...)); !strings.Contains(got, want) {
			t.Errorf("rounds of %v: got %q, want %q", rounds, got, want)
		}
	}
}

// BenchmarkMissLoop is the harness's own share of each miss.
func BenchmarkMissLoop(b *testing.B) {
	driver := Driver{Open: func(Setup) (Engine, error) { return emptyEngine{}, nil }}
	s, err := newSession(driver, Config{Workload: Workloads()[0], Dir: b.TempDir()})
	if err := errors.Join(err, s.open()); err != nil {
		b.Fatal(err)
	}
	done, err := s.once(b.Context(), s.misses(), forever, b.N)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(done.nanosPerOp(), "ns/op")
}

type emptyEngine struct{ bare }

func (e emptyEngine) NewReader(int) (Reader, error) { return &e, nil }
func (*emptyEngine) Has([]byte) (bool, error)       { return false, nil }
