package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

// Where nobody waits for its records, dedup joins batches into much larger ones. Each
// is still printed, synced and stored before the next is printed, but it has keys
// enough to be ingested as a sorted run.

const (
	// bulkRecords bounds a large batch, as does the size of its text.
	bulkRecords = 1_500_000
	// An ingest's buffers are sized by the memtable, and sorted keys only pass through
	// them. Tables are small enough that most are read too seldom to be mapped into memory.
	bulkMemtableBytes, bulkTableBytes = 4 << 20, 16 << 20
	// An ingest cannot tell how many keys it will have, and so how many bits they deserve.
	// Every later key is looked for in them, so they get the most that a store gives by itself.
	bulkFilterBits = 20
)

// chooseBulk takes large batches if the input is large files of lines and the output is a
// file. Records with fields would fill them with text rather than keys, and gain little.
// It leaves the shape of the store to any flag that was given.
func (d *dedupCommand) chooseBulk(cmd *cobra.Command) {
	d.bulk = d.isBulk() && !d.hasFields() && (d.out.isRegular() || d.outputPath != "" && !d.dryRun)
	if !d.bulk {
		return
	}
	if d.options.MemtableBytes == 0 {
		d.options.MemtableBytes, d.options.TableBytes = bulkMemtableBytes, cmp.Or(d.options.TableBytes, bulkTableBytes)
	}
	if d.options.FilterBitsPerKey == growingBits && !cmd.Flags().Changed("filters") {
		d.options.FilterPolicy, d.options.FilterBitsPerKey = winnow.EqualBits, bulkFilterBits
	}
}

// eachBatch is each, with large batches if they were chosen.
func (d *dedupCommand) eachBatch(cmd *cobra.Command, use func(*records.Batch) error) error {
	if !d.bulk {
		return d.each(cmd, d.out.progressWriter(cmd), use)
	}
	// A batch that is begun is printed whole, so that an interrupt leaves no record to be printed twice.
	d.out = newOutput(context.WithoutCancel(cmd.Context()), d.out.file)
	g := gatherer{limit: bulkRecords, use: use}
	err := d.each(cmd, cmd.ErrOrStderr(), g.add)
	if cmd.Context().Err() != nil {
		return cmp.Or(err, cmd.Context().Err())
	}
	return cmp.Or(g.flush(), err) // those came before any bad record
}

// A gatherer joins batches into larger ones, and passes those on in order.
type gatherer struct {
	limit    int // of records
	use      func(*records.Batch) error
	gathered *records.Batch
}

func (g *gatherer) add(b *records.Batch) error {
	if g.gathered == nil {
		g.gathered = records.NewGathering(g.limit)
	}
	if len(g.gathered.Keys)+len(b.Keys) <= g.limit && g.gathered.Gather(b) {
		return nil
	}
	if err := g.flush(); err != nil {
		return err
	}
	if g.gathered.Gather(b) {
		return nil
	}
	return g.use(b)
}

// flush passes on what has been gathered, and does not keep it even if that fails.
func (g *gatherer) flush() error {
	if g.gathered == nil || len(g.gathered.Keys) == 0 {
		return nil
	}
	defer g.gathered.Reset()
	return g.use(g.gathered)
}
