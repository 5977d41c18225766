package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// useToken puts the token of the embedded server in dir into the environment.
func useToken(t *testing.T, dir string) (path, token string) {
	path = filepath.Join(dir, "nats.server", "token")
	data, err := os.ReadFile(path)
	must(t, err)
	token = strings.TrimSpace(string(data))
	t.Setenv("NATS_TOKEN", token)
	return path, token
}

func TestTheEmbeddedServerNeedsItsToken(t *testing.T) {
	dir := t.TempDir()
	address, log, _ := startRun(t, dir, "--port", "0", "--partitions", "1")
	for _, token := range []string{"", "wrong"} {
		status, _, stderr := command(t, "status", "--server", address, "--token", token)
		if status != 2 || !strings.Contains(stderr, "Authorization") {
			t.Errorf("with the token %q: status %d, %s", token, status, stderr)
		}
	}
	_, token := useToken(t, dir)
	if status, _, stderr := command(t, "status", "--server", address); status != 0 {
		t.Errorf("with the token: %s", stderr)
	}
	if !strings.Contains(log, "NATS_TOKEN=$(cat ") || strings.Contains(log, token) {
		t.Errorf("the log must say where the token is, and not show it:\n%s", log)
	}
}

func TestATokenThatOthersCouldReadIsReplaced(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no file modes")
	}
	dir := t.TempDir()
	_, _, stop := startRun(t, dir, "--port", "0", "--partitions", "1")
	stop()
	path, exposed := useToken(t, dir)
	must(t, os.Chmod(path, 0o644))
	must(t, os.Chmod(filepath.Dir(path), 0o755))

	t.Setenv("NATS_TOKEN", "")
	startRun(t, dir, "--port", "0")
	if _, token := useToken(t, dir); token == exposed {
		t.Error("the token was kept")
	}
	for _, name := range []string{path, filepath.Dir(path)} {
		if mode := ok(os.Stat(name)).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, mode)
		}
	}
}
