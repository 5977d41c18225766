package cli

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

func newMissingCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:   "missing DIR [FILE]",
		Short: "Print the records whose key is not stored",
		Long:  `Missing prints the records whose key is not in the store, and changes nothing.` + formatsHelp,
		Example: `  winnow missing seen urls.txt
  winnow missing users signups.csv --key email > new.csv`,
		Args: argCount(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := in.open(args[1:]); err != nil {
				return err
			}
			return readStore(args[0], func(db *winnow.DB) error {
				s := sifter{db: db, out: outputOf(cmd)}
				return in.each(cmd, s.out.progressWriter(cmd), func(b *records.Batch) error {
					if err := s.lookUp(b); err != nil {
						return err
					}
					return s.printRest(b)
				})
			})
		},
	}
	in.addFlags(cmd)
	return cmd
}

type dedupCommand struct {
	input
	writer
	sifter
	window []winnow.PutOption
	writes winnow.Batch
	stored int64
}

func newDedupCommand() *cobra.Command {
	var d dedupCommand
	cmd := &cobra.Command{
		Use:   "dedup DIR [FILE]",
		Short: "Print each key's first record, remembering keys across runs",
		Long: `Dedup prints the records whose key it has not seen, in this run or an earlier one.
A key is stored only after its record has been written out, so a run that is
killed may print a record again later, but loses none.` + formatsHelp,
		Example: `  winnow dedup seen urls.txt
  tail -f events.jsonl | winnow dedup recent --format jsonl --key id --window 24h`,
		Args: argCount(1, 2),
		RunE: d.run,
	}
	d.addFlags(cmd)
	addLifetimeFlag(cmd, &d.window, "window", "forget a key `D` after its record was printed")
	d.addTuningFlags(cmd)
	d.addNoMergeFlag(cmd)
	return cmd
}

func (d *dedupCommand) run(cmd *cobra.Command, args []string) error {
	d.MaxKeyBytes = winnow.MaxKeyBytes
	if err := d.open(args[1:]); err != nil {
		return err
	}
	err := d.write(cmd, args[0], func(db *winnow.DB) error {
		d.db, d.out = db, outputOf(cmd)
		return d.each(cmd, d.out.progressWriter(cmd), d.sift)
	})
	return stopped(err, d.stored)
}

// sift prints before it stores, which PutManyIfAbsent could not. No other
// writer can come between, as this one holds the store's lock.
func (d *dedupCommand) sift(b *records.Batch) error {
	if err := d.lookUp(b); err != nil {
		return err
	}
	d.markRepeats(b.Keys)
	if err := d.printRest(b); err != nil {
		return err
	}
	d.writes.Reset()
	for i, key := range b.Keys {
		if !d.seen[i] {
			d.writes.Put(key, nil, d.window...)
		}
	}
	if d.writes.Len() == 0 {
		return nil
	}
	// The keys may reach the disk at any moment, so their records must be there first.
	if err := d.out.sync(); err != nil {
		return err
	}
	if err := d.db.Apply(&d.writes); err != nil {
		return err
	}
	d.stored += int64(d.writes.Len())
	return nil
}

// sifter prints the records of a batch whose keys have not been seen.
type sifter struct {
	db    *winnow.DB
	out   *output
	seen  []bool  // for each record of the batch
	slots []int32 // a hash set of records, each as its index plus one
}

func (s *sifter) lookUp(b *records.Batch) error {
	s.seen = slices.Grow(s.seen[:0], len(b.Keys))[:len(b.Keys)]
	return s.db.HasMany(b.Keys, s.seen)
}

var repeatSeed = maphash.MakeSeed()

// markRepeats marks as seen the keys that came earlier in the batch. A map
// would allocate for every key.
func (s *sifter) markRepeats(keys [][]byte) {
	size := 2 << bits.Len(uint(len(keys)))
	s.slots = append(s.slots[:0], make([]int32, size)...)
	for i, key := range keys {
		if s.seen[i] {
			continue
		}
		at := int(maphash.Bytes(repeatSeed, key)) & (size - 1)
		for s.slots[at] != 0 && !bytes.Equal(keys[s.slots[at]-1], key) {
			at = (at + 1) & (size - 1)
		}
		s.seen[i], s.slots[at] = s.slots[at] != 0, int32(i+1)
	}
}

// printRest writes out the records that are not seen.
func (s *sifter) printRest(b *records.Batch) error {
	if b.Header != nil {
		s.out.line(b.Header)
	}
	for i, text := range b.Texts {
		if !s.seen[i] {
			s.out.line(text)
		}
	}
	return s.out.Flush()
}
