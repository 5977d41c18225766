package cli

import (
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/printable"
	"github.com/winnow/winnow/internal/lifetime"
)

// addLifetimeFlag adds a flag for a length of time, which is above zero if it is given.
func addLifetimeFlag(cmd *cobra.Command, d *time.Duration, name, usage string) {
	cmd.Flags().Func(name, usage+", such as 90s, 12h or 30d", func(s string) (err error) {
		*d, err = lifetime.Parse(s)
		return err
	})
}

// expireAfter returns the option of a key that lives for d, or for good if d is 0.
func expireAfter(d time.Duration) winnow.PutOption {
	if d == 0 {
		return winnow.ExpireAt(time.Time{})
	}
	return winnow.TTL(d)
}

func addSizeFlag(cmd *cobra.Command, size *int64, name, usage string) {
	cmd.Flags().Func(name, usage, func(s string) error {
		n, err := humanize.ParseBytes(s)
		*size = int64(min(n, math.MaxInt64))
		return err
	})
}

// addChoiceFlag adds a flag that takes one of some words, and completes them.
func addChoiceFlag[T any](cmd *cobra.Command, value *T, choices map[string]T, name, usage string) {
	words := slices.Sorted(maps.Keys(choices))
	cmd.Flags().Func(name, usage, func(s string) error {
		choice, ok := choices[strings.ToLower(s)]
		if !ok {
			return fmt.Errorf("expected one of %s", strings.Join(words, " "))
		}
		*value = choice
		return nil
	})
	// It fails only for a flag that is missing or has completions already.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// spelling says how keys or values are written: as they are, or in hex.
type spelling struct{ hex bool }

func keySpelling(cmd *cobra.Command) *spelling {
	s := new(spelling)
	cmd.Flags().BoolVar(&s.hex, "hex", false, "keys are in hexadecimal")
	return s
}

func valueSpelling(cmd *cobra.Command) *spelling {
	s := new(spelling)
	cmd.Flags().BoolVar(&s.hex, "hex-values", false, "values are in hexadecimal")
	return s
}

func (s *spelling) parse(arg string) ([]byte, error) {
	if !s.hex {
		return []byte(arg), nil
	}
	b, err := hex.DecodeString(arg)
	if err != nil {
		return nil, fmt.Errorf("%.40q is not hexadecimal: %w", arg, err)
	}
	return b, nil
}

// append appends b, escaped if it is to stay on one line of a terminal.
func (s *spelling) append(dst, b []byte, escape bool) []byte {
	switch {
	case s.hex:
		return hex.AppendEncode(dst, b)
	case escape:
		return append(dst, printable.Key(b)...)
	}
	return append(dst, b...)
}
