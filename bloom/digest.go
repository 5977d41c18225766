package bloom

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/winnow/winnow/internal/blocked"
)

// A Digest is a key that has been hashed. It lets one hash serve many filters,
// and lets integers and other types be keys without allocating.
//
// It is opaque so that a raw integer or a weak hash, which would crowd into a
// few blocks and ruin the rate, cannot be passed for one.
type Digest struct{ hash uint64 }

// DigestBytes returns the digest of key.
func DigestBytes(key []byte) Digest { return Digest{blocked.Hash(key)} }

// DigestString returns the digest of key's bytes.
func DigestString(key string) Digest { return Digest{xxhash.Sum64String(key)} }

// DigestUint64 returns the digest of key's eight bytes, little-endian. For any
// other type, pass a 64-bit hash of the value; it need not be well mixed.
func DigestUint64(key uint64) Digest {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], key)
	return DigestBytes(bytes[:])
}
