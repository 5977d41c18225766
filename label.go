package winnow

import (
	"bytes"

	"github.com/winnow/winnow/internal/manifest"
)

// MaxLabelBytes is the longest label.
const MaxLabelBytes = manifest.MaxLabelBytes // 4 KiB

// Label returns what SetLabel last stored, or nil.
func (db *DB) Label() []byte { return bytes.Clone(db.engine.Label()) }

// SetLabel stores a few bytes about the store, apart from its keys: for example,
// how a program makes those keys. It is durable when it returns, even with NoSync.
// Clear keeps the label, and checkpoints, backups and repairs copy it.
func (db *DB) SetLabel(label []byte) error {
	return db.ifWritable(func() error {
		if len(label) > MaxLabelBytes {
			return tooLarge("label", len(label), MaxLabelBytes)
		}
		return db.engine.SetLabel(append([]byte(nil), label...))
	})
}
