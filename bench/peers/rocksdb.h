//go:build rocksdb

// The timed loops for RocksDB. They mirror the harness's own, in
// bench/script.go and bench/rows.go, check for check.

#include <rocksdb/c.h>
#include <stdint.h>
#include <stdlib.h>

enum { SLOT_BITS = 12, MAX_VALUE_BYTES = 1025 << 10 };

// bench.OpKind and bench.Op.
enum { OP_MISS, OP_HIT, OP_PUT, OP_MODIFY, OP_DELETE, OP_SEEK, OP_FIRST, OP_NO_ROW, OP_ROW };
typedef struct {
  uint32_t start, end;
  uint16_t slot;
  uint8_t kind, steps;
} op_t;

// bench.Tally.
typedef struct {
  uint64_t entries, key_digests, wrong_values;
} tally_t;

typedef struct {
  rocksdb_t *db;
  rocksdb_column_family_handle_t *family;
  rocksdb_readoptions_t *read, *read_row;
  rocksdb_writeoptions_t *write;
  rocksdb_iterator_t *kept, *kept_row;  // may be NULL
  char *values;  // get_many's, end to end
  size_t values_capacity;
  char value[MAX_VALUE_BYTES];
} reader_t;

// play returns the index of the first op that failed or got a wrong answer, or n.
size_t play(reader_t *r, const op_t *ops, size_t n, const char *keys, const char *pool, const uint32_t *starts,
            const uint32_t *ends, const uint32_t *checks, char **err);

tally_t scan_all(reader_t *r, const uint32_t *checks, int backward, char **err);

// seek_row returns an iterator that has sought a prefix through the prefix
// filters, and ends where the prefix does. It goes to release.
rocksdb_iterator_t *seek_row(reader_t *r, const char *prefix, size_t size);

// release reports an iterator's error, and destroys it unless it is kept.
void release(reader_t *r, rocksdb_iterator_t *it, char **err);

// get reads a key's value into r->value, and returns its size, or -1 if it is missing.
int64_t get(reader_t *r, const char *key, size_t size, char **err);

// get_many takes keys end to end, with the length of each. It reads their values
// into r->values, and sets the size of each, or -1 if it is missing.
void get_many(reader_t *r, const char *keys, const uint32_t *lengths, size_t n, int64_t *sizes, char **err);

void delete_batch(rocksdb_t *db, rocksdb_writeoptions_t *write, const char *keys, const uint32_t *lengths, size_t n,
                  char **err);

// put_batch takes keys and values in turn, end to end, with the length of each.
void put_batch(rocksdb_t *db, rocksdb_writeoptions_t *write, const char *data, const uint32_t *lengths, size_t n,
               char **err);

// add_to_table takes entries as put_batch does, and returns the table's size so far.
uint64_t add_to_table(rocksdb_sstfilewriter_t *table, const char *data, const uint32_t *lengths, size_t n, char **err);
