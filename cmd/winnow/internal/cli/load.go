package cli

import (
	"os"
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

func (l *loadCommand) run(cmd *cobra.Command, args []string) error {
	if err := l.check(cmd, args[1:]); err != nil {
		return err
	}
	err := l.write(cmd, args[0], func(db *winnow.DB) error {
		if err := l.bind(db, addsKeys); err != nil {
			return err
		}
		return l.load(cmd, args[0], db)
	})
	if err == nil {
		l.summarize(cmd, outcome(l.read, "stored"))
	}
	return stopped(err, recordsStored(l.read))
}

func (l *loadCommand) load(cmd *cobra.Command, dir string, db *winnow.DB) error {
	expiry := expireAfter(l.ttl)
	e := entries{
		input: &l.input, db: db,
		admit: func(b *records.Batch) error {
			if len(b.Keys) == 0 {
				return nil
			}
			return setLabel(db, l.label)
		},
		expiry: func(*records.Batch, int) winnow.PutOption { return expiry },
	}
	var err error
	if l.crash {
		err = e.applyBatches(cmd) // an ingest leaves no log
	} else {
		err = e.store(cmd, dir)
	}
	if err == nil {
		err = setLabel(db, l.label)
	}
	if l.crash && err == nil {
		os.Exit(exitDone)
	}
	return err
}
