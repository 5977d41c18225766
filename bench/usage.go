package bench

import (
	"io/fs"
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

// sectorBytes is the unit of block counts in stat and getrusage.
const sectorBytes = 512

// usage is what the process has spent so far.
type usage struct {
	cpu          time.Duration
	writtenBytes int64
}

// cpuTimeOf runs f, and returns the CPU time that it took.
func cpuTimeOf(f func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	start := threadCPU()
	f()
	return threadCPU() - start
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

// watch samples every so often, or more rarely if that would take over a
// hundredth of a core, as listing a very large store does.
func watch(every time.Duration, read func() footprint) *watcher {
	w := &watcher{read: read, done: make(chan struct{})}
	go func() {
		timer := time.NewTimer(every)
		defer timer.Stop()
		for {
			select {
			case <-timer.C:
				timer.Reset(max(every, 100*cpuTimeOf(func() { w.peak() })))
			case <-w.done:
				return
			}
		}
	}()
	return w
}

func watchMemory() *watcher { return watch(50*time.Millisecond, residentMemory) }

func watchDisk(dir string) *watcher {
	return watch(10*time.Millisecond, func() footprint { return footprint{disk: diskBytes(dir)} })
}

// peak takes one more sample and returns the peaks.
func (w *watcher) peak() footprint {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.read()
	w.most = footprint{max(w.most.anonymous, now.anonymous), max(w.most.mapped, now.mapped), max(w.most.disk, now.disk)}
	return w.most
}

// overlook takes no sample while f runs.
func (w *watcher) overlook(f func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return f()
}

func (w *watcher) stop() { w.done <- struct{}{} }

// diskBytes is the space that the files under dir take. A file that a live
// store deletes meanwhile counts for nothing.
func diskBytes(dir string) (total int64) {
	eachFile(dir, func(_ string, allocated int64) { total += allocated })
	return total
}

func eachFile(dir string, visit func(path string, allocated int64)) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			visit(path, allocatedBytes(info))
		}
		return nil
	})
}
