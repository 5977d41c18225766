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
			_, err = bench.Run(t.Context(), driver, bench.Config{
				Workload: bench.Workload{Keys: 2000, KeyShape: bench.RowKeys, RowCells: 7},
				Phases:   append(phasesUnder("row-"), "miss", "seek", "tx-hit"), Dir: t.TempDir(), Rounds: 1, RoundTime: 2 * time.Millisecond,
			})
			if err != nil {
				t.Error(err)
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
}

func TestBadFlagsFailBeforeAnyWork(t *testing.T) {
	for want, args := range map[string][]string{
		`engine "lmdb"`:          {"race", "--engines", "winnow,lmdb"},
		`workload "heavy"`:       {"race", "--workloads", "random,heavy"},
		`phase "nap"`:            {"race", "--phases", "nap"},
		"number of keys is -1":   {"race", "--keys", "-1"},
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
	if err != nil || !strings.Contains(out, "input: 3 given keys") || !strings.Contains(out, "vs bbolt") {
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
	for want, ours := range map[string][]float64{"10.0x": {49, 50, 51}, "2.00x to 12.5x": {40, 50, 250}} {
		var method bench.Method
		h := raceHeats([]*bench.Result{
			missResult("winnow", method, ours...), missResult("pebble", method, 900), missResult("badger", method, 500), missResult("bbolt", method, 1),
		})[0]
		if got := h.lead("miss", goLSMs); got != want {
			t.Errorf("rounds of %v: got %q, want %q", ours, got, want)
		}
	}
}

func TestTwoMethodsNeverShareATable(t *testing.T) {
	for _, other := range []bench.Method{{LoadBatch: 1000}, {CacheBytes: 64 << 20}} {
		all := results{races: []*bench.Result{missResult("winnow", bench.Method{}, 50), missResult("pebble", other, 900)}}
		report := all.report(plainText)
		if strings.Contains(report, goLSMs.title) || strings.Count(report, "Miss after reopening") != 2 {
			t.Errorf("with %+v:\n%s", other, report)
		}
	}
}
