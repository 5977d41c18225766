package cli

import (
	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
	"github.com/winnow/winnow/cmd/winnow/internal/sieve"
)

// siftCommand prints the records whose key is stored, or those whose key is not.
type siftCommand struct {
	input
	printer
	printStored bool
}

func newMissingCommand() *cobra.Command {
	return newSiftCommand(false, &cobra.Command{
		Use:   "missing DIR [FILE...]",
		Short: "Print the records whose key is not stored",
		Long:  `Missing prints the records whose key is not in the store, and changes nothing.` + formatsHelp,
		Example: `  winnow missing seen urls.txt
  winnow missing suppressed mailing.csv --key email --rejects bad.csv > send.csv`,
	})
}

func newPresentCommand() *cobra.Command {
	return newSiftCommand(true, &cobra.Command{
		Use:     "present DIR [FILE...]",
		Short:   "Print the records whose key is stored",
		Long:    `Present prints the records whose key is in the store, and changes nothing.` + formatsHelp,
		Example: `  winnow present customers orders.jsonl.gz --key user.id`,
	})
}

func newSiftCommand(printStored bool, cmd *cobra.Command) *cobra.Command {
	s := &siftCommand{printStored: printStored}
	s.WantTexts = true
	s.addFlags(cmd)
	new(writer).addWaitFlag(cmd) // so that one set of flags serves every command that reads records
	cmd.Args, cmd.RunE = argCount(1, anyNumber), s.run
	return cmd
}

func (s *siftCommand) run(cmd *cobra.Command, args []string) error {
	if err := s.check(cmd, args[1:]); err != nil {
		return err
	}
	s.out = outputOf(cmd)
	if err := readStore(args[0], func(db *winnow.DB) error { return s.sift(cmd, db) }); err != nil {
		return err
	}
	s.summarize(cmd, s.outcomes()...)
	return nil
}

func (s *siftCommand) sift(cmd *cobra.Command, db *winnow.DB) error {
	if err := s.bind(db, readsKeys); err != nil {
		return err
	}
	stores := sieve.Stores{db}
	near, err := s.watchNearMisses(stores)
	if err != nil {
		return err
	}
	defer near.report(cmd)
	var found []bool
	return s.each(cmd, s.out.progressWriter(cmd), func(b *records.Batch) (err error) {
		found, err = stores.Has(b.Keys, found)
		if err != nil {
			return err
		}
		if err := near.check(b.Keys, found, readsKeys); err != nil {
			return err
		}
		return s.print(b, found, s.printStored)
	})
}

// printer prints some of each batch's records, and counts them.
type printer struct {
	out              *output
	printed, dropped int64
}

// print writes out the records that have the wanted mark.
func (p *printer) print(b *records.Batch, marks []bool, wanted bool) error {
	if b.Header != nil {
		p.out.line(b.Header)
	}
	for i, text := range b.Texts {
		if marks[i] == wanted {
			p.out.line(text)
			p.printed++
		} else {
			p.dropped++
		}
	}
	return p.out.Flush()
}

func (p *printer) outcomes() []string {
	return []string{outcome(p.printed, "printed"), outcome(p.dropped, "dropped")}
}
