package winnow

import (
	"errors"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// A write past these limits gets ErrTooLarge, and writes nothing.
const (
	MaxKeyBytes   = kv.MaxKeyBytes   // 64 KiB
	MaxValueBytes = kv.MaxValueBytes // 256 MiB
	MaxBatchBytes = kv.MaxBatchBytes // 1 GiB, as Batch.Size counts
)

// ErrNotFound is returned as itself. Test the others with errors.Is.
var (
	ErrNotFound = errors.New("winnow: key not found")
	ErrClosed   = kv.ErrClosed
	ErrReadOnly = errors.New("winnow: the store is open read-only")
	ErrLocked   = vfs.ErrLocked // another writer has the store open
	ErrTooLarge = errors.New("winnow: too large")
	ErrCorrupt  = kv.ErrCorrupt // matches every *CorruptError
)

// A CorruptError says where stored data is damaged: in File, at Offset, with
// Err as the cause.
type CorruptError = kv.CorruptError
