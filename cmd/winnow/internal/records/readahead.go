package records

import (
	"bytes"
	"context"
	"io"
	"sync"
)

// pipeBytes is what a pipe holds.
const pipeBytes = 64 << 10

// readAhead gathers the small reads of a pipe or a decoder while the records before
// them are in use. So a fast source fills large batches, and a slow one is not waited for.
type readAhead struct {
	mu      sync.Mutex
	changed sync.Cond
	buf     bytes.Buffer
	err     error // comes after buf
}

// newReadAhead reads src until it fails, or until ctx has ended and a Read returns.
func newReadAhead(ctx context.Context, src io.Reader) *readAhead {
	r := new(readAhead)
	r.changed.L = &r.mu
	stop := context.AfterFunc(ctx, func() { r.add(nil, ctx.Err()) })
	go func() {
		defer stop()
		chunk := make([]byte, pipeBytes)
		for more := true; more; {
			n, err := src.Read(chunk)
			more = r.add(chunk[:n], err)
		}
	}()
	return r
}

// add appends what was read, waits for room, and reports whether to read on.
func (r *readAhead) add(chunk []byte, err error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.buf.Write(chunk)
		r.err = err
	}
	r.changed.Broadcast()
	for r.buf.Len() >= maxReadBytes && r.err == nil {
		r.changed.Wait()
	}
	return r.err == nil
}

func (r *readAhead) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.buf.Len() == 0 && r.err == nil {
		r.changed.Wait()
	}
	if r.buf.Len() == 0 {
		return 0, r.err
	}
	r.changed.Broadcast()
	return r.buf.Read(p)
}
