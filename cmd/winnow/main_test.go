package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestMain puts a copy of the test binary on PATH as winnow, so that the command
// is built as the tests are, with -race for example.
func TestMain(m *testing.M) {
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == "winnow" {
		main()
	}
	dir, err := os.MkdirTemp("", "winnow")
	if err != nil {
		log.Fatal(err)
	}
	if err = install(dir); err == nil {
		m.Run()
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func install(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	name := "winnow"
	if filepath.Ext(self) == ".exe" {
		name += ".exe"
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, name), program, 0o700),
		os.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH")),
		// The race detector otherwise waits a second at each exit.
		os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE")),
	)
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
