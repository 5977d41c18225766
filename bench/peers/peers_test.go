package main

import (
	"io"
	"os"
	"path/filepath"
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
			if driver.Name == "rocksdb" {
				return
			}
			dedup := bench.DedupConfig{Windows: 3, WindowIDs: 2000, BatchIDs: 400, DuplicateShare: 0.3, Dir: t.TempDir()}
			if _, err := bench.RunDedup(t.Context(), driver, dedup); err != nil {
				t.Error(err)
			}
		})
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
	if _, err := run(append([]string{"render", "--doc", doc}, files...)...); err != nil {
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
}

func TestBadFlagsFailBeforeAnyWork(t *testing.T) {
	for want, args := range map[string][]string{
		`engine "lmdb"`:        {"race", "--engines", "winnow,lmdb"},
		`workload "heavy"`:     {"race", "--workloads", "random,heavy"},
		`phase "nap"`:          {"race", "--phases", "nap"},
		"number of keys is -1": {"race", "--keys", "-1"},
		"a batch of 10000":     {"dedup", "--keys", "100"},
		"go.mod: invalid":      {"render", "go.mod"},
	} {
		if _, err := run(args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	type figures = map[string]float64 // by "engine figure"
	tests := []struct {
		figure, want string
		have         figures
	}{
		{"miss", "met", figures{"winnow miss": 50, "pebble miss": 900, "badger miss": 500, "rocksdb miss": 250, "bbolt miss": 1}},
		{"miss", "SHORT", figures{"winnow miss": 50, "pebble miss": 900, "badger-raw miss": 499, "rocksdb miss": 250}},
		{"miss", "SHORT", figures{"winnow miss": 50, "pebble miss": 900, "rocksdb miss": 249}},
		{"miss", "SHORT", figures{"winnow miss": 50, "pebble miss": 400}},
		{"miss", "", figures{"winnow miss": 50, "pebble miss": 900}},
		{"miss-batch", "met", figures{"winnow miss-batch": 25, "winnow miss": 50}},
		{"miss-batch", "met", figures{"winnow miss-batch": 39, "winnow miss": 50, "winnow bare-probe": 31}},
		{"miss-batch", "SHORT", figures{"winnow miss-batch": 39, "winnow miss": 50, "winnow bare-probe": 29}},
		{"put-synced", "SHORT", figures{"winnow put-synced": 111, "winnow bare-sync": 100, "pebble put-synced": 200}},
		{"disk", "SHORT", figures{"winnow disk": 121, "pebble disk": 200, "rocksdb disk": 100}},
		{"reopen", "", figures{"winnow reopen": 9, "rocksdb reopen": 1}},
	}
	for _, test := range tests {
		var h heat
		for key, value := range test.have {
			engine, name, _ := strings.Cut(key, " ")
			h.results = append(h.results, &bench.Result{Engine: engine, Figures: []*bench.Figure{bench.NewFigure(name, bench.NanosPerOp, value)}})
		}
		var got string
		if j := h.judge(test.figure); j.known {
			got = plainText.verdict(j.met)
		}
		if got != test.want {
			t.Errorf("%s with %v: got %q, want %q", test.figure, test.have, got, test.want)
		}
	}
}
