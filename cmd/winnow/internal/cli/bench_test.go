package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winnow/winnow/bench"
)

// runBench runs a very short bench, and fails the test if it leaves a file behind.
func runBench(ctx context.Context, t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	var out strings.Builder
	cmd := newBenchCommand()
	cmd.SetArgs(append([]string{"--dir", dir, "--rounds", "1", "--round-time", "1ms"}, args...))
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(ctx)
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("bench %v left %v behind", args, left)
	}
	return out.String(), err
}

func TestBenchPrintsEachFormat(t *testing.T) {
	for want, args := range map[string][]string{
		"optimal bits":                      nil,
		`"policy":"equal bits"`:             {"--json"},
		"engine=no_filters":                 {"--benchstat"},
		"Lookups, 50% of them misses":       {"--miss-share", "1,0.5"},
		"Seek and 10 steps":                 {"--phases", "seek"},
		"UUIDs, JSON values of about 40 by": {"--key-shape", "uuid", "--value-shape", "json", "--value-bytes", "40"},
	} {
		out, err := runBench(t.Context(), t, "", append(args, "--keys", "500")...)
		if err != nil || !strings.Contains(out, want) {
			t.Errorf("bench %v: error %v, and no %q in:\n%s", args, err, want, out)
		}
	}
}

func TestBenchStoresEachKeyOfItsInputOnce(t *testing.T) {
	out, err := runBench(t.Context(), t, "\ufeffpear\r\napple\r\n\r\npear\r\nfig", "--input", "-", "--json")
	if err != nil {
		t.Fatal(err)
	}
	var result bench.SweepResult
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		t.Fatal(err)
	}
	if got := result.Points[0].Workload.Keys; got != 3 {
		t.Errorf("stored %d keys, want 3", got)
	}
}

func TestBenchPageNeedsNoOtherFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.html")
	if _, err := runBench(t.Context(), t, "", "--keys", "500", "--html", path); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page := string(data)
	if strings.Count(page, "<svg") != 2 || strings.Contains(page, "src=") || strings.Contains(page, "href=") {
		t.Errorf("want two inline charts and no reference to a file:\n%s", page)
	}
}

func TestBenchNamesWhatIsWrong(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	for want, args := range map[string][]string{
		"number of keys is 0":      {"--keys", "0"},
		"65 bits a key":            {"--bits", "12,65"},
		"share of misses is 90":    {"--miss-share", "90"},
		`key shape "oval"`:         {"--key-shape", "oval"},
		"value size is 70000":      {"--value-bytes", "70000", "--keys", "10"},
		`phase "nap"`:              {"--phases", "nap"},
		"takes one value":          {"--phases", "miss", "--bits", "8,12"},
		"must not be negative":     {"--rounds", "-1"},
		"holds no keys":            {"--input", "-"},
		"open " + absent:           {"--input", absent},
		"--html":                   {"--html", filepath.Join(absent, "page.html")},
		"making a temporary store": {"--dir", absent},
	} {
		if _, err := runBench(t.Context(), t, "\n", args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("bench %v: got %v, want %q", args, err, want)
		}
	}
}

func TestBenchCleansUpWhenInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := runBench(ctx, t, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}
