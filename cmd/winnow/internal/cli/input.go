package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

// gcPercent is low, as the heap is large buffers without pointers, which cost little to collect.
const gcPercent = 25

// input is the files of records that a command streams. Call check, then bind, then each.
type input struct {
	records.Options
	keying  keying
	rejects rejects
	timed   bool // event times are read, if the keys have them
	files   []inputFile
	label   []byte // for a store that has none
	read    int64  // the records that were good
}

type inputFile struct {
	path string // "-" is standard input
	info os.FileInfo
}

func (f inputFile) name() string {
	if f.path == "-" {
		return "standard input"
	}
	return f.path
}

// check finds the files, and the mistakes that do not depend on the store.
func (in *input) check(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	in.Key = in.keying.asked // until the store has its say
	for _, path := range paths {
		info, err := statInput(path)
		if err != nil {
			return err
		}
		file := inputFile{path, info}
		if err := in.checkFormat(file); err != nil {
			return err
		}
		in.files = append(in.files, file)
	}
	if in.HexKeys && (in.keying.asked.Fold || in.keying.asked.Trim) {
		return errors.New("--fold and --trim are for text, and cannot go with --hex")
	}
	if in.HexValues && in.Value == "" {
		return errors.New("--hex-values needs --value")
	}
	in.WantRejects = cmd.Flags().Changed("rejects")
	if in.WantRejects {
		return cmp.Or(in.keying.check(), in.checkTarget("--rejects", in.rejects.path))
	}
	return in.keying.check()
}

func statInput(path string) (os.FileInfo, error) {
	if path == "-" {
		return os.Stdin.Stat()
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory; name the files in it", path)
	}
	return info, err
}

// checkTarget refuses to write a file that must not be written.
func (in *input) checkTarget(flag, path string) error {
	_, compression := records.Extensions(path)
	info, err := os.Stat(path)
	isTarget := func(f inputFile) bool { return os.SameFile(f.info, info) }
	switch {
	case path == "" || path == "-":
		return fmt.Errorf("%s needs the name of a file", flag)
	case compression != "":
		return fmt.Errorf("%s writes plain text, so its name must not end in %s", flag, compression)
	case err == nil && info.Mode().IsRegular() && slices.ContainsFunc(in.files, isTarget):
		return fmt.Errorf("%s %s is an input too, and would be overwritten", flag, path)
	}
	return nil
}

// bind settles how keys are made for db, which may be nil, and checks that each file can give them.
func (in *input) bind(db *winnow.DB, a access) (err error) {
	in.Key, err = in.keying.recipeFor(db, a)
	if err != nil {
		return err
	}
	in.label = in.Key.Label()
	if !in.timed {
		in.Key.Time = ""
	}
	first := in.formatOf(in.files[0])
	for _, file := range in.files {
		format := in.formatOf(file)
		switch {
		case format != records.Lines && len(in.Key.Fields) == 0:
			return fmt.Errorf("%s is read as %s; say where its keys are with --key NAME, or take whole lines with --format lines", file.name(), format)
		case format == records.Lines && in.Key.Time != "":
			return fmt.Errorf("the store's keys are %v, but %s is read as lines; give --format csv, tsv or jsonl", &in.Key, file.name())
		case in.WantTexts && format != first && (!format.IsTable() || !first.IsTable()):
			return fmt.Errorf("%s is %s and %s is %s, which cannot be printed together; give each a run of its own, or give --format",
				in.files[0].name(), first, file.name(), format)
		}
	}
	return nil
}

func (in *input) formatOf(file inputFile) records.Format {
	if ext, _ := records.Extensions(file.path); in.Format == "" && ext == ".json" && len(in.Key.Fields) > 0 {
		return records.JSONL
	}
	return cmp.Or(in.Format, records.FormatOf(file.path))
}

func (in *input) checkFormat(file inputFile) error {
	format := in.formatOf(file)
	switch table := format.IsTable(); {
	case format == records.Lines && (len(in.Key.Fields) > 0 || in.Value != "" || in.Key.Time != ""):
		return fmt.Errorf("%s is read as lines, which have no named fields; give --format csv, tsv or jsonl", file.name())
	case in.NoHeader && !table:
		return errors.New("--no-header is for csv and tsv")
	case in.Separator != 0 && !table:
		return errors.New("--delimiter is for csv and tsv")
	case in.NoQuotes && !table:
		return errors.New("--no-quotes is for csv and tsv")
	}
	return nil
}

// hasFields reports whether some file is a table or JSON.
func (in *input) hasFields() bool {
	return slices.ContainsFunc(in.files, func(f inputFile) bool { return in.formatOf(f) != records.Lines })
}

// isRegular reports whether reading never waits for a writer.
func (in *input) isRegular() bool {
	return !slices.ContainsFunc(in.files, func(f inputFile) bool { return !f.info.Mode().IsRegular() })
}

// each calls use for each batch, under a progress bar on w.
func (in *input) each(cmd *cobra.Command, w io.Writer, use func(*records.Batch) error) (err error) {
	if in.WantRejects {
		if err := in.rejects.create(); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, in.rejects.close(cmd, in.read)) }()
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	var doubt error
	defer func() {
		if doubt != nil && !in.keying.exact {
			note(cmd, "%v; --exact turns this note off", doubt)
		}
	}()
	bar := in.startProgress(w)
	defer bar.stop()
	files := make([]records.File, len(in.files))
	for i, f := range in.files {
		files[i] = records.File{Name: f.name(), Format: in.formatOf(f), Regular: f.info.Mode().IsRegular(), Open: f.opener(bar)}
	}
	for batch, err := range records.ReadFiles(cmd.Context(), files, in.Options) {
		if err != nil {
			return err
		}
		if err := in.rejects.write(batch.Rejects); err != nil {
			return err
		}
		doubt = cmp.Or(doubt, batch.Doubt)
		good := int64(len(batch.Keys))
		if err := use(batch); err != nil {
			return err
		}
		in.read += good
	}
	return nil
}

func (in *input) startProgress(w io.Writer) *progress {
	var size int64
	for _, f := range in.files {
		if f.path == "-" && isTerminal(os.Stdin) {
			w = io.Discard
		}
		size += f.info.Size()
	}
	if !in.isRegular() {
		size = 0
	}
	return startProgress(w, "Reading", size, unitBytes)
}

// opener returns the way to read the file under a progress bar.
func (f inputFile) opener(bar *progress) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		if f.path == "-" {
			return io.NopCloser(bar.NewProxyReader(os.Stdin)), nil
		}
		file, err := os.Open(f.path)
		// The proxy's own Close would end the bar.
		return struct {
			io.Reader
			io.Closer
		}{bar.NewProxyReader(file), file}, err
	}
}
