//go:build !linux

package bench

import (
	"io/fs"
	"os"
	"time"
)

// A zero from these leaves its figure out of the result.

func processUsage() usage                   { return usage{} }
func threadCPU() time.Duration              { return 0 }
func residentMemory() footprint             { return footprint{} }
func cpuModel() string                      { return "" }
func allocatedBytes(info fs.FileInfo) int64 { return info.Size() }
func syncData(file *os.File) error          { return file.Sync() }
