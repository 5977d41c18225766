package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

// loadCommand stores records: load, and restore too.
type loadCommand struct {
	input
	writer
	ttl   []winnow.PutOption
	crash bool
}

func newLoadCommand() *cobra.Command {
	var l loadCommand
	cmd := &cobra.Command{
		Use:   "load DIR [FILE]",
		Short: "Store the records of a file",
		Long: `Load stores each record under its key; of equal keys the last wins. Without
--value the value is the whole record, or empty for lines.` + formatsHelp,
		Example: `  winnow load seen urls.txt
  winnow load users users.csv --key email --value name
  zcat events.jsonl.gz | winnow load events --format jsonl --key user.id --ttl 7d`,
		Args: argCount(1, 2),
		RunE: l.run,
	}
	l.addFlags(cmd)
	cmd.Flags().StringVar(&l.Value, "value", "", "take values from the column or field `NAME`")
	cmd.Flags().BoolVar(&l.HexValues, "hex-values", false, "values are in hexadecimal")
	addLifetimeFlag(cmd, &l.ttl, "ttl", "expire the keys after `D`")
	l.addTuningFlags(cmd)
	l.addNoMergeFlag(cmd)
	cmd.Flags().BoolVar(&l.crash, "crash", false, "end without closing the store, as if killed, to leave a log to study")
	return cmd
}

func newRestoreCommand() *cobra.Command {
	var l loadCommand
	l.Format = records.Dump
	cmd := &cobra.Command{
		Use:   "restore DIR [FILE]",
		Short: "Store what dump printed",
		Long: `Restore adds a dump's keys to the store, each with its value and expiry. It fails
if the dump was cut short, and says how many records it had stored by then.`,
		Example: `  winnow restore copy backup.jsonl
  winnow dump db | winnow restore copy`,
		Args: argCount(1, 2),
		RunE: l.run,
	}
	l.addTuningFlags(cmd)
	return cmd
}

func (l *loadCommand) run(cmd *cobra.Command, args []string) error {
	l.MaxKeyBytes, l.MaxValueBytes = winnow.MaxKeyBytes, winnow.MaxValueBytes
	if err := l.open(args[1:]); err != nil {
		return err
	}
	var stored int64
	err := l.write(cmd, args[0], func(db *winnow.DB) error {
		var writes winnow.Batch
		err := l.each(cmd, cmd.ErrOrStderr(), func(b *records.Batch) error {
			l.fill(&writes, b)
			if err := db.Apply(&writes); err != nil {
				return err
			}
			stored += int64(writes.Len())
			return nil
		})
		if l.crash && err == nil {
			os.Exit(exitDone)
		}
		return err
	})
	if err == nil && isTerminal(cmd.ErrOrStderr()) {
		cmd.PrintErrln(count(stored, "record"), "stored")
	}
	return stopped(err, stored)
}

func (l *loadCommand) fill(writes *winnow.Batch, b *records.Batch) {
	writes.Reset()
	for i, key := range b.Keys {
		switch l.Format {
		case records.Lines:
			writes.Put(key, nil, l.ttl...)
		case records.Dump:
			writes.Put(key, b.Values[i], winnow.ExpireAt(b.Expiries[i]))
		default:
			writes.Put(key, b.Values[i], l.ttl...)
		}
	}
}
