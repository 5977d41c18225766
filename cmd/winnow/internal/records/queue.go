package records

import (
	"bytes"
	"context"
)

const (
	// batchCount lets one batch be parsed while one waits and one is in use.
	batchCount = 3
	// maxBatchRecords bounds the memory of a batch of very short records.
	maxBatchRecords = 1 << 16
	// ordinaryBytes is the most input that a batch holds, unless a record is huge.
	ordinaryBytes = 3 * maxReadBytes
)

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
		q.batch.Reset()
		return nil
	}
	sent, huge := q.batch, q.batch.huge.inUse()
	q.full <- sent
	for {
		select {
		case q.batch = <-q.free:
		case <-q.ctx.Done():
			q.batch = new(Batch)
			return q.ctx.Err()
		}
		// A huge record is waited for, so that there is never a second in memory.
		if q.batch == sent || !huge {
			q.batch.Reset()
			return nil
		}
		defer func(other *Batch) { q.free <- other }(q.batch)
	}
}

// turn sends the batch. It returns the next one's input, which begins with rest,
// the part of the last that is not yet parsed, and has room after it.
func (q *queue) turn(rest []byte, room int) ([]byte, error) {
	if q.batch.huge.inUse() && !q.batch.isEmpty() {
		rest = bytes.Clone(rest) // at most one read; the buffer goes with the batch
	}
	if err := q.send(); err != nil {
		return nil, err
	}
	b, size := q.batch, len(rest)+room
	if size > ordinaryBytes {
		return b.huge.hold(rest, size)
	}
	if cap(b.input) < size {
		b.input = make([]byte, 0, capacityFor(size))
	}
	input := append(b.input, rest...)
	b.huge.release()
	return input, nil
}

// capacityFor returns a buffer size of at least n. Sizes are a factor of four apart
// and end at what the longest record needs. Pages not yet written take no memory.
func capacityFor(n int) int {
	size := maxRecordBytes + 2*maxReadBytes
	for size/4 >= n {
		size /= 4
	}
	return max(size, n)
}
