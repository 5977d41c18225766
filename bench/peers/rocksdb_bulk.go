//go:build rocksdb

package main

// #include "rocksdb.h"
import "C"

import (
	"context"
	"errors"
	"unsafe"
)

func (e *rocksEngine) Ingest(_ context.Context, entries stream, sorted bool) error {
	env := C.rocksdb_envoptions_create()
	defer C.rocksdb_envoptions_destroy(env)
	paths, err := writeTables(e.dir, entries, sorted, func(path string) (tableWriter, error) {
		name := C.CString(path)
		defer C.free(unsafe.Pointer(name))
		writer := C.rocksdb_sstfilewriter_create(env, e.opts)
		var problem *C.char
		C.rocksdb_sstfilewriter_open(writer, name, &problem)
		if problem != nil {
			C.rocksdb_sstfilewriter_destroy(writer)
			return nil, rocksError(problem)
		}
		return &rocksTable{writer: writer}, nil
	})
	if err != nil {
		return err
	}
	names := make([]*C.char, len(paths))
	for i, path := range paths {
		names[i] = C.CString(path)
		defer C.free(unsafe.Pointer(names[i]))
	}
	opts := C.rocksdb_ingestexternalfileoptions_create()
	defer C.rocksdb_ingestexternalfileoptions_destroy(opts)
	C.rocksdb_ingestexternalfileoptions_set_move_files(opts, 1)
	var problem *C.char
	C.rocksdb_ingest_external_file(e.db, unsafe.SliceData(names), C.size_t(len(names)), opts, &problem)
	return rocksError(problem)
}

// rocksTable gathers entries, so that C is called once for many.
type rocksTable struct {
	writer  *C.rocksdb_sstfilewriter_t
	pending packed
}

func (t *rocksTable) add(key, value []byte) (full bool, err error) {
	const pendingBytes = 64 << 10
	t.pending.add(key)
	t.pending.add(value)
	if len(t.pending.data) < pendingBytes {
		return false, nil
	}
	return t.flush()
}

func (t *rocksTable) flush() (full bool, err error) {
	p := &t.pending
	var problem *C.char
	size := C.add_to_table(t.writer, chars(p.data), words(p.lengths), C.size_t(len(p.lengths)/2), &problem)
	p.reset()
	return size >= tableBytes, rocksError(problem)
}

func (t *rocksTable) Close() error {
	defer C.rocksdb_sstfilewriter_destroy(t.writer)
	_, err := t.flush()
	var problem *C.char
	C.rocksdb_sstfilewriter_finish(t.writer, &problem)
	return errors.Join(err, rocksError(problem))
}
