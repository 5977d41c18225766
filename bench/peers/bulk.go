package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/ristretto/v2/z"
	"go.etcd.io/bbolt"
)

// This file has each Go peer's bulk path. Those that can write on every core do.

// A tableWriter writes one table for Pebble or RocksDB to ingest.
type tableWriter interface {
	// add reports whether the table has reached tableBytes.
	add(key, value []byte) (full bool, err error)
	// Close syncs the file.
	Close() error
}

// writeTables sorts entries into tables under dir, and returns their paths.
func writeTables(dir string, entries stream, sorted bool, create func(path string) (tableWriter, error)) ([]string, error) {
	streams := inKeyOrder(entries, sorted, runtime.NumCPU())
	paths := make([][]string, len(streams))
	err := eachAtOnce(streams, func(part int, entries stream) (err error) {
		var table tableWriter
		for key, value := range entries {
			if table == nil {
				path := filepath.Join(dir, fmt.Sprintf("bulk-%d-%d", part, len(paths[part])))
				paths[part] = append(paths[part], path)
				table, err = create(path)
				if err != nil {
					return err
				}
			}
			full, err := table.add(key, value)
			if full || err != nil {
				err, table = errors.Join(err, table.Close()), nil
			}
			if err != nil {
				return err
			}
		}
		if table == nil {
			return nil
		}
		return table.Close()
	})
	return slices.Concat(paths...), err
}

func (e *pebbleEngine) Ingest(ctx context.Context, entries stream, sorted bool) error {
	opts := e.opts.MakeWriterOptions(len(e.opts.Levels)-1, e.db.TableFormat())
	paths, err := writeTables(e.dir, entries, sorted, func(path string) (tableWriter, error) {
		file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return nil, err
		}
		// As in Pebble's own tables, writing to the disk begins before the table ends.
		file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: e.opts.BytesPerSync})
		return &pebbleTable{Writer: sstable.NewWriter(objstorageprovider.NewFileWritable(file), opts)}, nil
	})
	if err != nil {
		return err
	}
	return e.db.Ingest(ctx, paths)
}

type pebbleTable struct {
	*sstable.Writer
	entries int
}

func (t *pebbleTable) add(key, value []byte) (full bool, err error) {
	const entriesPerEstimate = 1024
	err = t.Set(key, value)
	t.entries++
	return t.entries%entriesPerEstimate == 0 && t.Raw().EstimatedSize() >= tableBytes, err
}

func (e badgerEngine) Ingest(_ context.Context, entries stream, sorted bool) error {
	const bufferBytes = 4 << 20
	writer := e.db.NewStreamWriter()
	err := writer.Prepare()
	if err == nil {
		err = eachAtOnce(inKeyOrder(entries, sorted, runtime.NumCPU()), func(part int, entries stream) error {
			buffer, entry := z.NewBuffer(2*bufferBytes, "ingest"), &pb.KV{Version: 1, StreamId: uint32(part)}
			for entry.Key, entry.Value = range entries {
				badger.KVToBuffer(entry, buffer)
				if buffer.LenNoPadding() < bufferBytes {
					continue
				}
				if err := writer.Write(buffer); err != nil {
					return errors.Join(err, buffer.Release())
				}
				buffer.Reset()
			}
			return errors.Join(writer.Write(buffer), buffer.Release())
		})
	}
	if err != nil {
		writer.Cancel()
		return err
	}
	return writer.Flush()
}

// Ingest uses a transaction, which writes tables and no log.
func (e *goleveldbEngine) Ingest(_ context.Context, entries stream, sorted bool) error {
	txn, err := e.db.OpenTransaction()
	if err != nil {
		return err
	}
	defer txn.Discard()
	for _, part := range inKeyOrder(entries, sorted, 1) {
		for key, value := range part {
			if err := txn.Put(key, value, nil); err != nil {
				return err
			}
		}
	}
	return txn.Commit()
}

// Ingest appends to full pages. Its transactions are short, since bbolt splits
// a page only when it commits.
func (e bboltEngine) Ingest(_ context.Context, entries stream, sorted bool) error {
	const batchKeys = 10_000
	var keys, values [][]byte
	commit := func() error {
		err := e.batch(len(keys), func(b *bbolt.Bucket, i int) error {
			b.FillPercent = 1
			return b.Put(keys[i], values[i])
		})
		keys, values = keys[:0], values[:0]
		return err
	}
	for _, part := range inKeyOrder(entries, sorted, 1) {
		for key, value := range part {
			keys, values = append(keys, bytes.Clone(key)), append(values, bytes.Clone(value))
			if len(keys) < batchKeys {
				continue
			}
			if err := commit(); err != nil {
				return err
			}
		}
	}
	return errors.Join(commit(), e.db.Sync())
}
