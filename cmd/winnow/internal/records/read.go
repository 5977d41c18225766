package records

import (
	"cmp"
	"context"
	"io"
	"iter"
	"runtime/debug"
)

const (
	// batchCount lets one batch be parsed while one waits and one is in use.
	batchCount = 3
	// maxBatchRecords bounds the memory of a batch of very short records.
	maxBatchRecords = 1 << 16
	// ordinaryBytes is the most input that a batch holds, unless a record is huge.
	ordinaryBytes = 3 * maxReadBytes
)

// Read is [ReadFiles] for one nameless input.
func Read(ctx context.Context, src io.Reader, opts Options) iter.Seq2[*Batch, error] {
	open := func() (io.ReadCloser, error) { return io.NopCloser(src), nil }
	return ReadFiles(ctx, []File{{Open: open}}, opts)
}

// ReadFiles yields the files' records, each batch good until the next. A batch
// never waits for more input, so a slow pipe is answered record by record. An
// error comes last, and a bad record's comes after every record before it.
//
// Parsing runs ahead on goroutines. If the loop ends early, they end when their
// Read of a file returns.
func ReadFiles(ctx context.Context, files []File, opts Options) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		p := &parser{Options: opts, queue: newQueue(ctx)}
		var parseErr error
		go func() {
			defer close(p.full)
			parseErr = p.parseFiles(files)
			parseErr = cmp.Or(p.send(), parseErr)
		}()
		for ctx.Err() == nil {
			select {
			case b, ok := <-p.full:
				if !ok {
					if parseErr != nil {
						yield(nil, parseErr)
					}
					return
				}
				if !yield(b, nil) {
					return
				}
				p.free <- b
			case <-ctx.Done():
			}
		}
		yield(nil, ctx.Err())
	}
}

// queue passes batches from the parser to their user and back. Input is read
// straight into a batch, so that its records need not be copied.
type queue struct {
	ctx        context.Context
	batch      *Batch      // being filled
	full, free chan *Batch // each has room for every batch
}

func newQueue(ctx context.Context) queue {
	q := queue{ctx, new(Batch), make(chan *Batch, batchCount), make(chan *Batch, batchCount)}
	for range batchCount - 1 {
		q.free <- new(Batch)
	}
	return q
}

// send hands over the batch, if it holds anything, and starts the next.
func (q *queue) send() error {
	if q.batch.isEmpty() {
		q.batch.reset()
		return nil
	}
	sent, huge := q.batch, isHuge(q.batch)
	if huge {
		debug.FreeOSMemory() // its user may need as much again
	}
	q.full <- sent
	for {
		select {
		case q.batch = <-q.free:
		case <-q.ctx.Done():
			q.batch = new(Batch)
			return q.ctx.Err()
		}
		// Only one huge buffer is ever in memory, as it is waited for and used again.
		if q.batch == sent || !huge {
			q.batch.reset()
			return nil
		}
		defer func(other *Batch) { q.free <- other }(q.batch)
	}
}

// turn sends the batch, whose input has been parsed up to start. It returns the
// next batch's input, which begins with the rest and has room after it.
func (q *queue) turn(input []byte, start, room int) ([]byte, error) {
	if err := q.send(); err != nil {
		return nil, err
	}
	b, rest := q.batch, input[start:]
	if isHuge(b) && len(input)+room <= ordinaryBytes {
		*b = Batch{} // the huge records are past
	}
	switch {
	case cap(b.input) < len(rest)+room:
		if len(rest) > ordinaryBytes {
			debug.FreeOSMemory() // outgrown buffers would otherwise stay until the heap had doubled
		}
		b.input = append(make([]byte, 0, capacityFor(len(rest)+room)), rest...)
	case len(rest) > 0 && &rest[0] == &b.input[:1][0]:
		b.input = rest
	default:
		b.input = append(b.input[:0], rest...)
	}
	return b.input, nil
}

func isHuge(b *Batch) bool { return cap(b.input) > capacityFor(ordinaryBytes) }

// capacityFor returns a buffer size of at least n. Sizes are a factor of four apart
// and end at what the longest record needs. Pages not yet written take no memory.
func capacityFor(n int) int {
	size := maxRecordBytes + 2*maxReadBytes
	for size/4 >= n {
		size /= 4
	}
	return max(size, n)
}
