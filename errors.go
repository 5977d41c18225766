package winnow

import (
	"errors"

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// A write past these limits gets ErrTooLarge, and writes nothing.
const (
	MaxKeyBytes   = kv.MaxKeyBytes   // 64 KiB
	MaxValueBytes = kv.MaxValueBytes // 256 MiB
	MaxBatchBytes = kv.MaxBatchBytes // 1 GiB, as Batch.Size counts
)

// ErrNotFound is returned as itself. Test the others with errors.Is. A write
// that finds no room gets an error that wraps syscall.ENOSPC.
var (
	ErrNotFound = errors.New("winnow: key not found")
	ErrClosed   = kv.ErrClosed
	ErrReadOnly = errors.New("winnow: the store is open read-only")
	ErrLocked   = vfs.ErrLocked // another writer has the store open
	ErrTooLarge = kv.ErrTooLarge
	ErrCorrupt  = kv.ErrCorrupt // matches every *CorruptError
	// ErrMustReopen says that a write to the disk failed, so that what is there is
	// unknown. The store goes on reading, and refuses writes until it is reopened.
	ErrMustReopen = kv.ErrMustReopen
	// ErrVersion says that a later release wrote the store.
	ErrVersion = kv.ErrVersion
	// ErrClockBehind refuses a write whose expiry is still to come by the clock,
	// but has passed by the store's trusted time. See [Options.ClockGrace].
	ErrClockBehind = engine.ErrClockBehind
	// ErrConflict says that a transaction wrote nothing, and must be tried again.
	ErrConflict = engine.ErrConflict
	// ErrRetryTimeout says that an Update wrote nothing, as its retry took over MaxRetryTime.
	ErrRetryTimeout = engine.ErrRetryTimeout
)

// A CorruptError says where stored data is damaged.
type CorruptError struct {
	File   string
	Offset int64 // of the checksummed part that holds the damage
	Err    error // the cause
}

func (e *CorruptError) Error() string { return (*kv.CorruptError)(e).Error() }

// Is makes the error match ErrCorrupt.
func (e *CorruptError) Is(target error) bool { return target == ErrCorrupt }

func (e *CorruptError) Unwrap() error { return e.Err }

// public returns an error from the engine with its damage as *CorruptError. Any
// other, such as one from the caller's own function, is returned as it is.
func public(err error) error {
	if err == nil {
		return nil
	}
	return convertDamage(err)
}

func convertDamage(err error) error {
	if _, ok := errors.AsType[*kv.CorruptError](err); !ok {
		return err
	}
	var causes []error
	switch err := err.(type) { //nolint:errorlint // this walks the tree itself
	case *kv.CorruptError:
		return (*CorruptError)(err)
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	}
	converted := &wrapped{text: err.Error()}
	for _, cause := range causes {
		converted.causes = append(converted.causes, convertDamage(cause))
	}
	return converted
}

type wrapped struct {
	text   string
	causes []error
}

func (w *wrapped) Error() string   { return w.text }
func (w *wrapped) Unwrap() []error { return w.causes }
