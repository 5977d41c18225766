// Package view draws a store on one self-contained web page.
//
// Go gathers a bounded sample of the store as JSON, and the scripts draw it. Keys
// reach the page only as base64 and leave it only as text nodes.
package view

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"io"
	"path/filepath"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/printable"
	"github.com/winnow/winnow/cmd/winnow/internal/recipe"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed *.js
	scriptFiles embed.FS
)

// scripts are joined in this order, and each uses only those before it.
var scripts = []string{"text.js", "keys.js", "filter.js", "search.js", "panels.js", "map.js", "page.js"}

// page is what the scripts are given.
type page struct {
	Name    string        `json:"name"`
	Dir     []byte        `json:"dir"` // for the commands that the page suggests
	Hex     bool          `json:"hex"`
	Recipe  recipe.Recipe `json:"recipe"`
	Rule    kv.PrefixRule `json:"rule"`
	Stats   winnow.Stats  `json:"stats"`
	Levels  []level       `json:"levels"`
	Keys    []listedKey   `json:"keys"`
	Axis    []*keyRef     `json:"axis"` // keys at even steps along the drawing
	Misses  int           `json:"misses"`
	Lookups []lookup      `json:"lookups"`
}

type level struct {
	Tables []*table `json:"tables"`
	// Asked counts the absent keys that fell within a table, and Passed those
	// of them that cost a block read.
	Asked  int `json:"asked"`
	Passed int `json:"passed"`
}

// A survey fills in a page.
type survey struct {
	page
	ctx     context.Context
	db      *winnow.DB
	tables  map[string]*table
	keys    keyList
	axis    axis
	scratch sstable.Scratch
	// spareLines is how many more lines may go to filters that the page holds whole.
	spareLines int
}

// Options say what to draw.
type Options struct {
	Keys, Prefixes [][]byte // whose lookups are drawn, among others
	Hex            bool     // show keys in hexadecimal
}

// Write draws the store in dir.
func Write(ctx context.Context, w io.Writer, dir string, opts Options) error {
	files := manifest.Dir{FS: vfs.OS, Path: dir}
	db, listed, err := open(ctx, files)
	if err != nil {
		return err
	}
	const nameBytes = 80
	s := survey{ctx: ctx, db: db, tables: map[string]*table{}, spareLines: pageWholeLines}
	s.Name, s.Dir, s.Hex = printable.Short([]byte(filepath.Base(filepath.Clean(dir))), nameBytes), []byte(dir), opts.Hex
	err = s.fill(files, listed, opts)
	for _, t := range s.tables {
		err = errors.Join(err, t.file.Close())
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return s.write(w)
}

func (s *survey) fill(files manifest.Dir, listed *manifest.Manifest, opts Options) error {
	// A prefix filter is asked only once it is in memory.
	if err := s.db.Settle(s.ctx); err != nil {
		return err
	}
	s.Stats, s.Rule = s.db.Stats(), listed.PrefixRule
	s.Recipe, _ = recipe.FromLabel(s.db.Label()) // a store whose label is of a later release is still worth drawing
	if err := s.readTables(files, listed); err != nil {
		return err
	}
	s.axis.finish()
	for _, key := range s.axis.ticks() {
		s.Axis = append(s.Axis, s.keys.add(key))
	}
	s.Keys = s.keys.finish(s.axis.place)
	return s.lookUp(opts)
}

func (p *page) write(w io.Writer) error {
	var js []byte
	for _, name := range scripts {
		source, err := scriptFiles.ReadFile(name)
		if err != nil {
			return err
		}
		js = append(js, source...)
	}
	return template.Must(template.New("").Parse(pageHTML)).Execute(w, map[string]any{
		"Page": p, "CSS": template.CSS(pageCSS), "JS": template.JS(js),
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
