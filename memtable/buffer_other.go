//go:build !linux

package memtable

func (*slab) release() {}
