//go:build rocksdb

#include "rocksdb.h"

#include <arpa/inet.h>
#include <string.h>

static inline uint64_t rotated_word(const char *at, int bits) {
  uint64_t word;
  memcpy(&word, at, 8);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  word = __builtin_bswap64(word);
#endif
  return word << bits | word >> (-bits & 63);
}

// bench.Digest.
static inline uint64_t digest(rocksdb_slice_t s) {
  uint64_t x = 0;
  if (s.size >= 8) {
    size_t last = s.size - 8;
    x = rotated_word(s.data, 0) ^ rotated_word(s.data + last / 2, 21) ^ rotated_word(s.data + last, 43);
    for (size_t at = 64; at < last; at += 64) x += rotated_word(s.data + at, 0);
  } else {
    for (size_t i = 0; i < s.size; i++) x = x << 8 | (uint8_t)s.data[i];
  }
  return (x + s.size) * 0x9e3779b97f4a7c15;
}

// count adds the iterator's entry to t, and returns its key's digest.
static inline uint64_t count(tally_t *t, rocksdb_iterator_t *it, const uint32_t *checks) {
  uint64_t key = digest(rocksdb_iter_key_slice(it));
  t->entries++;
  t->key_digests += key;
  t->wrong_values += digest(rocksdb_iter_value_slice(it)) >> 32 != checks[key >> (64 - SLOT_BITS)];
  return key;
}

static int is_at(rocksdb_iterator_t *it, const char *key, size_t size) {
  if (!rocksdb_iter_valid(it)) return 0;
  rocksdb_slice_t at = rocksdb_iter_key_slice(it);
  return at.size == size && memcmp(at.data, key, size) == 0;
}

void release(reader_t *r, rocksdb_iterator_t *it, char **err) {
  rocksdb_iter_get_error(it, err);
  if (it != r->kept && it != r->kept_row) rocksdb_iter_destroy(it);
}

rocksdb_iterator_t *seek_row(reader_t *r, const char *prefix, size_t size) {
  rocksdb_iterator_t *it = r->kept_row ? r->kept_row : rocksdb_create_iterator(r->db, r->read_row);
  rocksdb_iter_seek(it, prefix, size);
  return it;
}

static int is_at_cell(rocksdb_iterator_t *it, const char *prefix, size_t size, uint32_t column) {
  rocksdb_slice_t at = rocksdb_iter_key_slice(it);
  uint32_t big_endian = htonl(column);
  return at.size == size + 4 && memcmp(at.data, prefix, size) == 0 && memcmp(at.data + size, &big_endian, 4) == 0;
}

// row plays an OP_ROW, or an OP_NO_ROW, which is a row of no cells.
static int row(reader_t *r, op_t op, const char *prefix, size_t size, const uint32_t *checks, char **err) {
  rocksdb_iterator_t *it = seek_row(r, prefix, size);
  tally_t t = {0};
  for (; rocksdb_iter_valid(it) && t.wrong_values == 0; rocksdb_iter_next(it)) {
    t.wrong_values += !is_at_cell(it, prefix, size, t.entries);
    count(&t, it, checks);
  }
  release(r, it, err);
  return t.entries == op.slot && t.wrong_values == 0;
}

static int seek(reader_t *r, op_t op, const char *key, size_t size, const uint32_t *checks, char **err) {
  rocksdb_iterator_t *it = r->kept ? r->kept : rocksdb_create_iterator(r->db, r->read);
  rocksdb_iter_seek(it, key, op.kind == OP_FIRST ? 0 : size);
  int right = is_at(it, key, size);
  tally_t t = {0};
  while (right) {
    uint64_t last = count(&t, it, checks);
    if (t.entries > op.steps) break;
    rocksdb_iter_next(it);
    if (!rocksdb_iter_valid(it)) {
      rocksdb_iter_seek_to_last(it);
      right = rocksdb_iter_valid(it) && digest(rocksdb_iter_key_slice(it)) == last;
      break;
    }
  }
  release(r, it, err);
  return right && t.wrong_values == 0;
}

int64_t get(reader_t *r, const char *key, size_t size, char **err) {
  size_t value_size = 0;
  unsigned char found = 0;
  int fits = rocksdb_get_into_buffer(r->db, r->read, key, size, r->value, MAX_VALUE_BYTES, &value_size, &found, err);
  if (found && !fits) *err = strdup("a value is larger than any that was stored");
  return found && fits ? (int64_t)value_size : -1;
}

