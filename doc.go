// Package winnow is an embedded key-value store that is built to say "that key
// is not here" quickly: a miss hashes the key once and tests one cache line of
// each sorted run's Bloom filter, with no lock, system call or allocation.
//
// It is a log-structured merge tree. Writes go to a write-ahead log and a B-tree memtable,
// which is flushed to immutable SSTables that are compacted in the background.
//
// # Keys and values
//
// Keys are bytes, in byte order. The empty key is a key, and an empty or nil
// value is a value. No argument is kept after a call returns. Single-key
// operations are linearizable.
//
// # Durability
//
// By default a write that has returned survives power loss. With
// [Options.NoSync] it survives a killed process, and survives power loss once
// [DB.Sync], [DB.Flush] or [DB.Close] has returned. What survives is always a
// prefix of the writes, in whole batches. Damage to data known to be synced is
// [ErrCorrupt], never a silent loss.
//
// # Reading the source
//
// docs/tour.md is a course on LSM trees, and docs/recipes.md shows how to build on the store.
// A miss starts and ends in internal/read/get.go, and a write goes through
// internal/engine/commit.go. docs/design.md maps the rest.
package winnow
