package engine

import (
	"context"
	"log/slog"
	"time"
)

// handlerPatience is how long the store waits for the user's log handler.
const handlerPatience = time.Second

// A detached handler runs another on a goroutine of its own. That one may call
// the store, even to close it, and Close waits for the work that is logging.
type detached struct{ slog.Handler }

func detach(logger *slog.Logger) *slog.Logger { return slog.New(detached{logger.Handler()}) }

func (d detached) Handle(ctx context.Context, record slog.Record) error {
	done := make(chan error, 1)
	go func() { done <- d.Handler.Handle(ctx, record) }()
	select {
	case err := <-done:
		return err
	case <-time.After(handlerPatience):
		return nil
	}
}
