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
	"sync"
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
	_ [C.OP_ROW]byte      = [bench.OpRow]byte{}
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
	var problem *C.char
	C.rocksdb_get_options_from_string(opts, settings, opts, &problem)
	if problem != nil {
		C.rocksdb_options_destroy(opts)
		return nil, rocksError(problem)
	}
	C.rocksdb_options_set_block_based_table_factory(opts, table)
	if setup.PrefixBytes > 0 { // the filters then hold both prefixes and whole keys
		C.rocksdb_options_set_prefix_extractor(opts, C.rocksdb_slicetransform_create_fixed_prefix(C.size_t(setup.PrefixBytes)))
	}
	if setup.ValueBytes >= largeValueBytes {
		C.rocksdb_options_set_enable_blob_files(opts, 1)
		C.rocksdb_options_set_min_blob_size(opts, largeValueBytes)
		C.rocksdb_options_set_blob_compression_type(opts, C.rocksdb_snappy_compression)
		C.rocksdb_options_set_enable_blob_gc(opts, 1)
		C.rocksdb_options_set_blob_cache(opts, cache)
	}
	db := C.rocksdb_open(opts, dir, &problem)
	if problem != nil {
		C.rocksdb_options_destroy(opts)
		return nil, rocksError(problem)
	}
	e := &rocksEngine{
		db: db, dir: setup.Dir, opts: opts, family: C.rocksdb_get_default_column_family_handle(db),
		read: C.rocksdb_readoptions_create(), write: C.rocksdb_writeoptions_create(),
	}
	if setup.PrefixBytes > 0 {
		C.rocksdb_readoptions_set_total_order_seek(e.read, 1)
		e.readRow = C.rocksdb_readoptions_create()
		C.rocksdb_readoptions_set_prefix_same_as_start(e.readRow, 1)
	}
	// A goroutine that blocks in C keeps its scheduler slot for a while. With a
	// slot for each, RocksDB's callers run as freely as threads of its own would.
	e.slots = runtime.GOMAXPROCS(64)
	if setup.Sync {
		C.rocksdb_writeoptions_set_sync(e.write, 1)
	}
	return withExpiry(e, setup), nil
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

// packed is byte strings end to end, since C may not be given pointers to Go's pointers.
type packed struct {
	data    []byte
	lengths []uint32
}

func (p *packed) reset() { p.data, p.lengths = p.data[:0], p.lengths[:0] }

func (p *packed) add(item []byte) {
	p.data, p.lengths = append(p.data, item...), append(p.lengths, uint32(len(item)))
}

// pack replaces the contents by the first item of each list, then the second of each, and so on.
func (p *packed) pack(lists ...[][]byte) {
	p.reset()
	for i := range lists[0] {
		for _, list := range lists {
			p.add(list[i])
		}
	}
}

var packs = sync.Pool{New: func() any { return new(packed) }}

type rocksEngine struct {
	db      *C.rocksdb_t
	dir     string
	opts    *C.rocksdb_options_t
	family  *C.rocksdb_column_family_handle_t
	read    *C.rocksdb_readoptions_t
	readRow *C.rocksdb_readoptions_t // nil without a prefix extractor
	write   *C.rocksdb_writeoptions_t
	slots   int // GOMAXPROCS, to put back
}

func (e *rocksEngine) Put(key, value []byte) error {
	return e.PutBatch([][]byte{key}, [][]byte{value})
}

func (e *rocksEngine) PutBatch(keys, values [][]byte) error {
	p := packs.Get().(*packed)
	defer packs.Put(p)
	p.pack(keys, values)
	var problem *C.char
	C.put_batch(e.db, e.write, chars(p.data), words(p.lengths), C.size_t(len(keys)), &problem)
	return rocksError(problem)
}

func (e *rocksEngine) Delete(key []byte) error { return e.deleteBatch([][]byte{key}) }

func (e *rocksEngine) deleteBatch(keys [][]byte) error {
	var p packed
	p.pack(keys)
	var problem *C.char
	C.delete_batch(e.db, e.write, chars(p.data), words(p.lengths), C.size_t(len(keys)), &problem)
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
	C.rocksdb_column_family_handle_destroy(e.family)
	C.rocksdb_close(e.db)
	C.rocksdb_options_destroy(e.opts)
	C.rocksdb_readoptions_destroy(e.read)
	C.rocksdb_readoptions_destroy(e.readRow)
	C.rocksdb_writeoptions_destroy(e.write)
	return nil
}

func (e *rocksEngine) NewReader(way int) (bench.Reader, error) {
	c := (*C.reader_t)(C.calloc(1, C.sizeof_reader_t))
	c.db, c.family, c.read, c.read_row, c.write = e.db, e.family, e.read, e.readRow, e.write
	if way == 1 {
		c.kept = C.rocksdb_create_iterator(e.db, e.read)
	}
	if way == 1 && e.readRow != nil {
		c.kept_row = C.rocksdb_create_iterator(e.db, e.readRow)
	}
	return &rocksReader{c: c}, nil
}
