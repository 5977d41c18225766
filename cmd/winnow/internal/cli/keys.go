package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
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
	var ttl time.Duration
	keys, values := keySpelling(cmd), valueSpelling(cmd)
	addLifetimeFlag(cmd, &ttl, "ttl", "expire the key after `D`")
	w.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, keyErr := keys.parse(args[1])
		value, valueErr := values.parse(args[2])
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return err
		}
		return w.write(cmd, args[0], func(db *winnow.DB) error {
			key, err := storedKey(db, key)
			if err != nil {
				return err
			}
			return db.Put(key, value, expireAfter(ttl))
		})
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
			key, err := storedKey(db, key)
			if err != nil {
				return err
			}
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
