package blocked

import (
	"testing"
	"unsafe"
)

func TestASlabsArraysAreEmptyAlignedAndApart(t *testing.T) {
	slab := Slab{ExpectedBytes: 5 << 20}
	var arrays []Array
	for i, blocks := range []int{0, 1, 20_000, 30_000, 40_000, 7, 100_000} {
		array := slab.MakeArray(blocks, 1)
		if len(array.Blocks) != max(blocks, 1) || uintptr(unsafe.Pointer(&array.Blocks[0]))%BlockBytes != 0 {
			t.Fatalf("%d blocks at %p, want %d", len(array.Blocks), &array.Blocks[0], blocks)
		}
		for j := range array.Blocks {
			array.Blocks[j][0] += uint64(i + 1)
		}
		arrays = append(arrays, array)
	}
	for i, array := range arrays {
		for _, block := range array.Blocks {
			if block != (Block{uint64(i + 1)}) {
				t.Fatalf("array %d has %v", i, block)
			}
		}
	}
	if &arrays[0].Blocks[0] != (*Block)(unsafe.Add(unsafe.Pointer(&arrays[1].Blocks[0]), -BlockBytes)) {
		t.Error("the first two arrays are not side by side")
	}
}
