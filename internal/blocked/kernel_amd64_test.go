//go:build !purego

package blocked

import "testing"

func TestKernelsFallBackWithoutAVX2(t *testing.T) {
	defer func(had bool) { hasAVX2 = had }(hasAVX2)
	hasAVX2 = false
	t.Run("blocks", TestKernelsMatchTheirPortableTwins)
	t.Run("slots", TestSlotKernelsMatchTheirPortableTwins)
}
