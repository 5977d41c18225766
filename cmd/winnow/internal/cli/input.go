package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

// input is a file of records that a command streams. It is open until the process ends.
type input struct {
	records.Options
	name string
	file *os.File
}

const formatsHelp = `

FILE is standard input if it is left out or is -. Its format comes from --format,
or else from its extension, or else is lines, where each line is a key. For csv,
tsv and jsonl, --key names the column or field that holds the key.`

func (in *input) addFlags(cmd *cobra.Command) {
	formats := map[string]records.Format{"lines": records.Lines, "csv": records.CSV, "tsv": records.TSV, "jsonl": records.JSONL}
	addChoiceFlag(cmd, &in.Format, formats, "format", "read format `F`: lines, csv, tsv or jsonl")
	cmd.Flags().StringVar(&in.Key, "key", "", "take keys from the column or field `NAME`")
	cmd.Flags().BoolVar(&in.NoHeader, "no-header", false, "the table has no header; name its columns 1, 2, ...")
	separators := map[string]rune{",": ',', ";": ';', "|": '|', "tab": '\t'}
	addChoiceFlag(cmd, &in.Separator, separators, "delimiter", "cells are divided by `C`: ',', ';', '|' or tab")
	cmd.Flags().BoolVar(&in.HexKeys, "hex", false, "keys are in hexadecimal")
}

// open checks the flags and opens the file that args may name. It comes before
// opening the store, so that a mistake creates none.
func (in *input) open(args []string) (err error) {
	in.name, in.file = "standard input", os.Stdin
	named := len(args) > 0 && args[0] != "-"
	if named {
		in.name = args[0]
	}
	if in.Format == "" {
		in.Format = records.FormatOf(in.name)
	}
	switch table := in.Format == records.CSV || in.Format == records.TSV; {
	case in.Format == records.Lines && (in.Key != "" || in.Value != ""):
		return fmt.Errorf("%s is read as lines, which have no named fields; give --format csv, tsv or jsonl", in.name)
	case in.Key == "" && (table || in.Format == records.JSONL):
		return fmt.Errorf("%s is read as %s; say where its keys are with --key NAME, or take whole lines with --format lines", in.name, in.Format)
	case in.NoHeader && !table:
		return errors.New("--no-header is for csv and tsv")
	case in.Separator != 0 && !table:
		return errors.New("--delimiter is for csv and tsv")
	case in.HexValues && in.Value == "":
		return errors.New("--hex-values needs --value")
	case named:
		in.file, err = os.Open(in.name)
	}
	return err
}

// each calls use for each batch, under a progress bar on w.
func (in *input) each(cmd *cobra.Command, w io.Writer, use func(*records.Batch) error) error {
	var size int64
	if info, err := in.file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	} else if isTerminal(in.file) {
		w = io.Discard
	}
	bar := startProgress(w, "Reading", size, unitBytes)
	defer bar.stop()
	for batch, err := range records.Read(cmd.Context(), bar.NewProxyReader(in.file), in.Options) {
		if err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
		if err := use(batch); err != nil {
			return err
		}
	}
	return nil
}

// stoppedError says how far a command that stores records had come.
type stoppedError struct {
	cause  error
	stored int64
}

func stopped(cause error, stored int64) error {
	if cause == nil {
		return nil
	}
	return &stoppedError{cause, stored}
}

func (e *stoppedError) Error() string {
	return fmt.Sprintf("%v; %s stored", e.cause, count(e.stored, "record"))
}

func (e *stoppedError) Unwrap() error { return e.cause }

// count writes "1 key" or "1,000 keys".
func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}
