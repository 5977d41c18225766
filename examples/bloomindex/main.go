// Bloomindex finds records by any subset of their fields, as PostgreSQL's bloom
// index does. One small signature a record stands in for an index on each
// combination of fields. It is measured beside a full scan.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/winnow/winnow"
)

const (
	valuesPerField = 1000
	bodyBytes      = 448
	queries        = 20
)

// recordOf makes up the same record for the same id.
func recordOf(id int) (r record) {
	random := rand.New(rand.NewPCG(1, uint64(id)))
	for field := range r.fields {
		r.fields[field] = random.Uint32N(valuesPerField)
	}
	for len(r.body) < bodyBytes {
		r.body = fmt.Appendf(r.body, "item %03d", random.IntN(1000))
	}
	return r
}

func fill(db *winnow.DB, records int) error {
	t := &table{db: db}
	for id := range records {
		if err := t.insert(recordOf(id)); err != nil {
			return err
		}
	}
	return db.Compact(context.Background(), winnow.Range{})
}

// An effort is a sum over queries.
type effort struct {
	recordsRead int
	took        time.Duration
}

func (e *effort) add(find func([]condition) (answer, error), conditions []condition) ([]int, error) {
	start := time.Now()
	a, err := find(conditions)
	e.took += time.Since(start)
	e.recordsRead += a.recordsRead
	return a.ids, err
}

type comparison struct {
	fields, matches int
	index, scan     effort
}

// compare asks both ways for the records that share so many fields with one at random.
func compare(t *table, fields int) (comparison, error) {
	c, random := comparison{fields: fields}, rand.New(rand.NewPCG(2, uint64(fields)))
	for range queries {
		var conditions []condition
		like := recordOf(random.IntN(len(t.signatures)))
		for _, field := range random.Perm(fieldCount)[:fields] {
			conditions = append(conditions, condition{field, like.fields[field]})
		}
		found, searchErr := c.index.add(t.search, conditions)
		want, scanErr := c.scan.add(t.scan, conditions)
		if err := errors.Join(searchErr, scanErr); err != nil {
			return c, err
		}
		if !slices.Equal(found, want) {
			return c, fmt.Errorf("for %v the index found %v, and the scan %v", conditions, found, want)
		}
		c.matches += len(found)
	}
	return c, nil
}

func run(dir string, records int) (all []comparison, err error) {
	db, err := winnow.Open(dir, &winnow.Options{NoSync: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := fill(db, records); err != nil {
		return nil, err
	}
	t, err := loadTable(db)
	if err != nil {
		return nil, err
	}
	for _, fields := range []int{1, 2, 4} {
		c, err := compare(t, fields)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

func main() {
	const records = 100_000
	dir, err := os.MkdirTemp("", "winnow-bloomindex")
	if err != nil {
		log.Fatal(err)
	}
	all, err := run(dir, records)
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d records of %d bytes, each with a signature of %d bytes for its %d fields. Averages over %d queries:\n\n",
		records, 4*fieldCount+bodyBytes, signatureBits/8, fieldCount, queries)
	fmt.Println("fields  matches  index: records read      ms  scan: records read      ms")
	for _, c := range all {
		fmt.Printf("%6d %8.1f %20.1f %7.2f %19d %7.2f\n", c.fields, float64(c.matches)/queries,
			float64(c.index.recordsRead)/queries, 1000*c.index.took.Seconds()/queries, c.scan.recordsRead/queries, 1000*c.scan.took.Seconds()/queries)
	}
}
