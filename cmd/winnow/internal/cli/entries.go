package cli

import (
	"cmp"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
	"github.com/winnow/winnow/vfs"
)

// entries stores the records of an input, for load and restore. If the input has a
// bad record, those before it are stored. Afterwards input.read counts what was.
type entries struct {
	*input
	db *winnow.DB
	// admit sees each batch before it is stored.
	admit  func(*records.Batch) error
	expiry func(b *records.Batch, i int) winnow.PutOption
}

// wantEntries has the input give keys and values that can be stored.
func (in *input) wantEntries() {
	in.WantValues, in.MaxKeyBytes, in.MaxValueBytes = true, winnow.MaxKeyBytes, winnow.MaxValueBytes
}

const (
	// bulkBytes of input repay an ingest.
	bulkBytes = 16 << 20
	// unpackedRatio is a generous guess at how much a compressed file holds.
	unpackedRatio = 16
	// ingestRoom times the input's size leaves an ingest room to sort.
	ingestRoom = 4
	// hugeBytes is a size whose copies are each given back as soon as they have served.
	hugeBytes = 16 << 20
)

// unpackedSize guesses how much text the files hold.
func (in *input) unpackedSize() int64 {
	var size int64
	for _, f := range in.files {
		if _, compression := records.Extensions(f.path); compression != "" {
			size += unpackedRatio * f.info.Size()
		} else {
			size += f.info.Size()
		}
	}
	return size
}

// isBulk reports whether the input is files that are large enough to repay an ingest.
func (in *input) isBulk() bool { return in.isRegular() && in.unpackedSize() >= bulkBytes }

// store takes the quicker way into the store in dir.
func (e entries) store(cmd *cobra.Command, dir string) error {
	// A pipe's records must be stored as they come. Batches fit on a tighter volume.
	if e.isBulk() {
		free, err := vfs.FreeBytes(vfs.OS, dir)
		if err == nil && free > ingestRoom*e.unpackedSize()+e.db.Stats().DiskBytes/3 {
			return e.ingest(cmd)
		}
	}
	return e.applyBatches(cmd)
}

func (e entries) applyBatches(cmd *cobra.Command) error {
	var writes winnow.Batch
	return e.each(cmd, cmd.ErrOrStderr(), func(b *records.Batch) error {
		if err := e.admit(b); err != nil {
			return err
		}
		writes.Reset()
		for i, key := range b.Keys {
			writes.Put(key, b.Values[i], e.expiry(b, i))
		}
		if writes.Size() < hugeBytes {
			return e.db.Apply(&writes)
		}
		b.Release()
		debug.FreeOSMemory()
		err := e.db.Apply(&writes)
		writes = winnow.Batch{}
		debug.FreeOSMemory()
		return err
	})
}

func (e entries) ingest(cmd *cobra.Command) error {
	var readErr, putErr error
	var sorting *progress
	err := e.db.Ingest(cmd.Context(), func(l *winnow.Loader) error {
		readErr = e.each(cmd, cmd.ErrOrStderr(), func(b *records.Batch) error {
			putErr = e.admit(b)
			for i := 0; i < len(b.Keys) && putErr == nil; i++ {
				putErr = l.Put(b.Keys[i], b.Values[i], e.expiry(b, i))
			}
			if slices.ContainsFunc(b.Values, func(value []byte) bool { return len(value) >= hugeBytes }) {
				b.Release()
				debug.FreeOSMemory()
			}
			return putErr
		})
		sorting = startProgress(cmd.ErrOrStderr(), "Sorting", 0, unitNone)
		return putErr
	})
	if sorting != nil {
		sorting.stop()
	}
	if err != nil {
		e.read = 0
	}
	return cmp.Or(err, readErr)
}
