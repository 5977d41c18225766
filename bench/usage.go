package bench

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// usage is what the process has spent so far.
type usage struct {
	cpu          time.Duration
	writtenBytes int64
}

// footprint is what the process and its store occupy, in bytes.
type footprint struct {
	anonymous int64
	mapped    int64 // resident pages of files, which the system can take back
	disk      int64
}

// A watcher samples a footprint in the background, and keeps the peaks.
type watcher struct {
	read func() footprint
	done chan struct{}

	mu   sync.Mutex
	most footprint
}

func watch(every time.Duration, read func() footprint) *watcher {
	w := &watcher{read: read, done: make(chan struct{})}
	go func() {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				w.peak()
			case <-w.done:
				return
			}
		}
	}()
	return w
}

func watchMemory() *watcher { return watch(50*time.Millisecond, residentMemory) }

// peak takes one more sample and returns the peaks.
func (w *watcher) peak() footprint {
	now := w.read()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.most = footprint{max(w.most.anonymous, now.anonymous), max(w.most.mapped, now.mapped), max(w.most.disk, now.disk)}
	return w.most
}

func (w *watcher) stop() { w.done <- struct{}{} }

// diskBytes is the space that the files under dir take. A file that a live
// store deletes meanwhile counts for nothing.
func diskBytes(dir string) (total int64) {
	eachFile(dir, func(_ string, allocated int64) { total += allocated })
	return total
}

// pullIntoPageCache reads the files under dir. Some systems evict idle pages
// though memory is free, and a warm phase would then time the disk.
func pullIntoPageCache(dir string) {
	buf := make([]byte, 1<<20)
	eachFile(dir, func(path string, allocated int64) {
		if file, err := os.Open(path); err == nil { // the engine may have just deleted it
			for offset := int64(0); offset < allocated && err == nil; offset += int64(len(buf)) {
				_, err = file.ReadAt(buf, offset)
			}
			_ = file.Close() // only read
		}
	})
}

func eachFile(dir string, visit func(path string, allocated int64)) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			visit(path, allocatedBytes(info))
		}
		return nil
	})
}