void get_many(reader_t *r, const char *keys, const uint32_t *lengths, size_t n, int64_t *sizes, char **err) {
  rocksdb_set_perf_level(rocksdb_disable);
  rocksdb_slice_t *slices = malloc(n * sizeof *slices);
  rocksdb_pinnableslice_t **values = malloc(n * sizeof *values);
  char **errs = calloc(n, sizeof *errs);
  for (size_t i = 0; i < n; keys += lengths[i++]) slices[i] = (rocksdb_slice_t){keys, lengths[i]};
  rocksdb_batched_multi_get_cf_slice(r->db, r->read, r->family, n, slices, values, errs, false);
  size_t used = 0;
  for (size_t i = 0; i < n; i++) {
    sizes[i] = -1;
    if (errs[i]) {
      free(*err);
      *err = errs[i];
    }
    if (!values[i]) continue;
    size_t size;
    const char *value = rocksdb_pinnableslice_value(values[i], &size);
    if (used + size >= r->values_capacity) {
      r->values_capacity = 2 * (used + size) + 1;
      r->values = realloc(r->values, r->values_capacity);
    }
    memcpy(r->values + used, value, size);
    used += size;
    sizes[i] = size;
    rocksdb_pinnableslice_destroy(values[i]);
  }
  free(slices);
  free(values);
  free(errs);
}

size_t play(reader_t *r, const op_t *ops, size_t n, const char *keys, const char *pool, const uint32_t *starts,
            const uint32_t *ends, const uint32_t *checks, char **err) {
  rocksdb_set_perf_level(rocksdb_disable);  // for this thread, which may be new
  for (size_t i = 0; i < n; i++) {
    op_t op = ops[i];
    const char *key = keys + op.start;
    size_t size = op.end - op.start;
    int right = 1;
    if (op.kind == OP_MISS) {
      right = get(r, key, size, err) < 0;
    } else if (op.kind == OP_HIT) {
      int64_t found = get(r, key, size, err);
      right = found >= 0 && digest((rocksdb_slice_t){r->value, found}) >> 32 == checks[op.slot];
    } else if (op.kind == OP_PUT) {
      rocksdb_put(r->db, r->write, key, size, pool + starts[op.slot], ends[op.slot] - starts[op.slot], err);
    } else if (op.kind == OP_DELETE) {
      rocksdb_delete(r->db, r->write, key, size, err);
    } else if (op.kind == OP_SEEK || op.kind == OP_FIRST) {
      right = seek(r, op, key, size, checks, err);
    } else if (op.kind == OP_NO_ROW || op.kind == OP_ROW) {
      right = row(r, op, key, size, checks, err);
    }
    if (!right || *err) return i;
  }
  return n;
}

tally_t scan_all(reader_t *r, const uint32_t *checks, int backward, char **err) {
  rocksdb_set_perf_level(rocksdb_disable);
  rocksdb_iterator_t *it = rocksdb_create_iterator(r->db, r->read);
  tally_t t = {0};
  if (backward) {
    for (rocksdb_iter_seek_to_last(it); rocksdb_iter_valid(it); rocksdb_iter_prev(it)) count(&t, it, checks);
  } else {
    for (rocksdb_iter_seek_to_first(it); rocksdb_iter_valid(it); rocksdb_iter_next(it)) count(&t, it, checks);
  }
  release(r, it, err);
  return t;
}

void put_batch(rocksdb_t *db, rocksdb_writeoptions_t *write, const char *data, const uint32_t *lengths, size_t n,
               char **err) {
  rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
  for (; n > 0; n--, data += lengths[0] + lengths[1], lengths += 2) {
    rocksdb_writebatch_put(batch, data, lengths[0], data + lengths[0], lengths[1]);
  }
  rocksdb_write(db, write, batch, err);
  rocksdb_writebatch_destroy(batch);
}

void delete_batch(rocksdb_t *db, rocksdb_writeoptions_t *write, const char *keys, const uint32_t *lengths, size_t n,
                  char **err) {
  rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
  for (size_t i = 0; i < n; keys += lengths[i++]) rocksdb_writebatch_delete(batch, keys, lengths[i]);
  rocksdb_write(db, write, batch, err);
  rocksdb_writebatch_destroy(batch);
}

uint64_t add_to_table(rocksdb_sstfilewriter_t *table, const char *data, const uint32_t *lengths, size_t n, char **err) {
  for (; n > 0 && !*err; n--, data += lengths[0] + lengths[1], lengths += 2) {
    rocksdb_sstfilewriter_put(table, data, lengths[0], data + lengths[0], lengths[1], err);
  }
  uint64_t size;
  rocksdb_sstfilewriter_file_size(table, &size);
  return size;
}
