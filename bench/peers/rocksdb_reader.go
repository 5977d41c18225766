//go:build rocksdb

package main

// #include "rocksdb.h"
import "C"

import (
	"slices"
	"unsafe"

	"github.com/winnow/winnow/bench"
)

// rocksReader is timed through Play and ScanAll, or a batch at a time.
type rocksReader struct {
	c *C.reader_t

	keys   packed
	sizes  []C.int64_t
	values [][]byte
}

func (r *rocksReader) Play(s *bench.Script, ops []bench.Op) error {
	var problem *C.char
	v := s.Values
	done := int(C.play(r.c, (*C.op_t)(unsafe.Pointer(unsafe.SliceData(ops))), C.size_t(len(ops)), chars(s.Keys),
		chars(v.Pool), words(v.Starts[:]), words(v.Ends[:]), words(v.Checks[:]), &problem))
	if problem == nil && done < len(ops) {
		return s.WrongAnswer(ops[done])
	}
	return rocksError(problem)
}

func (r *rocksReader) ScanAll(values *bench.Values, backward bool) (bench.Tally, error) {
	var problem *C.char
	var direction C.int
	if backward {
		direction = 1
	}
	t := C.scan_all(r.c, words(values.Checks[:]), direction, &problem)
	return bench.Tally{Entries: uint64(t.entries), KeyDigests: uint64(t.key_digests), WrongValues: uint64(t.wrong_values)}, rocksError(problem)
}

func (r *rocksReader) Has(key []byte) (bool, error) {
	_, found, err := r.Get(key)
	return found, err
}

func (r *rocksReader) Get(key []byte) ([]byte, bool, error) {
	var problem *C.char
	size := C.get(r.c, chars(key), C.size_t(len(key)), &problem)
	if size < 0 {
		return nil, false, rocksError(problem)
	}
	return bytesAt(&r.c.value[0], int(size)), true, nil
}

func bytesAt(start *C.char, size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(start)), size)
}

// GetMany is RocksDB's batched MultiGet.
func (r *rocksReader) GetMany(keys [][]byte) ([][]byte, error) {
	r.keys.pack(keys)
	r.sizes = slices.Grow(r.sizes[:0], len(keys))[:len(keys)]
	var problem *C.char
	C.get_many(r.c, chars(r.keys.data), words(r.keys.lengths), C.size_t(len(keys)), unsafe.SliceData(r.sizes), &problem)
	r.values = r.values[:0]
	rest := bytesAt(r.c.values, int(r.c.values_capacity))
	for _, size := range r.sizes {
		var value []byte
		if size >= 0 {
			value, rest = rest[:size], rest[size:]
		}
		r.values = append(r.values, value)
	}
	return r.values, rocksError(problem)
}

func (r *rocksReader) HasMany(keys [][]byte, found []bool) error {
	values, err := r.GetMany(keys)
	for i, value := range values {
		found[i] = value != nil
	}
	return err
}

func (r *rocksReader) Scan(start []byte, visit func(key, value []byte) bool) error {
	it := C.rocksdb_create_iterator(r.c.db, r.c.read)
	C.rocksdb_iter_seek(it, chars(start), C.size_t(len(start)))
	for visitRocks(it, visit) {
		C.rocksdb_iter_next(it)
	}
	return r.release(it)
}

func (r *rocksReader) ScanBackward(visit func(key, value []byte) bool) error {
	it := C.rocksdb_create_iterator(r.c.db, r.c.read)
	C.rocksdb_iter_seek_to_last(it)
	for visitRocks(it, visit) {
		C.rocksdb_iter_prev(it)
	}
	return r.release(it)
}

func (r *rocksReader) HasPrefix(prefix []byte) (bool, error) {
	it := C.seek_row(r.c, chars(prefix), C.size_t(len(prefix)))
	found := C.rocksdb_iter_valid(it) != 0
	return found, r.release(it)
}

func (r *rocksReader) ScanPrefix(prefix []byte, visit func(key, value []byte) bool) error {
	it := C.seek_row(r.c, chars(prefix), C.size_t(len(prefix)))
	for visitRocks(it, visit) {
		C.rocksdb_iter_next(it)
	}
	return r.release(it)
}

func visitRocks(it *C.rocksdb_iterator_t, visit func(key, value []byte) bool) bool {
	view := func(s C.rocksdb_slice_t) []byte { return bytesAt(s.data, int(s.size)) }
	return C.rocksdb_iter_valid(it) != 0 && visit(view(C.rocksdb_iter_key_slice(it)), view(C.rocksdb_iter_value_slice(it)))
}

func (r *rocksReader) release(it *C.rocksdb_iterator_t) error {
	var problem *C.char
	C.release(r.c, it, &problem)
	return rocksError(problem)
}

func (r *rocksReader) Close() error {
	for _, kept := range []*C.rocksdb_iterator_t{r.c.kept, r.c.kept_row} {
		if kept != nil {
			C.rocksdb_iter_destroy(kept)
		}
	}
	C.free(unsafe.Pointer(r.c.values))
	C.free(unsafe.Pointer(r.c))
	return nil
}
