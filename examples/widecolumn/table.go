package main

import (
	"fmt"
	"strings"

	"github.com/winnow/winnow"
)

// A table has rows that may each have any columns, as in Bigtable. A cell's key
// is its row, a slash and its column, so a row's cells lie together.
type table struct{ db *winnow.DB }

// byRow gives each file a filter of its rows, beside the one of its cells.
var byRow = winnow.Through('/', 1)

// rowEscaper keeps a slash in a row's name from ending the row.
var rowEscaper = strings.NewReplacer("%", "%25", "/", "%2F")

func rowKey(row string) []byte { return []byte(rowEscaper.Replace(row) + "/") }

func cellKey(row, column string) []byte { return append(rowKey(row), column...) }

func (t table) set(row, column, value string) error {
	return t.db.Put(cellKey(row, column), []byte(value))
}

func (t table) hasRow(row string) (bool, error) { return t.db.HasPrefix(rowKey(row)) }

func (t table) deleteRow(row string) error { return t.db.DeleteRange(winnow.Prefix(rowKey(row))) }

// row returns the values by column.
func (t table) row(row string) (map[string]string, error) {
	prefix, cells := rowKey(row), map[string]string{}
	it := t.db.Scan(winnow.Prefix(prefix))
	for key, value := range it.All() {
		cells[string(key[len(prefix):])] = string(value)
	}
	if err := it.Close(); err != nil {
		return nil, fmt.Errorf("reading the row %q: %w", row, err)
	}
	return cells, nil
}
