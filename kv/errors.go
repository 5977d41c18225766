package kv

import (
	"errors"
	"fmt"
)

var (
	// ErrClosed reports a call on something that has been closed.
	ErrClosed = errors.New("winnow: closed")
	// ErrCorrupt matches every *CorruptError.
	ErrCorrupt = errors.New("winnow: stored data is damaged")
	// ErrMustReopen reports that a store refuses writes, since what is on its disk is unknown.
	ErrMustReopen = errors.New("winnow: the store refuses writes until it is reopened")
	// ErrVersion reports a file in a format that this release does not know.
	ErrVersion = errors.New("unknown format version")
)

// A CorruptError says where stored data is damaged.
type CorruptError struct {
	File   string
	Offset int64 // of the checksummed part that holds the damage
	Err    error // the cause
}

// Corruptf returns a *CorruptError whose cause is formatted as by fmt.Errorf.
func Corruptf(file string, offset int64, format string, args ...any) error {
	return &CorruptError{File: file, Offset: offset, Err: fmt.Errorf(format, args...)}
}

func (e *CorruptError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %v", e.File, e.Offset, e.Err)
}

// Is makes the error match ErrCorrupt.
func (e *CorruptError) Is(target error) bool { return target == ErrCorrupt }

func (e *CorruptError) Unwrap() error { return e.Err }

// ErrTooLarge reports a write that is past one of the store's limits.
var ErrTooLarge = errors.New("winnow: too large")
