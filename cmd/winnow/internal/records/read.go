package records

import (
	"cmp"
	"context"
	"io"
	"iter"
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
			parseErr = p.parseFiles(files)
			parseErr = cmp.Or(p.send(), parseErr)
			p.batch.Release()
			close(p.full)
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
				more := yield(b, nil)
				b.Release()
				if !more {
					return
				}
				p.free <- b
			case <-ctx.Done():
			}
		}
		yield(nil, ctx.Err())
	}
}
