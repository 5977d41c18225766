package cli

import (
	"bytes"
	"cmp"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/kv"
)

func newPutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put DIR KEY VALUE",
		Short: "Store a value under a key",
		Example: `  winnow put db greeting hello
  winnow put db session:42 ann --ttl 30m
  winnow put db -- balance -5`,
		Args: argCount(3, 3),
	}
	var w writer
	var opts []winnow.PutOption
	keys, values := keySpelling(cmd), valueSpelling(cmd)
	addLifetimeFlag(cmd, &opts, "ttl", "expire the key after `D`")
	w.addNoMergeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, keyErr := keys.parse(args[1])
		value, valueErr := values.parse(args[2])
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return err
		}
		return w.write(cmd, args[0], func(db *winnow.DB) error { return db.Put(key, value, opts...) })
	}
	return cmd
}

func newGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get DIR KEY",
		Short: "Print a key's value; exit with 1 if it is not there",
		Example: `  winnow get db greeting
  winnow get db --hex 00ff --no-newline > value.bin`,
		Args: argCount(2, 2),
	}
	keys, values := keySpelling(cmd), valueSpelling(cmd)
	noNewline := cmd.Flags().BoolP("no-newline", "n", false, "add no newline to the value")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := keys.parse(args[1])
		if err != nil {
			return err
		}
		return readFewKeys(args[0], func(db *winnow.DB) error {
			value, err := db.Get(key)
			if err != nil {
				return err
			}
			value = values.append(nil, value, false)
			if !*noNewline {
				value = append(value, '\n')
			}
			_, err = cmd.OutOrStdout().Write(value)
			return err
		})
	}
	return cmd
}

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete DIR KEY",
		Short:   "Delete a key, if it is there",
		Example: `  winnow delete db greeting`,
		Args:    argCount(2, 2),
	}
	w, keys := writer{options: winnow.Options{MustExist: true}}, keySpelling(cmd)
	w.addNoMergeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := keys.parse(args[1])
		if err != nil {
			return err
		}
		return w.write(cmd, args[0], func(db *winnow.DB) error { return db.Delete(key) })
	}
	return cmd
}

type scanCommand struct {
	keys, values      *spelling
	prefix, from, to  string
	reverse, keysOnly bool
	limit             uint64
}

func newScanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan DIR",
		Short: "Print keys and values in order: key, tab, value",
		Example: `  winnow scan db --prefix user: --keys
  winnow scan db --from a --to n --reverse --limit 10`,
		Args: argCount(1, 1),
	}
	s, flags := scanCommand{keys: keySpelling(cmd), values: valueSpelling(cmd)}, cmd.Flags()
	flags.StringVar(&s.prefix, "prefix", "", "only keys that start with `P`")
	flags.StringVar(&s.from, "from", "", "only keys from `K` on")
	flags.StringVar(&s.to, "to", "", "only keys below `K`")
	flags.BoolVar(&s.reverse, "reverse", false, "start at the last key")
	flags.Uint64Var(&s.limit, "limit", 0, "print at most `N` keys")
	flags.BoolVar(&s.keysOnly, "keys", false, "leave out the values")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !flags.Changed("limit") {
			s.limit = math.MaxUint64
		}
		r, err := s.bounds()
		if err != nil {
			return err
		}
		return readFewKeys(args[0], func(db *winnow.DB) error {
			it := db.Scan(r)
			return cmp.Or(s.print(outputOf(cmd), it), it.Close())
		})
	}
	return cmd
}

func (s *scanCommand) bounds() (winnow.Range, error) {
	prefix, prefixErr := s.keys.parse(s.prefix)
	from, fromErr := s.keys.parse(s.from)
	to, toErr := s.keys.parse(s.to)
	r := winnow.Prefix(prefix)
	if bytes.Compare(from, r.Start) > 0 {
		r.Start = from
	}
	if len(to) > 0 && kv.Before(to, r.End) {
		r.End = to
	}
	return r, errors.Join(prefixErr, fromErr, toErr)
}

func (s *scanCommand) print(out *output, it *winnow.Iterator) error {
	step := it.Next
	if s.reverse {
		step = it.Prev
	}
	var line []byte
	for left := s.limit; left > 0 && step(); left-- {
		line = s.keys.append(line[:0], it.Key(), out.terminal)
		if !s.keysOnly {
			line = s.values.append(append(line, '\t'), it.Value(), out.terminal)
		}
		if err := it.Err(); err != nil { // a value is read when it is asked for
			return err
		}
		line = append(line, '\n')
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return nil
}
