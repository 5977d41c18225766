package cli

import (
	"cmp"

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

	db    *winnow.DB
	near  nearWatch
	found []bool

	joinKeys    int  // how many keys repay a join; 0 if none is tried
	mostlyFound bool // of the last keys that were answered
	gathered    *records.Batch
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

func (s *siftCommand) sift(cmd *cobra.Command, db *winnow.DB) (err error) {
	if err := s.bind(db, readsKeys); err != nil {
		return err
	}
	s.db = db
	s.near, err = s.watchNearMisses(sieve.Stores{db})
	if err != nil {
		return err
	}
	defer s.near.report(cmd)
	if s.isRegular() { // a pipe's records must not wait for more
		s.joinKeys = sieve.JoinKeys(db.Stats())
	}
	err = s.each(cmd, s.out.progressWriter(cmd), s.take)
	if cmd.Context().Err() != nil {
		return cmp.Or(err, cmd.Context().Err())
	}
	return cmp.Or(s.answerGathered(), err) // those came before any bad record
}

// take answers a batch, or while most keys are being found, keeps it for a join.
func (s *siftCommand) take(b *records.Batch) error {
	if s.joinKeys == 0 || !s.mostlyFound {
		return s.answer(b, false)
	}
	if s.gathered == nil {
		s.gathered = records.NewGathering(s.joinKeys)
	}
	kept := s.gathered.Gather(b)
	if kept && len(s.gathered.Keys) < s.joinKeys {
		return nil
	}
	if err := s.answerGathered(); err != nil || kept {
		return err
	}
	return s.answer(b, false)
}

func (s *siftCommand) answerGathered() error {
	if s.gathered == nil || len(s.gathered.Keys) == 0 {
		return nil
	}
	defer s.gathered.Reset()
	return s.answer(s.gathered, 3*len(s.gathered.Keys) >= s.joinKeys)
}

func (s *siftCommand) answer(b *records.Batch, join bool) (err error) {
	if join {
		s.found, err = sieve.Join(s.db, b.Keys, s.found)
	} else {
		s.found, err = sieve.Stores{s.db}.Has(b.Keys, s.found)
	}
	if err != nil {
		return err
	}
	hits := 0
	for _, found := range s.found {
		if found {
			hits++
		}
	}
	s.mostlyFound = 3*hits > 2*len(b.Keys)
	if err := s.near.check(b.Keys, s.found, readsKeys); err != nil {
		return err
	}
	return s.print(b, s.found, s.printStored)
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
