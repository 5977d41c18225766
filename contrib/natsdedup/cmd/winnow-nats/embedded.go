package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// embedded is a server inside this process.
type embedded struct {
	*server.Server
	dir   string
	token string
	lock  *flock.Flock
}

// serverDir is apart from the stores, since no pipeline's name has a dot.
func serverDir(dir string) string { return filepath.Join(dir, "nats.server") }

// startEmbedded starts a server on loopback, with its files under dir. Port 0
// is any free port. Any user of the machine can reach loopback, so clients need
// a token.
func startEmbedded(dir string, port int, log *slog.Logger) (*embedded, error) {
	dir, err := filepath.Abs(serverDir(dir))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// The server takes no lock of its own, and two would ruin each other's files.
	lock := flock.New(filepath.Join(dir, "LOCK"))
	locked, err := lock.TryLock()
	if !locked {
		return nil, cmp.Or(err, fmt.Errorf("%s is in use by another process", dir))
	}
	token, err := ensureToken(dir)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	s, err := server.NewServer(&server.Options{
		Authorization: token,
		Host:          "127.0.0.1",
		Port:          cmp.Or(port, server.RANDOM_PORT),
		JetStream:     true,
		StoreDir:      dir,
		SyncAlways:    true,
		NoSigs:        true,
	})
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	logger := &serverLogger{log: log, fatal: make(chan error, 1)}
	s.SetLogger(logger, false, false)
	s.Start() // returns once it has recovered its streams and bound its port, or failed to
	e := &embedded{s, dir, token, lock}
	select {
	case err = <-logger.fatal:
	default:
		if s.ReadyForConnections(time.Minute) {
			return e, nil
		}
		err = errors.New("it did not become ready")
	}
	return nil, errors.Join(fmt.Errorf("embedded server: %w", err), e.stop())
}

// howToConnect is a shell command that names the token without showing it.
func (e *embedded) howToConnect() string {
	quoted := "'" + strings.ReplaceAll(tokenPath(e.dir), "'", `'\''`) + "'"
	return fmt.Sprintf("NATS_TOKEN=$(cat %s) winnow-nats status --server %s", quoted, e.Addr())
}

func (e *embedded) stop() error {
	e.Shutdown()
	e.WaitForShutdown()
	return e.lock.Unlock()
}

// serverLogger passes on the server's complaints, and keeps its first fatal one.
type serverLogger struct {
	log   *slog.Logger
	fatal chan error
}

func (*serverLogger) Noticef(string, ...any) {}
func (*serverLogger) Debugf(string, ...any)  {}
func (*serverLogger) Tracef(string, ...any)  {}

func (l *serverLogger) Warnf(format string, args ...any)  { l.log.Warn(fmt.Sprintf(format, args...)) }
func (l *serverLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

func (l *serverLogger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
