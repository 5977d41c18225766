package records

import (
	"fmt"
	"math"

	"github.com/edsrzf/mmap-go"
)

// heapStepBytes is room for the Go heap to grow once more.
const heapStepBytes = 80 << 20

// storedCopies is how many times over a store holds a value on its way to a table.
const storedCopies = 5

// hugeBuffer holds a record that is too long for a batch. It lies outside the Go heap,
// which would keep each outgrown buffer, and ends the program if it cannot grow.
type hugeBuffer struct{ memory mmap.MMap }

func (h *hugeBuffer) inUse() bool { return h.memory != nil }

// hold returns text at the start of a buffer of at least size bytes. The text may be in the buffer now.
func (h *hugeBuffer) hold(text []byte, size int) ([]byte, error) {
	if size <= len(h.memory) {
		if len(text) > 0 && &text[0] != &h.memory[0] {
			copy(h.memory, text)
		}
		return h.memory[:len(text)], nil
	}
	larger, err := mapMemory(capacityFor(size))
	if err != nil { // a smaller step may still hold the record
		larger, err = mapMemory(size + size/4)
	}
	if err != nil {
		return nil, fmt.Errorf("there is not enough memory for a record of over %d MiB: %w", len(text)>>20, err)
	}
	copy(larger, text)
	h.release()
	h.memory = larger
	return larger[:len(text)], nil
}

func (h *hugeBuffer) release() {
	if h.inUse() {
		_ = h.memory.Unmap() // it fails only for what is not a mapping
	}
}

// mapMemory takes size bytes, if that leaves room for the heap.
func mapMemory(size int) (mmap.MMap, error) {
	if err := checkRoom(size); err != nil {
		return nil, err
	}
	return mmap.MapRegion(nil, size, mmap.COPY, mmap.ANON, 0)
}

// checkRoom reports whether the process may have size more bytes.
func checkRoom(size int) error {
	trial, err := mmap.MapRegion(nil, size+heapStepBytes, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		return err
	}
	return trial.Unmap()
}

// checkRoomToCopy refuses a huge record if the copies that it will need would end the program.
func checkRoomToCopy(text []byte, copies int) error {
	if len(text) < ordinaryBytes {
		return nil
	}
	if err := checkRoom(min(len(text), math.MaxInt/2/copies) * copies); err != nil {
		return fmt.Errorf("there is not enough memory for a record of %d MiB: %w", len(text)>>20, err)
	}
	return nil
}
