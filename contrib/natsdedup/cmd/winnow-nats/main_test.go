package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/winnow/winnow/contrib/natsdedup"
)

const patience = 2 * time.Minute

// TestMain hides the user's own NATS settings, which would send the tests to a
// real server.
func TestMain(m *testing.M) {
	for _, s := range new(connection).settings() {
		_ = os.Unsetenv(s.env)
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func command(t *testing.T, args ...string) (status int, stdout, stderr string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var out, errOut bytes.Buffer
	status = execute(ctx, args, &out, &errOut)
	return status, out.String(), errOut.String()
}

// startRun starts the run command, and returns the server that it announces
// and its log up to there.
func startRun(t *testing.T, args ...string) (address, log string, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	logs, stderr := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- execute(ctx, append([]string{"run"}, args...), io.Discard, stderr)
		_ = stderr.Close()
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if s := <-status; s != 0 {
			t.Errorf("exit status %d", s)
		}
	})
	t.Cleanup(stop)
	for lines := bufio.NewScanner(logs); lines.Scan(); {
		log += lines.Text() + "\n"
		if found := regexp.MustCompile(`msg=running server=(\S+)`).FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, logs) }()
			return found[1], log, stop
		}
	}
	t.Fatal("run ended:", log)
	return "", "", nil
}

// publishAndCount publishes, and returns the only partition's status once it
// has served everything.
func publishAndCount(t *testing.T, address string, ids ...string) natsdedup.PartitionStatus {
	nc, err := nats.Connect(address, nats.Timeout(patience), nats.Token(os.Getenv("NATS_TOKEN")))
	must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(patience))
	must(t, err)
	p, err := natsdedup.Open(t.Context(), js, "")
	must(t, err)
	for _, id := range ids {
		must(t, p.Publish(t.Context(), id, nil))
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var all []natsdedup.PartitionStatus
		_, stdout, _ := command(t, "status", "--server", address, "--json")
		if json.Unmarshal([]byte(stdout), &all) == nil && all[0].Waiting == 0 {
			return all[0]
		}
	}
	t.Fatal("the events were not served")
	return natsdedup.PartitionStatus{}
}

func TestRunOnTheEmbeddedServerAcrossARestart(t *testing.T) {
	dir := t.TempDir()
	address, _, stop := startRun(t, dir, "--port", "0", "--partitions", "1")
	useToken(t, dir)
	if !strings.HasPrefix(address, "127.0.0.1:") {
		t.Errorf("listening on %s", address)
	}
	publishAndCount(t, address, "a", "b", "a")
	if status, _, stderr := command(t, "run", dir, "--port", "0"); status != 2 || !strings.Contains(stderr, "in use") {
		t.Errorf("a second run on the directory: %d, %s", status, stderr)
	}
	stop()

	address, _, _ = startRun(t, dir, "--port", "0")
	if got, want := publishAndCount(t, address, "b", "c", ""), (natsdedup.PartitionStatus{Passed: 3, Duplicates: 2, SetAside: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	_, table, _ := command(t, "status", "--server", address)
	if want := "partition passed duplicates set aside waiting 0 3 2 1 0"; strings.Join(strings.Fields(table), " ") != want {
		t.Errorf("status prints\n%s", table)
	}
}

func TestStatusCountsPurgedEvents(t *testing.T) {
	url := serverWith(t, "")
	js := ok(connection{server: url}.dial())
	defer js.Conn().Close()
	p := ok(natsdedup.Create(t.Context(), js, natsdedup.Config{Partitions: 1}))
	must(t, p.Publish(t.Context(), "a", nil))
	must(t, ok(js.Stream(t.Context(), "dedup_in")).Purge(t.Context()))
	if _, table, _ := command(t, "status", "--server", url); !strings.HasSuffix(table, "before they were served: 1\n") {
		t.Errorf("status prints\n%s", table)
	}
}

func TestTimesMayBeInDays(t *testing.T) {
	_, log, _ := startRun(t, t.TempDir(), "--port", "0", "--partitions", "1", "--window", "3d", "--retention", "3.5d")
	if !strings.Contains(log, "window 72h0m0s, retention 84h0m0s") {
		t.Error(log)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	taken, err := startEmbedded(t.TempDir(), 0, slog.New(slog.DiscardHandler))
	must(t, err)
	defer func() { must(t, taken.stop()) }()
	url := serverWith(t, "")
	_, port, err := net.SplitHostPort(taken.Addr().String())
	must(t, err)

	for why, args := range map[string][]string{
		"need --server":           {"--port", "0", "--token", "secret"},
		"--port is for":           {"--port", "0", "--server", url},
		"listening on port":       {"--port", port},
		"not a partition":         {"--server", url, "--serve", "3-1"},
		"run from 0 to 1":         {"--server", url, "--name", "two", "--partitions", "2", "--serve", "0-2"},
		"shorter than the window": {"--server", url, "--window", "2h", "--retention", "1h"},
		"such as 90s":             {"--server", url, "--window", "3 days"},
		"go together":             {"--server", url, "--tlskey", "key.pem"},
	} {
		status, _, stderr := command(t, append([]string{"run", t.TempDir()}, args...)...)
		if status != 2 || !strings.Contains(stderr, why) {
			t.Errorf("%q: status %d and %q; want %q", args, status, stderr, why)
		}
	}
}

// noDialer fails the test instead of opening a connection.
type noDialer struct{ t *testing.T }

func (d noDialer) Dial(_, address string) (net.Conn, error) {
	d.t.Errorf("dialled %s", address)
	return nil, net.ErrClosed
}

func TestNoDefaultURLIsEverDialled(t *testing.T) {
	for _, c := range []connection{{}, {server: " , "}, {context: writeFile(t, "empty.json", []byte("{}"))}} {
		if _, err := c.dial(nats.SetCustomDialer(noDialer{t})); !strings.Contains(fmt.Sprint(err), "no server is named") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestHelpShowsNoSecrets(t *testing.T) {
	t.Setenv("NATS_PASSWORD", "hunter2")
	if _, help, _ := command(t, "run", "--help"); !strings.Contains(help, "NATS_PASSWORD") || strings.Contains(help, "hunter2") {
		t.Error(help)
	}
}

func TestParsePartitions(t *testing.T) {
	if got, err := parsePartitions([]string{"0-2", " 7"}); !slices.Equal(got, []int{0, 1, 2, 7}) {
		t.Error(got, err)
	}
	for _, bad := range []string{"", "-1", "1-", "a", "0-256", "1-2-3"} {
		if got, err := parsePartitions([]string{bad}); err == nil {
			t.Errorf("%q gave %v", bad, got)
		}
	}
}
