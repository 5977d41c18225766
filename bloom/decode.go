package bloom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/winnow/winnow/internal/blocked"
)

const unknownSize = -1

// A decoder reads one frame and not a byte more. After an error it reads zeros.
type decoder struct {
	r        io.Reader
	size     int64 // of the whole input, or unknownSize
	read     int64
	version  int
	checksum uint32
	buffer   []byte
	err      error
}

func (d *decoder) frame(f storable) error {
	d.require(string(d.next(len(magic))) == magic, "it does not start as a filter does")
	d.version = d.uint8()
	stored := kind(d.uint8())
	switch {
	case d.err != nil:
	case d.version < formatVersion || d.version > stored.latestVersion():
		d.corrupt(fmt.Sprintf("its format version is %d, and this release reads up to %d", d.version, stored.latestVersion()))
	case stored != f.kind():
		d.corrupt(fmt.Sprintf("it holds a %v, not a %v", stored, f.kind()))
	default:
		f.decode(d)
	}
	return d.err
}

// finish reads the checksum, and reports whether the frame was sound.
func (d *decoder) finish() bool {
	want := d.checksum
	d.require(binary.LittleEndian.Uint32(d.next(4)) == want, "its checksum does not match")
	return d.require(d.size == unknownSize || d.read == d.size, "more bytes follow it")
}

// require reports whether all is well so far, ok included.
func (d *decoder) require(ok bool, otherwise string) bool {
	if !ok && d.err == nil {
		d.corrupt(otherwise)
	}
	return d.err == nil
}

func (d *decoder) corrupt(why string) { d.err = fmt.Errorf("%w: %s", ErrCorrupt, why) }

// next returns n bytes, which are good until the next call.
func (d *decoder) next(n int) []byte {
	if cap(d.buffer) < n {
		d.buffer = make([]byte, max(n, 8))
	}
	data := d.buffer[:n]
	if d.err == nil {
		n, err := io.ReadFull(d.r, data)
		d.read += int64(n)
		d.checksum = crc32.Update(d.checksum, castagnoli, data[:n])
		d.err = err
		ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		betweenFrames := d.read == 0 && d.size == unknownSize
		if ended && !betweenFrames {
			d.err = fmt.Errorf("%w: %w after %d bytes", ErrCorrupt, io.ErrUnexpectedEOF, d.read)
		}
	}
	if d.err != nil {
		clear(data)
	}
	return data
}

func (d *decoder) uint8() int     { return int(d.next(1)[0]) }
func (d *decoder) uint64() uint64 { return binary.LittleEndian.Uint64(d.next(8)) }

const timesOutOfRange = "its times are out of range"

func (d *decoder) duration() time.Duration {
	duration := time.Duration(d.uint64())
	d.require(duration >= 0, timesOutOfRange)
	return duration
}

func (d *decoder) time() time.Time {
	seconds, nanoseconds := int64(d.uint64()), d.uint64()
	d.require(nanoseconds < 1e9, timesOutOfRange)
	return time.Unix(seconds, int64(nanoseconds))
}

func (d *decoder) array() blocked.Array {
	blocksPerKey, claimed := d.uint8(), d.uint64()
	d.require(blocksPerKey >= 1 && blocksPerKey <= blocked.MaxBlocksPerKey, "its blocks for each key are out of range")
	if !d.require(claimed >= 1 && claimed <= uint64(maxBlocks), "its size is out of range") {
		return blocked.Array{}
	}
	var blocks []blocked.Block
	for total := int(claimed); len(blocks) < total; {
		n := min(total-len(blocks), chunkBlocks)
		stored := d.next(n * blocked.BlockBytes)
		if d.err != nil {
			return blocked.Array{}
		}
		if len(blocks)+n > cap(blocks) {
			blocks = append(shape{blocks: d.room(len(blocks)+n, total)}.makeArray().Blocks[:0], blocks...)
		}
		blocks = blocks[:len(blocks)+n]
		blocked.DecodeBlocks(blocks[len(blocks)-n:], stored)
	}
	return blocked.Array{Blocks: blocks, BlocksPerKey: blocksPerKey}
}

func (d *decoder) arrays(least, most int) (arrays []blocked.Array) {
	n := d.uint8()
	d.require(n >= least && n <= most, "its number of parts is out of range")
	for len(arrays) < n && d.err == nil {
		arrays = append(arrays, d.array())
	}
	return arrays
}

// room returns how many of total blocks to allocate once some have arrived.
// The total may be a lie, so room stays within four times what is known to
// exist. Reaching it by quarters keeps the last copy small.
func (d *decoder) room(arrived, total int) int {
	if d.size != unknownSize {
		arrived += int((d.size - d.read) / blocked.BlockBytes)
	}
	for total/4 >= arrived {
		total /= 4
	}
	return total
}
