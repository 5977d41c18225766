package main

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow/bench"
)

// TestMain lets the test binary be its own child, as the command is.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "child" {
		main()
		return
	}
	m.Run()
}

func TestEveryEngineAnswersRightly(t *testing.T) {
	for _, driver := range drivers {
		t.Run(driver.Name, func(t *testing.T) {
			t.Parallel()
			_, err := bench.Run(t.Context(), driver, bench.Config{
				Workload: bench.Workload{Keys: 2000, KeyShape: bench.URLKeys, ValueShape: bench.JSONValues, ValueBytes: 150},
				Phases:   bench.Phases(true), Dir: t.TempDir(), Rounds: 1, RoundTime: 2 * time.Millisecond,
			})
			if err != nil {
				t.Error(err)
			}
			_, err = bench.Run(t.Context(), driver, bench.Config{
				Workload: bench.Workload{Keys: 2000, KeyShape: bench.RowKeys, RowCells: 7},
				Phases:   append(phasesUnder("row-"), "miss", "seek", "tx-hit"), Dir: t.TempDir(), Rounds: 1, RoundTime: 2 * time.Millisecond,
			})
			if err != nil {
				t.Error(err)
			}
			for _, config := range []bench.Config{
				{Overwrite: true, Workload: bench.Workload{Keys: 5, KeyShape: bench.RandomKeys, ValueShape: bench.NoiseValues, ValueBytes: bench.MaxLargeValueBytes}},
				{Ingest: true, Workload: bench.Workload{Keys: 12_000, KeyShape: bench.RandomKeys, ValueShape: bench.HalfValues, ValueBytes: 100}},
				{Ingest: true, Workload: bench.Workload{Keys: 2000, KeyShape: bench.SortedKeys}},
				{Ingest: true, Workload: bench.Workload{Keys: 2000, KeyShape: bench.URLKeys}},
			} {
				config.Phases, config.Dir, config.Rounds, config.RoundTime = []string{"miss", "hit", "scan"}, t.TempDir(), 1, 2*time.Millisecond
				if _, err := bench.Run(t.Context(), driver, config); err != nil {
					t.Errorf("%v: %v", config.Workload, err)
				}
			}
			dedup := bench.DedupConfig{Windows: 3, WindowIDs: 2000, BatchIDs: 400, DuplicateShare: 0.3, Dir: t.TempDir()}
			if _, err := bench.RunDedup(t.Context(), driver, dedup); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestPeersKeepLargeValuesApart(t *testing.T) {
	for engine, pattern := range map[string]string{"pebble": "*.blob", "rocksdb": "*.blob", "badger-raw": "*.vlog"} {
		driver, err := driverNamed(engine)
		if err != nil {
			continue // RocksDB is not in every build
		}
		value, dir := make([]byte, 8<<10), t.TempDir()
		_, _ = rand.NewChaCha8([32]byte{}).Read(value)
		store, err := driver.Open(bench.Setup{Dir: dir, CacheBytes: 64 << 20, ValueBytes: len(value)})
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(store.Put([]byte("key"), value), store.Settle(t.Context()), store.Close()); err != nil {
			t.Fatal(err)
		}
		files, _ := filepath.Glob(filepath.Join(dir, pattern))
		if !slices.ContainsFunc(files, func(path string) bool {
			data, _ := os.ReadFile(path)
			return bytes.Contains(data, value)
		}) {
			t.Errorf("%s: the value is in none of %v", engine, files)
		}
	}
}

func run(args ...string) (string, error) {
	var out strings.Builder
	cmd := newCommand()
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.Execute()
	return out.String(), err
}

func TestSavedResultsRenderBetweenTheMarkers(t *testing.T) {
	dir := t.TempDir()
	_, err := run("race", "--engines", "winnow,goleveldb", "--workloads", "random,uuid", "--keys", "500",
		"--phases", "miss", "--round-time", "1ms", "--out", dir, "--dir", dir)
	if err != nil {
		t.Fatal(err)
	}
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	if err != nil || len(files) != 4 {
		t.Fatalf("saved %v, %v; want four results and no store", files, err)
	}
	doc := filepath.Join(dir, "doc.md")
	if err := os.WriteFile(doc, []byte("above\n"+beginMarker+"\nstale\n"+endMarker+"\nbelow\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := run("render", "--doc", doc, dir); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(doc)
	text := string(data)
	if !strings.HasPrefix(text, "above\n") || !strings.HasSuffix(text, "\nbelow\n") || strings.Contains(text, "stale") ||
		strings.Count(text, "| Miss after reopening |") < 2 {
		t.Errorf("the doc is now:\n%s", text)
	}
	if svg, _ := os.ReadFile(filepath.Join(dir, chartFile)); !strings.Contains(string(svg), "goleveldb") {
		t.Errorf("the chart is %q", svg)
	}
	if figures, _ := os.ReadFile(filepath.Join(dir, figuresFile)); !strings.Contains(string(figures), "goleveldb") {
		t.Errorf("the figures are %q", figures)
	}
}

func TestBadFlagsFailBeforeAnyWork(t *testing.T) {
	for want, args := range map[string][]string{
		`engine "lmdb"`:          {"race", "--engines", "winnow,lmdb"},
		`workload "heavy"`:       {"race", "--workloads", "random,heavy"},
		`phase "nap"`:            {"race", "--phases", "nap"},
		"number of keys is -1":   {"race", "--keys", "-1"},
		"--shrink is 0":          {"values", "--shrink", "0"},
		"a batch of 10000":       {"dedup", "--keys", "100"},
		"--windows is 0.5":       {"day", "--windows", "0.5"},
		"must be a regular file": {"race", "--input", "."},
		"go.mod: invalid":        {"render", "go.mod"},
	} {
		if _, err := run(args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}

func TestTheRaceTakesTheUsersKeys(t *testing.T) {
	input := filepath.Join(t.TempDir(), "keys.txt")
	if err := os.WriteFile(input, []byte("\ufeffpear\r\napple\r\n\r\npear\r\nfig"), 0o644); err != nil {
		t.Fatal(err)
	}
	out, err := run("race", "--input", input, "--engines", "winnow,bbolt", "--phases", "hit", "--round-time", "1ms", "--dir", t.TempDir())
	if err != nil || !strings.Contains(out, "3 given keys") || !strings.Contains(out, "vs bbolt") {
		t.Errorf("got %v, and:\n%s", err, out)
	}
}

func TestADayEndsWithAKillAndAReopening(t *testing.T) {
	dir := t.TempDir()
	out, err := run("day", "--keys", "5000", "--batch", "100", "--dir", dir)
	if err != nil || !strings.Contains(out, "Open after a kill") || !strings.Contains(out, "\n 1.1 ") || strings.Contains(out, "\n 1.2 ") {
		t.Errorf("got %v, and:\n%s", err, out)
	}
	left, err := os.ReadDir(dir)
	if err != nil || len(left) > 0 {
		t.Errorf("left %v behind, %v", left, err)
	}
}

func missResult(engine string, method bench.Method, rounds ...float64) *bench.Result {
	return &bench.Result{Engine: engine, Method: method, Figures: []*bench.Figure{bench.NewFigure("miss", bench.NanosPerOp, rounds...)}}
}

func TestALeadIsOverTheBestRivalAndNoSurerThanItsRounds(t *testing.T) {
	for want, ours := range map[string][]float64{"10x": {49, 50, 51}, "2.0–12x": {40, 50, 250}, "0.99x": {501}} {
		var method bench.Method
		h := raceHeats([]*bench.Result{
			missResult("winnow", method, ours...), missResult("pebble", method, 900), missResult("badger", method, 500), missResult("bbolt", method, 1),
		})[0]
		if got := h.lead("miss", goLSMs).String(); got != want {
			t.Errorf("rounds of %v: got %q, want %q", ours, got, want)
		}
	}
}

func raced(each ...*bench.Result) (all results) {
	for _, r := range each {
		all.add(outcome{Command: "race", Race: r})
	}
	return all
}

func TestTwoMethodsAreNeverCompared(t *testing.T) {
	for _, other := range []bench.Method{{LoadBatch: 1000}, {CacheBytes: 64 << 20}, {Overwrite: true}, {Ingest: true}, {Rounds: 3}, {RoundTime: time.Second}} {
		all := raced(missResult("winnow", bench.Method{}, 50), missResult("pebble", other, 900))
		report := all.report(plainText)
		if strings.Contains(report+all.page(plainText), "18x") || strings.Count(report, "Miss after reopening") != 2 {
			t.Errorf("with %+v:\n%s", other, report)
		}
		if checkOneMethod(all.everyHeat()) == nil {
			t.Errorf("with %+v, the docs would be written", other)
		}
	}
	elsewhere := missResult("pebble", bench.Method{}, 900)
	elsewhere.Machine.Cores = 16
	all := raced(missResult("winnow", bench.Method{}, 50), elsewhere)
	if checkOneMethod(all.everyHeat()) == nil {
		t.Error("results of two machines would be published together")
	}
}

func TestThePageShowsALossAsItShowsAWin(t *testing.T) {
	method := bench.Method{LoadBatch: 1000, Rounds: 3, RoundTime: time.Second}
	each := []*bench.Result{missResult("winnow", method, 50), missResult("pebble", method, 25), missResult("bbolt", method, 150)}
	for _, r := range []*bench.Result{missResult("winnow", method, 50), missResult("pebble", method, 200)} {
		r.Workload.Keys = 7
		each = append(each, r)
	}
	all := raced(each...)
	page := all.page(markdown)
	for _, want := range []string{
		"| Miss after reopening | 0.50–4.0x |  | 3.0x |", "| 0.50x / 3.0x (50.0 ns) | 4.0x / – (50.0 ns) |", "batches of 1,000; 3 rounds of up to 1s",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in:\n%s", want, page)
		}
	}
}
