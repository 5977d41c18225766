//go:build !linux

package bench

import "errors"

const canEvict = false

func evict(string) error       { return errors.ErrUnsupported }
func processorCacheBytes() int { return 0 }

func allocateApart(size int) (memory []byte, release func() error, err error) {
	return make([]byte, size), func() error { return nil }, nil
}
