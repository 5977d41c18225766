package bloom

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"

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

const digestBytes = 8

// MarshalBinary returns the hash's eight bytes, little-endian.
func (d Digest) MarshalBinary() ([]byte, error) {
	return binary.LittleEndian.AppendUint64(nil, d.hash), nil
}

// UnmarshalBinary replaces d with what MarshalBinary returned.
func (d *Digest) UnmarshalBinary(data []byte) error {
	if len(data) != digestBytes {
		return fmt.Errorf("bloom: the digest has %d bytes; it must have %d", len(data), digestBytes)
	}
	d.hash = binary.LittleEndian.Uint64(data)
	return nil
}

// MarshalText returns what MarshalBinary does, in hexadecimal.
func (d Digest) MarshalText() ([]byte, error) {
	data, err := d.MarshalBinary()
	return hex.AppendEncode(nil, data), err
}

// UnmarshalText replaces d with what MarshalText returned.
func (d *Digest) UnmarshalText(text []byte) error {
	data, err := hex.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("bloom: reading a digest: %w", err)
	}
	return d.UnmarshalBinary(data)
}
