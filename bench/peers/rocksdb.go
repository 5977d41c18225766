//go:build rocksdb

package main

// #cgo LDFLAGS: -lrocksdb
// #include "rocksdb.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/winnow/winnow/bench"
)

func init() {
	drivers = append(drivers, bench.Driver{
		Name:       "rocksdb",
		Durability: survivesKill,
		Ways:       []string{"direct", "kept iterator"},
		Open:       openRocksDB,
	})
}

// These fail to compile if the C side's view of a script drifts from Go's.
var (
	_ [C.sizeof_op_t]byte = [unsafe.Sizeof(bench.Op{})]byte{}
	_ [C.SLOT_BITS]byte   = [bench.SlotBits]byte{}
	_ [C.OP_FIRST]byte    = [bench.OpFirst]byte{}
)

func openRocksDB(setup bench.Setup) (bench.Engine, error) {
	settings := C.CString(fmt.Sprintf(`create_if_missing=true; compression=kSnappyCompression;
		write_buffer_size=%d; max_write_buffer_number=4; max_background_jobs=4; recycle_log_file_num=2;
		enable_write_thread_adaptive_yield=false; allow_concurrent_memtable_write=false;
		target_file_size_base=%d; max_bytes_for_level_base=%d;
		memtable_whole_key_filtering=true; memtable_prefix_bloom_size_ratio=0.02`,
		memtableBytes, tableBytes, firstLevelBytes))
	defer C.free(unsafe.Pointer(settings))
	dir := C.CString(setup.Dir)
	defer C.free(unsafe.Pointer(dir))

	cache := C.rocksdb_cache_create_hyper_clock(C.size_t(setup.CacheBytes), 0)
	defer C.rocksdb_cache_destroy(cache)
	table := C.rocksdb_block_based_options_create()
	defer C.rocksdb_block_based_options_destroy(table)
	C.rocksdb_block_based_options_set_block_cache(table, cache)
	C.rocksdb_block_based_options_set_filter_policy(table, C.rocksdb_filterpolicy_create_bloom_full(filterBitsPerKey))
	C.rocksdb_block_based_options_set_data_block_index_type(table, C.rocksdb_block_based_table_data_block_index_type_binary_search_and_hash)

	opts := C.rocksdb_options_create()
	defer C.rocksdb_options_destroy(opts)
	var problem *C.char
	if C.rocksdb_get_options_from_string(opts, settings, opts, &problem); problem != nil {
		return nil, rocksError(problem)
	}
	C.rocksdb_options_set_block_based_table_factory(opts, table)
	db := C.rocksdb_open(opts, dir, &problem)
	if problem != nil {
		return nil, rocksError(problem)
	}
	e := &rocksEngine{db: db, read: C.rocksdb_readoptions_create(), write: C.rocksdb_writeoptions_create()}
	// A goroutine that blocks in C keeps its scheduler slot for a while. With a
	// slot for each, RocksDB's callers run as freely as threads of its own would.
	e.slots = runtime.GOMAXPROCS(64)
	if setup.Sync {
		C.rocksdb_writeoptions_set_sync(e.write, 1)
	}
	return e, nil
}

func rocksError(problem *C.char) error {
	if problem == nil {
		return nil
	}
	defer C.rocksdb_free(unsafe.Pointer(problem))
	return errors.New(C.GoString(problem))
}

func chars(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }

func words(w []uint32) *C.uint32_t { return (*C.uint32_t)(unsafe.SliceData(w)) }

type rocksEngine struct {
	db    *C.rocksdb_t
	read  *C.rocksdb_readoptions_t
	write *C.rocksdb_writeoptions_t
	slots int // GOMAXPROCS, to put back
}

func (e *rocksEngine) Put(key, value []byte) error {
	return e.PutBatch([][]byte{key}, [][]byte{value})
}

func (e *rocksEngine) PutBatch(keys, values [][]byte) error {
	lengths, size := make([]uint32, 0, 2*len(keys)), 0
	for i, key := range keys {
		lengths, size = append(lengths, uint32(len(key)), uint32(len(values[i]))), size+len(key)+len(values[i])
	}
	data := make([]byte, 0, size)
	for i, key := range keys {
		data = append(append(data, key...), values[i]...)
	}
	var problem *C.char
	C.put_batch(e.db, e.write, chars(data), words(lengths), C.size_t(len(keys)), &problem)
	return rocksError(problem)
}

func (e *rocksEngine) Delete(key []byte) error {
	var problem *C.char
	C.rocksdb_delete(e.db, e.write, chars(key), C.size_t(len(key)), &problem)
	return rocksError(problem)
}

func (e *rocksEngine) Settle(context.Context) error {
	opts := C.rocksdb_wait_for_compact_options_create()
	defer C.rocksdb_wait_for_compact_options_destroy(opts)
	C.rocksdb_wait_for_compact_options_set_flush(opts, 1)
	var problem *C.char
	C.rocksdb_wait_for_compact(e.db, opts, &problem)
	return rocksError(problem)
}

func (e *rocksEngine) Close() error {
	runtime.GOMAXPROCS(e.slots)
	C.rocksdb_close(e.db)
	C.rocksdb_readoptions_destroy(e.read)
	C.rocksdb_writeoptions_destroy(e.write)
	return nil
}

func (e *rocksEngine) NewReader(way int) (bench.Reader, error) {
	c := (*C.reader_t)(C.calloc(1, C.sizeof_reader_t))
	c.db, c.read, c.write = e.db, e.read, e.write
	if way == 1 {
		c.kept = C.rocksdb_create_iterator(e.db, e.read)
	}
	return &rocksReader{c: c}, nil
}

// rocksReader is timed through Play and ScanAll. Its other methods serve the
// harness's untimed checks.
type rocksReader struct {
	c *C.reader_t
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
	var size C.size_t
	value := C.rocksdb_get(r.c.db, r.c.read, chars(key), C.size_t(len(key)), &size, &problem)
	defer C.rocksdb_free(unsafe.Pointer(value))
	return C.GoBytes(unsafe.Pointer(value), C.int(size)), value != nil, rocksError(problem)
}

func (r *rocksReader) Scan(start []byte, visit func(key, value []byte) bool) error {
	it := C.rocksdb_create_iterator(r.c.db, r.c.read)
	for C.rocksdb_iter_seek(it, chars(start), C.size_t(len(start))); visitRocks(it, visit); {
		C.rocksdb_iter_next(it)
	}
	return closeRocks(it)
}

func (r *rocksReader) ScanBackward(visit func(key, value []byte) bool) error {
	it := C.rocksdb_create_iterator(r.c.db, r.c.read)
	for C.rocksdb_iter_seek_to_last(it); visitRocks(it, visit); {
		C.rocksdb_iter_prev(it)
	}
	return closeRocks(it)
}

func visitRocks(it *C.rocksdb_iterator_t, visit func(key, value []byte) bool) bool {
	view := func(s C.rocksdb_slice_t) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(s.data)), s.size) }
	return C.rocksdb_iter_valid(it) != 0 && visit(view(C.rocksdb_iter_key_slice(it)), view(C.rocksdb_iter_value_slice(it)))
}

func closeRocks(it *C.rocksdb_iterator_t) error {
	defer C.rocksdb_iter_destroy(it)
	var problem *C.char
	C.rocksdb_iter_get_error(it, &problem)
	return rocksError(problem)
}

func (r *rocksReader) Close() error {
	if r.c.kept != nil {
		C.rocksdb_iter_destroy(r.c.kept)
	}
	C.free(unsafe.Pointer(r.c))
	return nil
}
