//go:build !linux

package cli

// lockHolder cannot name the process, as only Linux tells who holds a lock.
func lockHolder(string) string { return unknownHolder }
