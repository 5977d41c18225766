package winnow

import (
	"context"

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/kv"
)

// Ingest loads the entries that fill puts, in any order and any number, straight
// into tables. Of equal keys the last wins. When fill returns nil they all appear
// at once, durably, as if written then. After an error, a panic, the end of ctx or
// a crash, none does. Other reads and writes go on meanwhile.
//
// It takes the memory of two memtables. Entries that come in key order are written
// once; others take up to twice their size on the disk until it returns.
func (db *DB) Ingest(ctx context.Context, fill func(l *Loader) error) error {
	if err := db.writable(); err != nil {
		return err
	}
	return public(db.engine.Ingest(ctx, func(l *engine.Loader) error { return fill(&Loader{l}) }))
}

// A Loader takes the entries of an [DB.Ingest], from one goroutine at a time.
type Loader struct{ loader *engine.Loader }

// Put copies in an entry. A TTL runs from now. An entry that is refused, as for its
// size, is only left out; after any other error the ingest fails.
func (l *Loader) Put(key, value []byte, opts ...PutOption) error {
	kind, expiry, err := checkPut(key, value, opts)
	entry := &kv.Entry{Kind: kind, Key: key, Value: value, Expiry: expiry}
	if err != nil {
		return err
	}
	return public(l.loader.Put(entry))
}
