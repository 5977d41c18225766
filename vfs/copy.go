package vfs

import (
	"context"
	"errors"
	"io"
)

// Copy creates a file that holds all of another, and syncs it. It stops if ctx ends.
func Copy(ctx context.Context, fromFS FS, from string, toFS FS, to string) error {
	source, err := fromFS.Open(from)
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // only read
	return WriteFile(toFS, to, &copier{ctx: ctx, source: source})
}

// A copier reads a whole file, unless it is cut short or the context ends.
type copier struct {
	ctx    context.Context
	source Reader
	offset int64
}

func (c *copier) Read(buf []byte) (int, error) {
	buf = buf[:min(int64(len(buf)), c.source.Size()-c.offset)]
	if len(buf) == 0 {
		return 0, io.EOF
	}
	n, err := c.source.ReadAt(buf, c.offset)
	c.offset += int64(n)
	if n == len(buf) {
		err = context.Cause(c.ctx)
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
