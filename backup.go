package winnow

import (
	"context"
	"fmt"

	"github.com/winnow/winnow/internal/backup"
)

// Backup makes dir a full copy of the store that holds every write that returned
// before the call. To restore, open dir or a copy of it. Backup works on a
// read-only store too, and so beside a writer in another process.
//
// If dir holds an earlier backup of this store, Backup copies only what is new, and
// then removes what is no longer needed. It verifies each file that it copies. If it
// fails or is cut short, the earlier backup stays whole. It refuses a directory that
// holds anything else, or that a writer has opened since.
func (db *DB) Backup(ctx context.Context, dir string) error {
	return db.BackupWithProgress(ctx, dir, func(BackupProgress) {})
}

// BackupProgress says how far a backup has come.
type BackupProgress struct {
	CopiedBytes int64 `json:"copied_bytes"`
	// NewBytes is what CopiedBytes will come to.
	NewBytes int64 `json:"new_bytes"`
	// KeptBytes is how much of the store the backup had already.
	KeptBytes int64 `json:"kept_bytes"`
}

// BackupWithProgress is Backup, and calls report as it goes, on the caller's goroutine.
// report must not close the store.
func (db *DB) BackupWithProgress(ctx context.Context, dir string, report func(BackupProgress)) error {
	to, err := locate(db.fs, dir)
	if err == nil {
		err = db.engine.Backup(ctx, to, func(p backup.Progress) { report(BackupProgress(p)) })
	}
	if err != nil {
		return fmt.Errorf("backing up to %s: %w", dir, public(err))
	}
	return nil
}
