package cache

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/winnow/winnow/internal/blocked"
)

// A string that is too long for one item is kept in pieces, each after its name and its place.
const (
	pieceHeaderBytes = 24
	pieceBytes       = MaxItemBytes - pieceHeaderBytes
	// No string takes more than the ring divided by longShare.
	longShare = 16
)

// A Name stands for one long string, for good.
type Name [2]uint64

func (n Name) piece(at int) (header [pieceHeaderBytes]byte, hash uint64) {
	binary.LittleEndian.PutUint64(header[:], n[0])
	binary.LittleEndian.PutUint64(header[8:], n[1])
	binary.LittleEndian.PutUint64(header[16:], uint64(at))
	return header, blocked.Hash(header[:])
}

// AppendLong appends a string of so many bytes, if all of it is there.
func (c *Cache) AppendLong(dst []byte, name Name, size int) (_ []byte, ok bool) {
	start := len(dst)
	want, hash := name.piece(0)
	for at := 0; at < size; at += pieceBytes {
		n := min(size-at, pieceBytes)
		item, ok := c.Find(hash, pieceHeaderBytes)
		var header [pieceHeaderBytes]byte
		if !ok || item.Len != pieceHeaderBytes+n || !item.copyTo(header[:], 0) || !bytes.Equal(header[:], want[:]) {
			return dst[:start], false
		}
		want, hash = name.piece(at + pieceBytes)
		c.Prefetch(hash)
		dst = slices.Grow(dst, size-at)[:start+at+n]
		if !item.copyTo(dst[start+at:], pieceHeaderBytes) {
			return dst[:start], false
		}
	}
	return dst, true
}

// OfferLong offers a string, and keeps it if it is admitted.
func (c *Cache) OfferLong(name Name, data []byte) {
	if _, hash := name.piece(0); uint64(len(data)) > 8*c.ringWords()/longShare || !c.OfferLarge(hash) || !c.writing.TryLock() {
		return
	}
	defer c.writing.Unlock()
	for at := 0; at < len(data); at += pieceBytes {
		header, hash := name.piece(at)
		c.scratch = append(append(c.scratch[:0], header[:]...), data[at:min(at+pieceBytes, len(data))]...)
		c.keep(hash, c.scratch)
	}
}
