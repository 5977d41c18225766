package cli

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/cmd/winnow/internal/records"
	"github.com/winnow/winnow/internal/blocked"
)

// filterDrawing is a filter small enough to look at.
type filterDrawing struct {
	Keys      int64      `json:"keys"`
	Lines     [][]string `json:"lines"` // a string for each word, bit 0 first
	BitsSet   int        `json:"bits_set"`
	Predicted float64    `json:"predicted_rate"`
	Measured  float64    `json:"measured_rate"`
}

func newFilterCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:   "filter [FILE...]",
		Short: "Add keys to a tiny Bloom filter, and draw its bits",
		Long: `Filter adds keys to a filter of the kind that tables have, draws it, and tries it
on 100,000 other keys. With --hashes the filter is a textbook one. It stores nothing.` + formatsHelp,
		Example: `  seq 40 | winnow filter
  seq 160 | winnow filter --lines 4
  seq 50 | winnow filter --hashes 3`,
		Args: argCount(0, anyNumber),
	}
	in.addFlags(cmd)
	addJSONFlag(cmd)
	lines := cmd.Flags().Int("lines", 1, "give the filter `N` lines of 512 bits")
	hashes := cmd.Flags().Int("hashes", 0, "draw a textbook filter, in which a key sets `K` bits anywhere")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *lines < 1 || *lines > 1024 {
			return errors.New("--lines must be from 1 to 1024")
		}
		isTextbook := cmd.Flags().Changed("hashes")
		if isTextbook && (*hashes < 1 || *hashes > 64) {
			return errors.New("--hashes must be from 1 to 64")
		}
		if err := in.check(cmd, args); err != nil {
			return err
		}
		if err := in.bind(nil, readsKeys); err != nil {
			return err
		}
		var d filterDrawing
		filter, textbook := blocked.MakeArray(*lines, 1), newTextbookFilter(*lines, *hashes)
		err := in.each(cmd, cmd.ErrOrStderr(), func(b *records.Batch) error {
			for _, key := range b.Keys {
				filter.Add(blocked.Hash(key))
				textbook.Add(blocked.Hash(key))
			}
			d.Keys += int64(len(b.Keys))
			return nil
		})
		if err != nil {
			return err
		}
		if isTextbook {
			drawing := textbook.draw(d.Keys)
			return printReport(cmd, drawing, drawing.String())
		}
		d.draw(&filter)
		return printReport(cmd, d, d.String())
	}
	return cmd
}

func (d *filterDrawing) draw(filter *blocked.Array) {
	marks := strings.NewReplacer("0", ".", "1", "#")
	for _, line := range filter.Blocks {
		var words []string
		passing := 1.0
		for _, word := range line {
			words = append(words, marks.Replace(fmt.Sprintf("%064b", bits.Reverse64(word))))
			d.BitsSet += bits.OnesCount64(word)
			passing *= float64(bits.OnesCount64(word)) / 64
		}
		d.Lines = append(d.Lines, words)
		d.Predicted += passing / float64(len(filter.Blocks))
	}
	d.Measured = measureRate(filter.MayContain)
}

// measureRate returns the share of absent keys that a filter passes.
func measureRate(mayContain func(hash uint64) bool) float64 {
	const trials = 100_000
	passed := 0
	for i := range trials {
		if mayContain(blocked.Hash([]byte("\n" + strconv.Itoa(i)))) { // no line of input holds a newline
			passed++
		}
	}
	return float64(passed) / trials
}

func (d *filterDrawing) String() string {
	var text strings.Builder
	for i, words := range d.Lines {
		if len(d.Lines) > 1 {
			fmt.Fprintf(&text, "line %d\n", i)
		}
		for j, word := range words {
			fmt.Fprintf(&text, "word %d  %s\n", j, word)
		}
	}
	fmt.Fprintf(&text, "%s, %d of %d bits set; false positives: %s predicted, %s measured",
		count(d.Keys, "key"), d.BitsSet, len(d.Lines)*blocked.BlockBits, percent(d.Predicted), percent(d.Measured))
	return text.String()
}
