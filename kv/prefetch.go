package kv

import "unsafe"

// Prefetch starts loading the first cache lines of data, where the processor
// lets us. It reads nothing, so data may be changing.
func Prefetch[T any](data *T, lines int) { prefetch(unsafe.Pointer(data), lines) }
