// Widecolumn keeps a sparse table of rows and columns, and shows the files that
// filters skip: the prefix filters for an absent row, and the filters of whole
// keys for an absent cell.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/winnow/winnow"
)

// One row in so many has each column. They differ enough in size that each stays a sorted run of its own.
var columns = []struct {
	name  string
	oneIn int
}{{"name", 1}, {"email", 20}, {"phone", 400}}

// Even users are stored, so the odd ones lie between them.
func user(i int) string { return fmt.Sprintf("user%07d", i) }

// load writes the table a column at a time, which spreads a row over the files.
func load(t table, rows int) error {
	for _, column := range columns {
		for i := 0; i < rows; i += column.oneIn {
			if err := t.set(user(2*i), column.name, fmt.Sprint(column.name, " ", i)); err != nil {
				return err
			}
		}
		if err := t.db.Settle(context.Background()); err != nil {
			return err
		}
	}
	return nil
}

// A cost is an average over lookups.
type cost struct{ filesSkipped, blocksRead float64 }

// measure looks up something absent beside each row.
func measure(db *winnow.DB, rows int, has func(i int) (bool, error)) (cost, error) {
	before := db.Stats()
	for i := range rows {
		found, err := has(i)
		if err != nil {
			return cost{}, err
		}
		if found {
			return cost{}, fmt.Errorf("lookup %d found what was never stored", i)
		}
	}
	after := db.Stats()
	return cost{
		float64(after.PrefixRejects+after.FilterRejects-before.PrefixRejects-before.FilterRejects) / float64(rows),
		float64(after.ScanBlockReads+after.BlockReads-before.ScanBlockReads-before.BlockReads) / float64(rows),
	}, nil
}

// explain prints a row, and what each file says of a row and a cell near it that are absent.
func explain(out io.Writer, t table) error {
	cells, rowErr := t.row(user(800))
	absentRow, prefixErr := t.db.ExplainPrefix(rowKey(user(801)))
	absentCell, keyErr := t.db.Explain(cellKey(user(800), "fax"))
	if err := errors.Join(rowErr, prefixErr, keyErr); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "%s is %q\n\n%v\n\n%v\n\n", user(800), cells, absentRow, absentCell)
	return err
}

type costs struct{ absentRow, absentCell cost }

func run(out io.Writer, dir string, rule winnow.PrefixRule, rows int) (c costs, err error) {
	// With a small memtable, this little data makes as many runs as a large table would.
	db, err := winnow.Open(dir, &winnow.Options{NoSync: true, MemtableBytes: 1 << 20, PrefixFilter: rule})
	if err != nil {
		return c, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	t := table{db}
	if err := load(t, rows); err != nil {
		return c, err
	}
	var rowErr, cellErr error
	c.absentRow, rowErr = measure(db, rows, func(i int) (bool, error) { return t.hasRow(user(2*i + 1)) })
	c.absentCell, cellErr = measure(db, rows, func(i int) (bool, error) { return db.Has(cellKey(user(2*i), "fax")) })
	return c, errors.Join(rowErr, cellErr, explain(out, t))
}

func main() {
	const rows = 200_000
	dir, err := os.MkdirTemp("", "winnow-widecolumn")
	if err != nil {
		log.Fatal(err)
	}
	with, withErr := run(os.Stdout, dir+"/with", byRow, rows)
	without, withoutErr := run(io.Discard, dir+"/without", winnow.NoPrefixFilter(), rows)
	if err := errors.Join(withErr, withoutErr, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%-32s %13s %12s\n", fmt.Sprint("Averages over ", rows, " lookups"), "files skipped", "blocks read")
	show := func(name string, c cost) { fmt.Printf("%-32s %13.3f %12.3f\n", name, c.filesSkipped, c.blocksRead) }
	show("absent cell", with.absentCell)
	show("absent row", with.absentRow)
	show("absent row, no prefix filters", without.absentRow)
}
