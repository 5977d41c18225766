package vfs

// A Prefetcher is a Reader that can be told what will soon be read.
type Prefetcher interface {
	// Prefetch starts to bring so many bytes from offset on nearer, and does not wait for them.
	Prefetch(offset, bytes int64)
}

// Prefetch calls the file's Prefetch. It does nothing for a file that has none.
func Prefetch(file Reader, offset, bytes int64) {
	if p, ok := file.(Prefetcher); ok {
		p.Prefetch(offset, bytes)
	}
}
