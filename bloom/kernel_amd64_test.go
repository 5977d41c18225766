//go:build !purego

package bloom

import "testing"

func TestKernelsFallBackWithoutAVX2(t *testing.T) {
	defer func(had bool) { hasAVX2 = had }(hasAVX2)
	hasAVX2 = false
	t.Run("lines", TestKernelsMatchTheirPortableTwins)
	t.Run("keys", TestKeyKernelsMatchTheirPortableTwins)
	t.Run("slots", TestSlotKernelsMatchTheirPortableTwins)
}
