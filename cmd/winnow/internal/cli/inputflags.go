package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

const formatsHelp = `

Each FILE may be plain, .gz or .zst. With none, or with -, standard input is read.
The format comes from --format, or else from the extension, or else is lines, where
each line is a key. For csv, tsv and jsonl, --key names the column or field that
holds the key. A store remembers --fold, --trim and a key's parts.`

func (in *input) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	formats := map[string]records.Format{"lines": records.Lines, "csv": records.CSV, "tsv": records.TSV, "jsonl": records.JSONL}
	addChoiceFlag(cmd, &in.Format, formats, "format", "read format `F`: lines, csv, tsv or jsonl")
	in.keying.addFlags(cmd)
	flags.BoolVar(&in.NoHeader, "no-header", false, "the table has no header; name its columns 1, 2, ...")
	flags.Func("delimiter", "cells are divided by the character `C`, or by tab", in.setSeparator)
	flags.BoolVar(&in.NoQuotes, "no-quotes", false, "a quote in a table is ordinary text")
	flags.Func("skip", "pass over the first `N` lines of each file", in.setSkip)
	flags.Func("encoding", "files without a byte-order mark are in `NAME`, such as windows-1252 (default utf-8)", in.setEncoding)
	flags.StringVar(&in.rejects.path, "rejects", "", "write bad records to `FILE`, and go on")
	flags.BoolVar(&in.HexKeys, "hex", false, "keys are in hexadecimal")
}

func (in *input) setSeparator(arg string) error {
	if strings.EqualFold(arg, "tab") || arg == `\t` {
		arg = "\t"
	}
	if len(arg) != 1 || arg[0] > '~' || strings.ContainsAny(arg, "\"\r\n") {
		return errors.New("expected tab, or one ASCII character other than a quote or a line end")
	}
	in.Separator = arg[0]
	return nil
}

func (in *input) setSkip(arg string) error {
	lines, err := strconv.Atoi(arg)
	if err != nil || lines < 0 {
		return errors.New("expected a number of lines")
	}
	in.Skip = &lines
	return nil
}

func (in *input) setEncoding(name string) (err error) {
	in.Encoding, err = htmlindex.Get(name)
	if err != nil {
		return errors.New("expected a name such as utf-8, utf-16le, windows-1252, macintosh or shift_jis")
	}
	if in.Encoding == unicode.UTF8 { // whose decoder would hide bad bytes
		in.Encoding = nil
	}
	return nil
}
