package bench

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
)

// A storeState is what a phase needs of the loaded store and the caches above it.
type storeState int

const (
	anyState storeState = iota
	// warm is open with the run's cache, read through, and in the page cache.
	warm
	// cold is open with a small cache, which holds its filters and indexes.
	cold
)

func (s *session) prepare(ctx context.Context, want storeState) error {
	switch {
	case want == cold && s.state != cold:
		return s.step(ctx, "open", (*session).openCold)
	case want == warm && s.state != warm:
		return s.step(ctx, "check", (*session).openWarm)
	case want == warm:
		pullIntoPageCache(s.setup.Dir)
	}
	return nil
}

// settled opens the store if it is closed, and waits for its background work.
func (s *session) settled(ctx context.Context) error {
	if s.engine == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	return s.engine.Settle(ctx)
}

// settledWith is settled for a store whose block cache has the given size.
func (s *session) settledWith(ctx context.Context, cacheBytes int64) error {
	if s.setup.CacheBytes != cacheBytes {
		if err := s.close(); err != nil {
			return err
		}
		s.setup.CacheBytes = cacheBytes
	}
	if err := s.settled(ctx); err != nil {
		return err
	}
	pullIntoPageCache(s.setup.Dir)
	return nil
}

func (s *session) openWarm(ctx context.Context) error {
	if err := s.settledWith(ctx, s.CacheBytes); err != nil {
		return err
	}
	s.state = warm
	return s.checkAll(ctx)
}

// openCold reads enough keys for an engine to load what it loads lazily, and to
// fill its cache, as in a store that has long been open.
func (s *session) openCold(ctx context.Context) error {
	const dataBytes, bytesPerKey = 64 << 20, 4
	if err := s.settledWith(ctx, min(s.CacheBytes, dataBytes+bytesPerKey*int64(s.Workload.Keys))); err != nil {
		return err
	}
	s.state = cold
	if _, err := s.once(ctx, s.hits(), forever, s.Workload.Keys/200); err != nil {
		return err
	}
	return syncFiles(s.setup.Dir) // only clean pages can be evicted
}

// missesPerEviction is few enough that hardly two of their reads share a page.
const missesPerEviction = 1024

// evicted drops the store's files from the page cache ahead of every chunk
// operations of a job's goroutines.
func evicted(makeJob func(*session) job, chunk int) func(*session) job {
	return func(s *session) job {
		j := makeJob(s)
		j.chunk, j.before = chunk, func() error { return evict(s.setup.Dir) }
		return j
	}
}

// missesPerFlush is few enough to find little of a filter back in the processor's
// cache, and enough that fetching the engine's code again counts for little.
const missesPerFlush = 4096

// flushed times a job with the processor's caches flushed again and again, by
// writing to four times as much memory as the largest of them holds.
func flushed(makeJob func(*session) job) timing {
	return func(s *session, ctx context.Context, name string) error {
		return s.memory.overlook(func() error {
			ballast, release, err := allocateApart(4 * max(processorCacheBytes(), 32<<20))
			if err != nil {
				return err
			}
			j := makeJob(s)
			j.chunk = missesPerFlush
			j.before = func() error {
				touchOnEveryCore(ballast)
				return nil
			}
			_, err = s.measure(ctx, name, j)
			return errors.Join(err, release())
		})
	}
}

func touchOnEveryCore(memory []byte) {
	const cacheLineBytes = 64
	var cores sync.WaitGroup
	for part := range slices.Chunk(memory, len(memory)/min(runtime.GOMAXPROCS(0), runtime.NumCPU())+1) {
		cores.Go(func() {
			for i := 0; i < len(part); i += cacheLineBytes {
				part[i]++
			}
		})
	}
	cores.Wait()
}

// pullIntoPageCache reads the files under dir. Some systems evict idle pages
// though memory is free, and a warm phase would then time the disk.
func pullIntoPageCache(dir string) {
	buf := make([]byte, 1<<20)
	_ = eachOpenFile(dir, func(file *os.File, allocated int64) (err error) { // a file that is shorter ends in EOF
		for offset := int64(0); offset < allocated && err == nil; offset += int64(len(buf)) {
			_, err = file.ReadAt(buf, offset)
		}
		return err
	})
}

func syncFiles(dir string) error {
	return eachOpenFile(dir, func(file *os.File, _ int64) error { return file.Sync() })
}

// eachOpenFile visits every file under dir, but for those that the engine has just deleted.
func eachOpenFile(dir string, visit func(file *os.File, allocated int64) error) (all error) {
	eachFile(dir, func(path string, allocated int64) {
		file, err := os.Open(path)
		if err == nil {
			err = errors.Join(visit(file, allocated), file.Close())
		}
		if !errors.Is(err, os.ErrNotExist) {
			all = errors.Join(all, err)
		}
	})
	return all
}
