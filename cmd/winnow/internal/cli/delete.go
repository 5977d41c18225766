package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
	"github.com/winnow/winnow/cmd/winnow/internal/sieve"
)

type deleteCommand struct {
	input
	writer
	prefix    string
	paths     []string
	listFlags []*pflag.Flag // those that only --input uses
	deleted   int64
}

func newDeleteCommand() *cobra.Command {
	var d deleteCommand
	cmd := &cobra.Command{
		Use:   "delete DIR KEY",
		Short: "Delete a key, the keys with a prefix, or those that a file lists",
		Long: `Delete removes KEY, or with --prefix every key that starts so, or with --input the
key of each record of a file, which is read as load reads it. If nothing was there
it says so, and still exits with 0.`,
		Example: `  winnow delete db greeting
  winnow delete db --prefix session:
  winnow delete users --input erase.csv --key email`,
		Args: argCount(1, 2),
		RunE: d.run,
	}
	d.options.MustExist = true
	d.input.addFlags(cmd)
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Name != "hex" {
			d.listFlags = append(d.listFlags, f)
		}
	})
	cmd.Flags().StringVar(&d.prefix, "prefix", "", "delete every key that starts with `P`")
	cmd.Flags().StringArrayVar(&d.paths, "input", nil, "delete the keys that `FILE` lists; - is standard input; may be repeated")
	d.writer.addFlags(cmd)
	return cmd
}

func (d *deleteCommand) run(cmd *cobra.Command, args []string) error {
	byKey, byPrefix, byList := len(args) > 1, cmd.Flags().Changed("prefix"), len(d.paths) > 0
	switch {
	case !byKey && !byPrefix && !byList:
		return usageError(cmd, errors.New("KEY is missing; or give --prefix or --input"))
	case byKey && byPrefix, byList && (byKey || byPrefix):
		return usageError(cmd, errors.New("give only one of KEY, --prefix and --input"))
	case byList:
		return d.runList(cmd, args[0])
	}
	for _, flag := range d.listFlags {
		if flag.Changed {
			return fmt.Errorf("--%s is for the file that --input names", flag.Name)
		}
	}
	if byKey {
		return d.write(cmd, args[0], func(db *winnow.DB) error { return d.deleteKey(cmd, db, args[1]) })
	}
	if d.prefix == "" { // as from an unset variable
		return errors.New("--prefix is empty, and would delete every key")
	}
	return d.write(cmd, args[0], func(db *winnow.DB) error { return d.deletePrefix(cmd, db) })
}

func (d *deleteCommand) deleteKey(cmd *cobra.Command, db *winnow.DB, arg string) error {
	key, err := (&spelling{d.HexKeys}).parse(arg)
	if err != nil {
		return err
	}
	advice := ""
	if info, err := os.Stat(arg); err == nil && !info.IsDir() || arg == "-" {
		advice = "; to delete the keys that the file lists, give --input " + arg
	}
	key, err = storedKey(db, key)
	if err != nil {
		return fmt.Errorf("%w%s", err, advice)
	}
	// An unreadable block must not keep a key from being deleted.
	if found, err := db.Has(key); err == nil && !found {
		note(cmd, "no key %.200q was there%s", arg, advice)
	}
	return db.Delete(key)
}

func (d *deleteCommand) deletePrefix(cmd *cobra.Command, db *winnow.DB) error {
	prefix, err := (&spelling{d.HexKeys}).parseBound(db, d.prefix)
	if err != nil {
		return err
	}
	// Deleting takes one write however many keys there are, so they are counted only for a person.
	limit, terminal := int64(1), isTerminal(cmd.ErrOrStderr())
	if terminal {
		limit = anyNumber
	}
	n, err := countKeys(cmd, db, winnow.Prefix(prefix), limit)
	if err != nil {
		return err
	}
	if err := db.DeleteRange(winnow.Prefix(prefix)); err != nil {
		return err
	}
	if n == 0 {
		note(cmd, "no key that starts with %.200q was there", d.prefix)
	} else if terminal {
		cmd.PrintErrln(count(n, "key"), "deleted")
	}
	return nil
}

func (d *deleteCommand) runList(cmd *cobra.Command, dir string) error {
	if err := d.check(cmd, d.paths); err != nil {
		return err
	}
	err := d.write(cmd, dir, func(db *winnow.DB) error { return d.deleteList(cmd, db) })
	if err != nil {
		return stopped(err, count(d.deleted, "key")+" deleted")
	}
	if d.deleted == 0 {
		note(cmd, "no listed key was there; %s read", count(d.read, "record"))
	} else {
		d.summarize(cmd, outcome(d.deleted, "deleted"), outcome(d.read-d.deleted, "not there"))
	}
	return nil
}

func (d *deleteCommand) deleteList(cmd *cobra.Command, db *winnow.DB) error {
	if err := d.bind(db, readsKeys); err != nil {
		return err
	}
	stores := sieve.Stores{db}
	near, err := d.watchNearMisses(stores)
	if err != nil {
		return err
	}
	defer near.report(cmd)
	var distinct sieve.Distinct
	var found []bool
	var writes winnow.Batch
	return d.each(cmd, cmd.ErrOrStderr(), func(b *records.Batch) (err error) {
		keys := distinct.Find(b.Keys)
		found, err = stores.Has(keys, found)
		if err != nil {
			return err
		}
		if err := near.check(keys, found, readsKeys); err != nil {
			return err
		}
		writes.Reset()
		for i, key := range keys {
			if found[i] {
				writes.Delete(key)
			}
		}
		if err := db.Apply(&writes); err != nil {
			return err
		}
		d.deleted += int64(writes.Len())
		return nil
	})
}
