package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/winnow/winnow/cmd/winnow/internal/cli"
)

func TestMain(m *testing.M) {
	// The race detector otherwise waits a second at each exit.
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE")); err != nil {
		panic(err)
	}
	testscript.Main(m, map[string]func(){"winnow": func() { os.Exit(cli.Main()) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){
		// status N ARGS... runs winnow, which must exit with N.
		"status": func(ts *testscript.TestScript, _ bool, args []string) {
			err, status := ts.Exec("winnow", args[1:]...), 0
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				err, status = nil, exit.ExitCode()
			}
			ts.Check(err)
			if status != number(ts, args[0]) {
				ts.Fatalf("exit status %d, want %s", status, args[0])
			}
		},
		// write FILE TEXT writes TEXT, which has Go's escapes.
		"write": func(ts *testscript.TestScript, _ bool, args []string) {
			text, err := strconv.Unquote(`"` + args[1] + `"`)
			ts.Check(errors.Join(err, os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600)))
		},
		// pack FILE TO compresses a file as the name TO says.
		"pack": func(ts *testscript.TestScript, _ bool, args []string) {
			var packed bytes.Buffer
			var w io.WriteCloser = gzip.NewWriter(&packed)
			if strings.HasSuffix(args[1], ".zst") {
				encoder, err := zstd.NewWriter(&packed)
				ts.Check(err)
				w = encoder
			}
			_, err := io.WriteString(w, ts.ReadFile(args[0]))
			ts.Check(errors.Join(err, w.Close()))
			ts.Check(os.WriteFile(ts.MkAbs(args[1]), packed.Bytes(), 0o600))
		},
		// cut FILE N keeps a file's first N bytes.
		"cut": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(number(ts, args[1]))))
		},
		// absent PATTERN checks that no file matches.
		"absent": func(ts *testscript.TestScript, _ bool, args []string) {
			names, err := filepath.Glob(ts.MkAbs(args[0]))
			ts.Check(err)
			if len(names) > 0 {
				ts.Fatalf("found %q", names)
			}
		},
		// numbers FILE N WIDTH writes the lines 1 to N, padded with zeros.
		"numbers": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(numbers(number(ts, args[1]), number(ts, args[2]))), 0o600))
		},
		// noise VAR N sets VAR to N bytes of text that do not compress.
		"noise": func(ts *testscript.TestScript, _ bool, args []string) {
			data := make([]byte, number(ts, args[1]))
			_, _ = rand.NewChaCha8([32]byte{}).Read(data)
			ts.Setenv(args[0], base64.StdEncoding.EncodeToString(data)[:len(data)])
		},
		// pick VAR PATTERN sets VAR to the first file that matches.
		"pick": func(ts *testscript.TestScript, _ bool, args []string) {
			names, err := filepath.Glob(ts.MkAbs(args[1]))
			ts.Check(err)
			if len(names) == 0 {
				ts.Fatalf("no file matches")
			}
			ts.Setenv(args[0], names[0])
		},
		// private FILE checks that only its owner may use a file.
		"private": func(ts *testscript.TestScript, _ bool, args []string) {
			info, err := os.Stat(ts.MkAbs(args[0]))
			ts.Check(err)
			if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
				ts.Fatalf("the mode is %v", info.Mode())
			}
		},
		// flip FILE OFFSET damages a byte.
		"flip": func(ts *testscript.TestScript, _ bool, args []string) {
			data := []byte(ts.ReadFile(args[0]))
			data[number(ts, args[1])] ^= 1
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o600))
		},
	}})
}

func number(ts *testscript.TestScript, arg string) int {
	n, err := strconv.Atoi(arg)
	ts.Check(err)
	return n
}

func numbers(n, width int) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&text, "%0*d\n", width, i)
	}
	return text.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
