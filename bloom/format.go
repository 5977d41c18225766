package bloom

import (
	"bytes"
	"encoding/binary"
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
//	lines a key u8 | lines u64 | 64 bytes for each line
const (
	magic         = "WNBF"
	formatVersion = 1

	// chunkLines is how much is encoded, or read on trust, at a time.
	chunkLines = 1024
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

// storable is a filter of any kind.
type storable interface {
	Bits() uint64
	kind() kind
	encode(*encoder)
	// decode reads a body. It changes the filter only if d.finish succeeds.
	decode(d *decoder)
}

func marshal(f storable) ([]byte, error) {
	const usualFraming = 32
	e := encoder{pending: make([]byte, 0, f.Bits()/8+usualFraming)}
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

func (e *encoder) array(a *Array) {
	e.uint8(a.LinesPerKey)
	e.uint64(uint64(len(a.Lines)))
	for i := 0; i < len(a.Lines) && e.err == nil; i++ {
		e.pending = AppendLines(e.pending, []Line{a.Lines[i].load()})
		if len(e.pending) >= chunkLines*LineBytes {
			e.flush()
		}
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

const unknownSize = -1

// A decoder reads one frame and not a byte more. After an error it reads zeros.
type decoder struct {
	r        io.Reader
	size     int64 // of the whole input, or unknownSize
	read     int64
	checksum uint32
	buffer   []byte
	err      error
}

func (d *decoder) frame(f storable) error {
	d.require(string(d.next(len(magic))) == magic, "it does not start as a filter does")
	version, stored := d.uint8(), kind(d.uint8())
	switch {
	case d.err != nil:
	case version != formatVersion:
		d.corrupt(fmt.Sprintf("its format version is %d, and this release reads %d", version, formatVersion))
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
		if betweenFrames := d.read == 0 && d.size == unknownSize; ended && !betweenFrames {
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

func (d *decoder) array() Array {
	linesPerKey, claimed := d.uint8(), d.uint64()
	d.require(linesPerKey >= 1 && linesPerKey <= MaxLinesPerKey, "its lines for each key are out of range")
	if !d.require(claimed >= 1 && claimed <= uint64(maxLines), "its size is out of range") {
		return Array{}
	}
	var lines []Line
	for total := int(claimed); len(lines) < total; {
		n := min(total-len(lines), chunkLines)
		stored := d.next(n * LineBytes)
		if d.err != nil {
			return Array{}
		}
		if len(lines)+n > cap(lines) {
			lines = append(make([]Line, 0, d.room(len(lines)+n, total)), lines...)
		}
		lines = lines[:len(lines)+n]
		DecodeLines(lines[len(lines)-n:], stored)
	}
	return Array{Lines: lines, LinesPerKey: linesPerKey}
}

// room returns how many of total lines to allocate once some have arrived.
// The total may be a lie, so room stays within four times what is known to
// exist. Reaching it by quarters keeps the last copy small.
func (d *decoder) room(arrived, total int) int {
	if d.size != unknownSize {
		arrived += int((d.size - d.read) / LineBytes)
	}
	for total/4 >= arrived {
		total /= 4
	}
	return total
}
