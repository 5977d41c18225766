//go:build !amd64 || purego

package kv

import "unsafe"

func prefetch(unsafe.Pointer, int) {}
