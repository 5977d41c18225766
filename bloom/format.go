package bloom

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// Every kind is stored in one frame, with integers little-endian:
//
//	magic "WNBF" | version u8 | kind u8 | body | CRC-32C of all before it, u32
//
// A body is fields and arrays, as each kind's encode method lists them. An array is
//
//	blocks a key u8 | blocks u64 | 64 bytes for each block
//
// and a list of arrays starts with their number, a u8.
const (
	magic         = "WNBF"
	formatVersion = 1
	// reserveVersion is only for a Windowed that has something in reserve.
	reserveVersion = 2

	// chunkBlocks is how much is encoded, or read on trust, at a time.
	chunkBlocks = 1024
)

// ErrCorrupt is wrapped by the error for input that is damaged, cut short or
// not a filter.
var ErrCorrupt = errors.New("bloom: corrupt filter")

var errZero = errors.New("bloom: the filter is a zero value; make it with a constructor or decode into it")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type kind uint8

const (
	plainKind kind = iota + 1 // Concurrent too
	growingKind
	windowedKind
	countingKind
)

func (k kind) String() string {
	if k < plainKind || k > countingKind {
		return fmt.Sprintf("kind %d", uint8(k))
	}
	return [...]string{"Filter", "Growing", "Windowed", "Counting"}[k-plainKind]
}

func (k kind) latestVersion() int {
	if k == windowedKind {
		return reserveVersion
	}
	return formatVersion
}

// storable is a filter of any kind.
type storable interface {
	Bits() uint64
	kind() kind
	encode(*encoder)
	// decode reads a body. It changes the filter only if d.finish succeeds.
	decode(d *decoder)
	setZero()
}

func marshal(f storable) ([]byte, error) {
	size := f.Bits() / 8
	// Room for the framing too: a little for a small filter, enough for any large one.
	e := encoder{pending: make([]byte, 0, size+32+min(size/64, 1024))}
	if err := e.frame(f); err != nil {
		return nil, err
	}
	return e.pending, nil
}

func writeTo(w io.Writer, f storable) (int64, error) {
	e := encoder{w: w}
	err := e.frame(f)
	return e.written, err
}

func unmarshal(data []byte, f storable) error {
	d := decoder{r: bytes.NewReader(data), size: int64(len(data))}
	return d.frame(f)
}

func readFrom(r io.Reader, f storable) (int64, error) {
	d := decoder{r: r, size: unknownSize}
	err := d.frame(f)
	return d.read, err
}
