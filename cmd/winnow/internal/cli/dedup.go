package cli

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
	"github.com/winnow/winnow/cmd/winnow/internal/sieve"
)

// A run that stores manyKeys has been compacting as it went. Settling would rewrite the
// whole store after each such run, and save the next one much less than that.
const manyKeys = 1_000_000

type dedupCommand struct {
	input
	writer
	printer
	ttl        time.Duration
	dryRun     bool
	outputPath string
	bulk       bool // see chooseBulk
	stored     int64
}

func newDedupCommand() *cobra.Command {
	var d dedupCommand
	cmd := &cobra.Command{
		Use:   "dedup DIR [FILE...]",
		Short: "Print each key's first record, remembering keys across runs",
		Long: `Dedup prints the records whose key it has not seen, in this run or an earlier one.
A key is stored only after its record has been written out, so a run that is
killed may print a record again later, but loses none.` + formatsHelp,
		Example: `  winnow dedup seen urls.txt
  tail -f events.jsonl | winnow dedup recent --format jsonl --key id --window 24h
  winnow dedup clicks logs/*.csv.gz --key user --key ad --time ts --window 24h --output unique.csv`,
		Args: argCount(1, anyNumber),
		RunE: d.run,
	}
	d.MaxKeyBytes, d.WantTexts, d.timed = winnow.MaxKeyBytes, true, true
	d.input.addFlags(cmd)
	flags := cmd.Flags()
	addLifetimeFlag(cmd, &d.keying.asked.Window, "window", "forget a key `D` after its record was printed")
	flags.StringVar(&d.keying.asked.Time, "time", "", "measure --window by the event times in the column or field `NAME`")
	addLifetimeFlag(cmd, &d.ttl, "ttl", "with --time, drop a key from the store `D` after its record was printed")
	flags.BoolVar(&d.dryRun, "dry-run", false, "print what would be printed, and change neither the store nor --output")
	flags.StringVar(&d.outputPath, "output", "", "print to `FILE`; a run that fails changes neither it nor the store")
	d.writer.addFlags(cmd)
	d.addTuningFlags(cmd, growingBits)
	return cmd
}

func (d *dedupCommand) run(cmd *cobra.Command, args []string) error {
	if err := d.check(cmd, args[1:]); err != nil {
		return err
	}
	if cmd.Flags().Changed("time") && d.keying.asked.Time == "" {
		return errors.New("--time is empty")
	}
	run := d.runStreaming
	if cmd.Flags().Changed("output") {
		if err := d.checkOutput(); err != nil {
			return err
		}
		run = d.runToFile
	}
	if d.dryRun {
		run = d.runDry
	}
	d.out = outputOf(cmd)
	d.chooseBulk(cmd)
	if err := run(cmd, args[0]); err != nil {
		return err
	}
	d.summarize(cmd, d.outcomes()...)
	return nil
}

// runStreaming stores each batch's keys once its records are out.
func (d *dedupCommand) runStreaming(cmd *cobra.Command, dir string) error {
	err := d.write(cmd, dir, func(db *winnow.DB) error {
		if err := d.bind(db, addsKeys); err != nil {
			return err
		}
		err := d.sift(cmd, sieve.Stores{db}, func(s *sieve.Sifted) error {
			// The keys may reach the disk at any moment, so their records must be there first.
			if err := d.out.sync(); err != nil {
				return err
			}
			if err := setLabel(db, d.label); err != nil {
				return err
			}
			if err := s.StoreIn(db); err != nil {
				return err
			}
			d.stored = d.printed
			return nil
		})
		if err != nil {
			return err
		}
		return setLabel(db, d.label)
	})
	return stopped(err, recordsStored(d.stored))
}

// sift prints the records that are not repeats, and after each batch has remember
// add their keys to stores. PutManyIfAbsent would store them before they were printed.
func (d *dedupCommand) sift(cmd *cobra.Command, stores sieve.Stores, remember func(*sieve.Sifted) error) error {
	lifetime, err := d.lifetime()
	if err != nil {
		return err
	}
	near, err := d.watchNearMisses(stores)
	if err != nil {
		return err
	}
	defer near.report(cmd)
	defer func() { d.noMerge = d.noMerge || d.printed >= manyKeys }()
	dedup := sieve.NewDedup(stores, expireAfter(lifetime))
	err = d.eachBatch(cmd, func(b *records.Batch) error {
		repeats, err := d.findRepeats(dedup, b)
		if err != nil {
			return err
		}
		if err := d.print(b, repeats, false); err != nil {
			return err
		}
		return dedup.Remember(func(s *sieve.Sifted) error {
			if err := remember(s); err != nil {
				return err
			}
			return near.check(s.Keys, s.Found, addsKeys)
		})
	})
	return cmp.Or(dedup.Wait(), err)
}

func (d *dedupCommand) findRepeats(dedup *sieve.Dedup, b *records.Batch) ([]bool, error) {
	if d.Key.Time == "" {
		return dedup.Sift(b.Keys)
	}
	return dedup.SiftTimed(b.Keys, b.Times, d.Key.Window)
}

// lifetime returns how long a key is stored by the clock, or 0 for good.
func (d *dedupCommand) lifetime() (time.Duration, error) {
	switch timed := d.Key.Time != ""; {
	case timed && d.Key.Window == 0:
		return 0, errors.New("--time needs --window")
	case timed:
		return d.ttl, nil
	case d.ttl != 0:
		return 0, errors.New("--ttl is for --time; without it, --window says when a key is forgotten")
	}
	return d.keying.asked.Window, nil
}
