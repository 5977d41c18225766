package engine

import (
	"context"
	"errors"
	"testing"
)

func TestWaitingForTheWritingLockEndsWithTheContext(t *testing.T) {
	var e Engine
	e.writing.Lock()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := e.lockWriting(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("while the lock was held: %v", err)
	}
	e.writing.Unlock()
	if err := e.lockWriting(t.Context()); err != nil || e.writing.TryLock() {
		t.Fatalf("once it was free: %v", err)
	}
}
