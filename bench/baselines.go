package bench

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/winnow/winnow/bloom"
)

// A baseline is the least that an operation could cost on this machine. It
// poses as an engine, so that the same loop times it.

// bare is the part of an engine that a baseline never uses.
type bare struct {
	Engine
	Reader
}

func (bare) Close() error { return nil }

func (s *session) measureBare(ctx context.Context, name string, open func(Setup) (Engine, error), makeJob func(*session) job) error {
	return s.aside(Driver{Name: name, Open: open}, s.Workload, nil, func(s *session) error {
		_, err := s.measure(ctx, name, makeJob(s))
		return err
	})
}

// bareProbe times one probe of one filter that holds the workload's keys.
func (s *session) bareProbe(ctx context.Context, name string) error {
	const rateAt12Bits = 0.0042
	return s.measureBare(ctx, name, func(Setup) (Engine, error) {
		filter, err := bloom.New(s.keys.count, rateAt12Bits)
		if err != nil {
			return nil, err
		}
		var key []byte
		for i := range s.keys.count {
			if i%4096 == 0 && ctx.Err() != nil {
				return nil, ctx.Err()
			}
			key = s.keys.stored(key[:0], i)
			filter.Add(key)
		}
		return &bareFilter{filter: filter}, nil
	}, func(s *session) job { return job{next: s.addMiss} })
}

type bareFilter struct {
	bare
	filter *bloom.Filter
	maybes int
}

func (f *bareFilter) NewReader(int) (Reader, error) { return f, nil }

func (f *bareFilter) Has(key []byte) (bool, error) {
	if f.filter.MayContain(key) {
		f.maybes++ // a store would now read a block
	}
	return false, nil
}

// bareSync times a write and an fdatasync in a file that is already written
// out, so that no metadata has to follow the data to the disk.
func (s *session) bareSync(ctx context.Context, name string) error {
	return s.measureBare(ctx, name, func(setup Setup) (Engine, error) {
		file, err := os.Create(filepath.Join(setup.Dir, "log"))
		if err != nil {
			return nil, err
		}
		// A page at a time: after one large write, the page cache would track
		// the file in large units, and each sync would pay for that.
		page := make([]byte, os.Getpagesize())
		for size := 0; size < bareLogBytes && err == nil; size += len(page) {
			_, err = file.Write(page)
		}
		err = errors.Join(err, file.Sync())
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		return &bareLog{file: file}, nil
	}, func(s *session) job { return job{next: s.addInsert} })
}

const bareLogBytes = 16 << 20

type bareLog struct {
	bare
	file   *os.File
	offset int64
	record []byte
}

func (l *bareLog) NewReader(int) (Reader, error) { return bare{}, nil }

func (l *bareLog) Close() error { return l.file.Close() }

func (l *bareLog) Put(key, value []byte) error {
	l.record = append(append(l.record[:0], key...), value...)
	if l.offset+int64(len(l.record)) > bareLogBytes {
		l.offset = 0
	}
	if _, err := l.file.WriteAt(l.record, l.offset); err != nil {
		return err
	}
	l.offset += int64(len(l.record))
	return syncData(l.file)
}
