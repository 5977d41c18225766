// Filters times package bloom beside other Go filters, and prints rows of the
// table in docs/bloom.md.
//
//	go run ./filters -keys 10_000_000
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/dustin/go-humanize"
)

func main() {
	var w workload
	flag.IntVar(&w.keys, "keys", 100_000, "keys in each filter")
	flag.IntVar(&w.keyBytes, "key-bytes", 16, "length of a key, at least 8")
	flag.IntVar(&w.lookups, "lookups", 1_000_000, "lookups in each round")
	flag.IntVar(&w.rounds, "rounds", 5, "rounds of lookups, of which the median is shown")
	flag.Float64Var(&w.rate, "rate", 0.01, "false-positive rate asked for")
	flag.Parse()
	if err := compare(os.Stdout, w); err != nil {
		log.Fatal(err)
	}
}

func compare(out io.Writer, w workload) error {
	if w.keys < 1 || w.lookups < 1 || w.rounds < 1 || w.keyBytes < 8 || !(w.rate > 0 && w.rate < 1) {
		return errors.New("-keys, -lookups and -rounds must be at least 1, -key-bytes at least 8, and -rate between 0 and 1")
	}
	table := "| Keys | Filter | Add | Absent key | Present key | Bits per key | Rate |\n|---|---|--:|--:|--:|--:|--:|\n"
	var base result
	for i, c := range contenders {
		r, err := w.run(c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		if i == 0 {
			base = r
		}
		cell := func(time, baseTime float64) string {
			if i == 0 {
				return fmt.Sprintf("%.1f", time)
			}
			return fmt.Sprintf("%.1f (%.1fx)", time, baseTime/time)
		}
		table += fmt.Sprintf("| %s | %s | %s | %s | %s | %.1f | %.2f%% |\n", humanize.Comma(int64(w.keys)), c.name,
			cell(r.add, base.add), cell(r.absent, base.absent), cell(r.present, base.present), r.bitsPerKey, 100*r.rate)
	}
	_, err := io.WriteString(out, table)
	return err
}
