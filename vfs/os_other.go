//go:build !linux

package vfs

import "os"

// plainWriter reserves nothing, so a full disk shows when it is written to.
type plainWriter struct{ *os.File }

func (plainWriter) Reserve(int64) error { return nil }

func newWriter(file *os.File, _ Use) Writer { return plainWriter{file} }
func newReader(file *pooledFile) Reader     { return file }
