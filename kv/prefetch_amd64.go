//go:build !purego

package kv

import "unsafe"

//go:noescape
func prefetch(data unsafe.Pointer, lines int)
