package sstable

import (
	"encoding/binary"
	"slices"

	"github.com/golang/snappy"

	"github.com/winnow/winnow/kv"
)

// A block is two sections. The first holds its keys, each as the part that
// differs from the key before; the second holds its values, end to end. So Has,
// a false positive and a scan of keys decompress nothing.

// blockBytes is where a block ends. Small blocks make a read that the cache
// cannot serve cheap; larger ones compress better.
const blockBytes = 2 << 10

// largeBlockBytes takes fewer checksums and a smaller index, and keeps within maxKeysBytes.
const largeBlockBytes = 8 << 10

// maxKeysBytes bounds a keys section before its last key, and so the memory
// that decoding one takes.
const maxKeysBytes = 16 << 10

// An entry's tag is its value's length, then one of these in tagBits.
const (
	tagPut = iota
	tagExpiring
	tagTombstone
	tagApart // with an expiry, which may be Never, and a pointer in place of a length

	tagBits = 2
)

// A values section starts with one of these.
const (
	codecNone = iota
	codecSnappy
)

type blockBuilder struct {
	keys, values []byte
	expiry       kv.Time // the last one; the next is stored as a difference
}

func (b *blockBuilder) size() int { return len(b.keys) + len(b.values) }

func (b *blockBuilder) reset() { *b = blockBuilder{keys: b.keys[:0], values: b.values[:0]} }

// add adds an entry whose key shares so many bytes with the one before.
func (b *blockBuilder) add(entry *kv.Entry, shared int, value []byte) {
	tag := uint64(len(value)) << tagBits
	if entry.Kind == kv.Delete {
		tag = tagTombstone
	} else if entry.Apart {
		tag = tagApart
	} else if entry.Expiry != kv.Never {
		tag |= tagExpiring
	}
	keys := binary.AppendUvarint(b.keys, uint64(shared))
	keys = binary.AppendUvarint(keys, uint64(len(entry.Key)-shared))
	keys = binary.AppendUvarint(keys, tag)
	if tag&tagExpiring != 0 {
		keys = binary.AppendVarint(keys, int64(entry.Expiry-b.expiry))
		b.expiry = entry.Expiry
	}
	if tag == tagApart {
		keys = append(append(keys, byte(len(entry.Value))), entry.Value...)
	}
	b.keys = append(keys, entry.Key[shared:]...)
	b.values = append(b.values, value...)
}

// appendValues appends a values section, compressed if that saves an eighth.
func appendValues(dst, values []byte, compress bool) []byte {
	if compress {
		dst = slices.Grow(dst, 1+snappy.MaxEncodedLen(len(values)))
		if n := len(snappy.Encode(dst[len(dst)+1:cap(dst)], values)); n <= len(values)-len(values)/8 {
			return append(dst, codecSnappy)[:len(dst)+1+n]
		}
	}
	return append(append(dst, codecNone), values...)
}

// decodeValues returns the values of a section, from the section itself or from *buf.
func decodeValues(section []byte, buf *[]byte) (values []byte, ok bool) {
	if len(section) == 0 || section[0] > codecSnappy {
		return nil, false
	}
	if section[0] == codecNone {
		return section[1:], true
	}
	// Snappy's densest form is 64 bytes from 3, so a greater length is false.
	n, err := snappy.DecodedLen(section[1:])
	if err != nil || n/22 > len(section) {
		return nil, false
	}
	values, err = snappy.Decode(resize(buf, n), section[1:])
	return values, err == nil
}

// resize makes *buf n bytes long, without keeping its contents.
func resize(buf *[]byte, n int) []byte {
	if cap(*buf) < n {
		*buf = make([]byte, n, n+min(n, blockBytes))
	}
	*buf = (*buf)[:n]
	return *buf
}

// A keyScanner steps through a keys section.
type keyScanner struct {
	keys []byte
	keyPlace
}

// A keyPlace is one entry of a keys section. Its key is shared bytes of the
// last, and then keys[suffix:at].
type keyPlace struct {
	shared, suffix int
	at             int // past the section if that is malformed
	tag, valueEnd  uint64
	lastExpiry     kv.Time
	pointer        int // if the value is apart, its pointer is keys[pointer:suffix]
}

func (p *keyPlace) keyBytes() int      { return p.shared + p.at - p.suffix }
func (p *keyPlace) valueStart() uint64 { return p.valueEnd - p.tag>>tagBits }

func (p *keyPlace) valueBytes() int { return int(p.tag >> tagBits) }

// describe sets entry's kind and expiry, and its pointer if it has one.
func (s *keyScanner) describe(entry *kv.Entry) {
	entry.Kind, entry.Apart, entry.Expiry = kv.Put, false, kv.Never
	switch {
	case s.tag&(tagExpiring|tagTombstone) == tagPut:
	case s.tag == tagApart:
		entry.Apart, entry.Value, entry.Expiry = true, s.keys[min(s.pointer, s.suffix):s.suffix], s.lastExpiry
	case s.tag&tagTombstone != 0:
		entry.Kind = kv.Delete
	default:
		entry.Expiry = s.lastExpiry
	}
}

func (s *keyScanner) next() bool {
	keys, at := s.keys, s.at
	if at >= len(keys) {
		return false
	}
	var shared, length uint64
	if at+1 < len(keys) && keys[at]|keys[at+1] < 0x80 { // as for all keys under 128 bytes
		shared, length, at = uint64(keys[at]), uint64(keys[at+1]), at+2
	} else {
		shared, at = kv.Uvarint(keys, at)
		length, at = kv.Uvarint(keys, at)
	}
	tag, at := kv.Uvarint(keys, at)
	if tag&tagExpiring != 0 {
		var zigzag uint64
		zigzag, at = kv.Uvarint(keys, at)
		s.lastExpiry += kv.Time(zigzag>>1) ^ -kv.Time(zigzag&1)
		if tag == tagApart && at < len(keys) {
			s.pointer, at = at+1, at+1+int(keys[at])
		}
	}
	if shared > uint64(s.keyBytes()) || length > kv.MaxKeyBytes || tag>>tagBits > kv.MaxValueBytes || at > maxKeysBytes {
		s.at = len(keys) + 1
		return false
	}
	s.shared, s.suffix, s.at, s.tag = int(shared), at, at+int(length), tag
	s.valueEnd += tag >> tagBits
	return s.at <= len(keys)
}

// rebuild turns key, which starts as the entry before this one does, into this
// entry's key.
func (s *keyScanner) rebuild(key []byte) []byte {
	return append(key[:s.shared], s.keys[s.suffix:s.at]...)
}

func (s *keyScanner) malformed() bool { return s.at > len(s.keys) }

// seek stops at the first entry that is not below key. It returns 0 if that is
// key, 1 if it is above, and -1 if there is none.
//
// It rebuilds no key, and compares few. An entry that shares more with the last
// than key did is below key, as the last was; one that shares less is above.
func (s *keyScanner) seek(key []byte) int {
	for matched := 0; s.next(); {
		if s.shared > matched {
			continue
		} else if s.shared < matched {
			return 1
		}
		suffix, rest := s.keys[s.suffix:s.at], key[matched:]
		n := kv.SharedPrefix(suffix, rest)
		if n == len(rest) || n < len(suffix) && suffix[n] > rest[n] {
			return min(len(suffix)-n, 1)
		}
		matched += n
	}
	return -1
}
