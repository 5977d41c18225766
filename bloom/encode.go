package bloom

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"time"

	"github.com/winnow/winnow/internal/blocked"
)

// An encoder writes a frame to w in chunks, or gathers it whole if w is nil.
type encoder struct {
	w        io.Writer
	pending  []byte
	checksum uint32 // of what has been written
	written  int64
	err      error
}

func (e *encoder) frame(f storable) error {
	if f.Bits() == 0 {
		return errZero
	}
	e.pending = append(append(e.pending, magic...), formatVersion, byte(f.kind()))
	f.encode(e)
	e.pending = binary.LittleEndian.AppendUint32(e.pending, crc32.Update(e.checksum, castagnoli, e.pending))
	e.flush()
	return e.err
}

func (e *encoder) uint8(v int)     { e.pending = append(e.pending, byte(v)) }
func (e *encoder) uint64(v uint64) { e.pending = binary.LittleEndian.AppendUint64(e.pending, v) }

// setVersion must come before the body, while the header is still pending.
func (e *encoder) setVersion(version byte) { e.pending[len(magic)] = version }

func (e *encoder) duration(d time.Duration) { e.uint64(uint64(d)) }

func (e *encoder) time(t time.Time) {
	e.uint64(uint64(t.Unix()))
	e.uint64(uint64(t.Nanosecond()))
}

func (e *encoder) array(a *blocked.Array) {
	e.uint8(a.BlocksPerKey)
	e.uint64(uint64(len(a.Blocks)))
	for i := 0; i < len(a.Blocks) && e.err == nil; i++ {
		e.pending = blocked.AppendBlocks(e.pending, []blocked.Block{a.Blocks[i].Load()})
		if len(e.pending) >= chunkBlocks*blocked.BlockBytes {
			e.flush()
		}
	}
}

func (e *encoder) arrays(arrays []blocked.Array) {
	e.uint8(len(arrays))
	for i := range arrays {
		e.array(&arrays[i])
	}
}

func (e *encoder) flush() {
	if e.w == nil || e.err != nil {
		return
	}
	n, err := e.w.Write(e.pending)
	if err == nil && n < len(e.pending) {
		err = io.ErrShortWrite
	}
	e.written, e.err = e.written+int64(n), err
	e.checksum = crc32.Update(e.checksum, castagnoli, e.pending)
	e.pending = e.pending[:0]
}
