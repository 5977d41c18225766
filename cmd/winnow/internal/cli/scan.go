package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
	"github.com/winnow/winnow/kv"
)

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
	flags.Bool("json", false, "print a JSON object a line, with the expiry")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !flags.Changed("limit") {
			s.limit = math.MaxUint64
		}
		return readFewKeys(args[0], func(db *winnow.DB) error {
			r, err := s.bounds(db)
			if err != nil {
				return err
			}
			format := s.textLine(outputOf(cmd))
			if wantsJSON(cmd) {
				format = s.jsonLine(outputOf(cmd))
			}
			it := db.Scan(r)
			return cmp.Or(s.print(it, format), it.Close())
		})
	}
	return cmd
}

func (s *scanCommand) bounds(db *winnow.DB) (winnow.Range, error) {
	prefix, prefixErr := s.keys.parseBound(db, s.prefix)
	from, fromErr := s.keys.parseBound(db, s.from)
	to, toErr := s.keys.parseBound(db, s.to)
	r := winnow.Prefix(prefix)
	if bytes.Compare(from, r.Start) > 0 {
		r.Start = from
	}
	if len(to) > 0 && kv.Before(to, r.End) {
		r.End = to
	}
	return r, cmp.Or(prefixErr, fromErr, toErr)
}

// printEntry writes an entry's line.
type printEntry func(key, value []byte, expires time.Time) error

func (s *scanCommand) print(it *winnow.Iterator, printLine printEntry) error {
	step := it.Next
	if s.reverse {
		step = it.Prev
	}
	for left := s.limit; left > 0 && step(); left-- {
		var value []byte
		if !s.keysOnly {
			value = it.Value()
		}
		if err := it.Err(); err != nil { // a value is read when it is asked for
			return err
		}
		if err := printLine(it.Key(), value, it.ExpiresAt()); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanCommand) textLine(out *output) printEntry {
	var line []byte
	return func(key, value []byte, _ time.Time) error {
		line = s.keys.append(line[:0], key, out.terminal)
		if !s.keysOnly {
			line = s.values.append(append(line, '\t'), value, out.terminal)
		}
		line = append(line, '\n')
		_, err := out.Write(line)
		return err
	}
}

func (s *scanCommand) jsonLine(out *output) printEntry {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return func(key, value []byte, expires time.Time) error {
		entry := records.NewEntry(s.keys.append([]byte{}, key, false), s.values.append([]byte{}, value, false), expires)
		if s.keysOnly {
			entry.Value = nil
		}
		return encoder.Encode(entry)
	}
}

func newCountCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "count DIR",
		Short:   "Print the exact number of keys",
		Example: `  winnow count db --prefix user:`,
		Args:    argCount(1, 1),
	}
	keys := keySpelling(cmd)
	prefix := cmd.Flags().String("prefix", "", "only keys that start with `P`")
	addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return readFewKeys(args[0], func(db *winnow.DB) error {
			start, err := keys.parseBound(db, *prefix)
			if err != nil {
				return err
			}
			n, err := countKeys(cmd, db, winnow.Prefix(start), math.MaxInt64)
			if err != nil {
				return err
			}
			return printReport(cmd, map[string]int64{"keys": n}, strconv.FormatInt(n, 10))
		})
	}
	return cmd
}

// countKeys counts the keys of r, up to limit.
func countKeys(cmd *cobra.Command, db *winnow.DB, r winnow.Range, limit int64) (n int64, err error) {
	const between = 1 << 12 // keys between looks for an interrupt
	err = waitFor(cmd, "Counting", func() (err error) {
		it := db.Scan(r)
		for ; err == nil && n < limit && it.Next(); n++ {
			if n%between == 0 {
				err = cmd.Context().Err()
			}
		}
		return cmp.Or(it.Close(), err)
	})
	return n, err
}
