// Package view draws a store on one self-contained web page.
//
// Go gathers a bounded sample of the store as JSON, and page.js draws it. Keys
// reach the page only as JSON strings and leave them only as text nodes.
package view

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"html/template"
	"io"
	"path/filepath"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/printable"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/vfs"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// page is what page.js is given.
type page struct {
	Name    string       `json:"name"`
	Stats   winnow.Stats `json:"stats"`
	Levels  []level      `json:"levels"`
	Axis    []string     `json:"axis"` // keys at even steps along the drawing
	Misses  int          `json:"misses"`
	Lookups []lookup     `json:"lookups"`
}

type level struct {
	Tables []*table `json:"tables"`
	// Asked counts the absent keys that fell within a table, and Passed those
	// of them that cost a block read.
	Asked  int `json:"asked"`
	Passed int `json:"passed"`
}

// Options say what to draw.
type Options struct {
	Keys [][]byte // whose lookups are drawn, among others
	Hex  bool     // show keys in hexadecimal
}

// Write draws the store in dir.
func Write(ctx context.Context, w io.Writer, dir string, opts Options) error {
	files := manifest.Dir{FS: vfs.OS, Path: dir}
	db, listed, err := open(ctx, files)
	if err != nil {
		return err
	}
	s := survey{ctx: ctx, db: db, hex: opts.Hex, tables: map[string]*table{}}
	s.Name, s.Stats = printable.Short([]byte(filepath.Base(filepath.Clean(dir))), labelBytes), db.Stats()
	err = s.readTables(files, listed)
	if err == nil {
		s.placeTables()
		err = s.lookUp(opts.Keys)
	}
	for _, t := range s.tables {
		err = errors.Join(err, t.file.Close())
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return template.Must(template.New("").Parse(pageHTML)).Execute(w, map[string]any{
		"Page": s.page, "CSS": template.CSS(pageCSS), "JS": template.JS(pageJS),
	})
}

// open returns a store and the manifest that it was opened from, which a live
// writer may replace at any time.
func open(ctx context.Context, files manifest.Dir) (*winnow.DB, *manifest.Manifest, error) {
	for range 100 {
		before, loadErr := files.Load()
		db, err := winnow.Open(files.Path, &winnow.Options{ReadOnly: true})
		if err != nil {
			return nil, nil, err
		}
		after, err := files.Load()
		if err == nil && loadErr == nil && bytes.Equal(before.Encode(), after.Encode()) {
			return db, after, nil
		}
		if err := errors.Join(err, db.Close(), ctx.Err()); err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, errors.New("the store's files change too fast to draw; view a checkpoint of it")
}

// labelBytes is how much of a key or a name is shown.
const labelBytes = 80

func (s *survey) label(key []byte) string {
	if s.hex {
		return printable.ShortHex(key, labelBytes)
	}
	return printable.Short(key, labelBytes)
}
