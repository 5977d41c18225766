package cli

import (
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

type loadCommand struct {
	input
	writer
	ttl   time.Duration
	crash bool
}

func newLoadCommand() *cobra.Command {
	var l loadCommand
	cmd := &cobra.Command{
		Use:   "load DIR [FILE...]",
		Short: "Store the records of files",
		Long: `Load stores each record under its key; of equal keys the last wins. Without
--value the value is the whole record, or empty for lines.` + formatsHelp,
		Example: `  winnow load seen urls.txt
  winnow load users users.csv --key email --fold --trim --value name
  winnow load events events.jsonl.gz --key user.id --ttl 7d`,
		Args: argCount(1, anyNumber),
		RunE: l.run,
	}
	l.wantEntries()
	l.input.addFlags(cmd)
	cmd.Flags().StringVar(&l.Value, "value", "", "take values from the column or field `NAME`")
	cmd.Flags().BoolVar(&l.HexValues, "hex-values", false, "values are in hexadecimal")
	addLifetimeFlag(cmd, &l.ttl, "ttl", "expire the keys after `D`")
	l.writer.addFlags(cmd)
	l.addTuningFlags(cmd, fixedBits)
	cmd.Flags().BoolVar(&l.crash, "crash", false, "end without closing the store, as if killed, to leave a log to study")
	return cmd
}

// wantEntries has the input give keys and values that can be stored.
func (in *input) wantEntries() {
	in.WantValues, in.MaxKeyBytes, in.MaxValueBytes = true, winnow.MaxKeyBytes, winnow.MaxValueBytes
}

func (l *loadCommand) run(cmd *cobra.Command, args []string) error {
	if err := l.check(cmd, args[1:]); err != nil {
		return err
	}
	err := l.write(cmd, args[0], func(db *winnow.DB) error {
		if err := l.bind(db, addsKeys); err != nil {
			return err
		}
		var writes winnow.Batch
		expiry := expireAfter(l.ttl)
		err := l.each(cmd, cmd.ErrOrStderr(), func(b *records.Batch) error {
			if len(b.Keys) == 0 {
				return nil
			}
			writes.Reset()
			for i, key := range b.Keys {
				writes.Put(key, b.Values[i], expiry...)
			}
			return applyRecords(db, l.label, &writes, b)
		})
		if err != nil {
			return err
		}
		err = setLabel(db, l.label)
		if l.crash && err == nil {
			os.Exit(exitDone)
		}
		return err
	})
	if err == nil {
		l.summarize(cmd, outcome(l.read, "stored"))
	}
	return stopped(err, recordsStored(l.read))
}

// applyRecords applies writes, which hold a copy of b's records. The store will make
// more, so each copy of a huge value is given back as soon as it has served.
func applyRecords(db *winnow.DB, label []byte, writes *winnow.Batch, b *records.Batch) error {
	const hugeBytes = 16 << 20
	if writes.Size() < hugeBytes {
		return apply(db, label, writes)
	}
	b.Release()
	debug.FreeOSMemory()
	err := apply(db, label, writes)
	*writes = winnow.Batch{}
	debug.FreeOSMemory()
	return err
}
