// Package inspect prints the annotated layout of a table, a log, a value file or a manifest.
// The formats' own packages do the decoding.
package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/winnow/winnow/internal/manifest"
)

// fewEnough is how many like parts, or entries of a part, are listed by default.
const fewEnough = 3

// Options say how to print.
type Options struct {
	All  bool // list every part and entry
	JSON bool
}

// A part is a stretch of a file.
type part struct {
	Offset   int64    `json:"offset"`
	Bytes    int64    `json:"bytes"`
	Checksum string   `json:"checksum,omitempty"`
	Kind     string   `json:"kind"`
	Note     string   `json:"note,omitempty"`
	Details  []string `json:"details,omitempty"`
	Damage   string   `json:"damage,omitempty"`
}

// Write prints the layout of the named file. If parts are damaged, it prints
// the rest too and returns the first one's error.
func Write(ctx context.Context, w io.Writer, name string, opts Options) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	p := &printer{Options: opts, ctx: ctx, w: w, name: name, size: info.Size(), listed: map[string]int{}}
	switch ext := filepath.Ext(name); {
	case ext == manifest.TableExt:
		err = p.table()
	case ext == manifest.LogExt:
		err = p.log("log")
	case ext == manifest.ValueExt:
		err = p.valueFile()
	case strings.HasPrefix(filepath.Base(name), manifest.FileName):
		err = p.manifest()
	default:
		return fmt.Errorf("%s is not a table (%s), a log (%s), a value file (%s) or a %s",
			name, manifest.TableExt, manifest.LogExt, manifest.ValueExt, manifest.FileName)
	}
	if err != nil {
		return err
	}
	if p.JSON {
		p.printf("\n]}\n")
	}
	return cmp.Or(p.err, ctx.Err(), p.damage)
}

// printer streams parts, as a table may have a million.
type printer struct {
	Options
	ctx  context.Context
	w    io.Writer
	name string
	size int64

	listed  map[string]int // how many parts of each kind
	printed bool           // any part at all
	skipped part           // covers the parts left out since the last one printed
	skips   int
	damage  error
	err     error
}

func (p *printer) printf(format string, args ...any) {
	if p.err == nil {
		_, p.err = fmt.Fprintf(p.w, format, args...)
	}
}

func (p *printer) going() bool { return p.err == nil && p.ctx.Err() == nil }

func (p *printer) begin(kind string) {
	if p.JSON {
		p.printf(`{"file":%s,"kind":%q,"bytes":%d,"parts":[`, toJSON(p.name), kind, p.size)
		return
	}
	p.printf("%s: a %s of %d bytes\n%10s %9s  %-8s  %s\n", p.name, kind, p.size, "offset", "bytes", "checksum", "part")
}

// add prints a part, unless enough of its kind have been. Only then is describe
// called, to fill in its note and details.
func (p *printer) add(kind string, start, end int64, damage error, describe func(*part)) {
	p.listed[kind]++
	if p.listed[kind] > fewEnough && !p.All && damage == nil {
		p.skips++
		if p.skips == 1 {
			p.skipped.Offset = start
		}
		p.skipped.Bytes = end - p.skipped.Offset
		return
	}
	p.endSkip()
	next := part{Offset: start, Bytes: end - start, Kind: kind}
	describe(&next)
	if damage != nil {
		next.Damage, p.damage = damage.Error(), cmp.Or(p.damage, damage)
	}
	p.print(next)
}

func (p *printer) endSkip() {
	if p.skips > 0 {
		p.skipped.Kind, p.skipped.Note = "omitted", fmt.Sprintf("%d more, all sound", p.skips)
		p.print(p.skipped)
		p.skips = 0
	}
}

func (p *printer) print(next part) {
	if p.JSON {
		if p.printed {
			p.printf(",")
		}
		p.printf("\n%s", toJSON(next))
		p.printed = true
		return
	}
	p.printf("%10d %9d  %-8s  %s\n", next.Offset, next.Bytes, next.Checksum, strings.TrimSuffix(next.Kind+": "+next.Note, ": "))
	if next.Damage != "" {
		p.printf("%34sDAMAGED: %s\n", "", next.Damage)
	}
	for _, detail := range next.Details {
		p.printf("%34s%s\n", "", detail)
	}
}

// details describes n items, or the first few.
func (p *printer) details(n int, describe func(i int) string) (lines []string) {
	for i := range n {
		if i == fewEnough && n > fewEnough+1 && !p.All {
			return append(lines, fmt.Sprintf("and %d more", n-i))
		}
		lines = append(lines, describe(i))
	}
	return lines
}

func toJSON(v any) []byte {
	data, _ := json.Marshal(v) // strings and numbers always marshal
	return data
}
