// Package records streams keyed records out of lines, CSV, TSV, JSON Lines and
// Winnow's own dumps, in batches and in bounded memory.
//
// How a file was saved (its encoding mark, line ends, separator, empty rows)
// does not change its records. The bytes of a key are never changed.
package records

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"
	"time"
)

// Format is the syntax of an input.
type Format string

// The formats. Dump is what [DumpWriter] writes.
const (
	Lines Format = "lines"
	CSV   Format = "csv"
	TSV   Format = "tsv"
	JSONL Format = "jsonl"
	Dump  Format = "dump"
)

// FormatOf returns the format that a file's extension implies.
func FormatOf(name string) Format {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".csv":
		return CSV
	case ".tsv", ".tab":
		return TSV
	case ".jsonl", ".ndjson":
		return JSONL
	}
	return Lines
}

// Options say how to read an input. The zero value reads a key a line.
type Options struct {
	Format Format
	// Key and Value name a column or a JSON field. Without Value the value is
	// the whole record, or empty for Lines.
	Key, Value string
	// NoHeader says that a table has no header, so that Key and Value are
	// column numbers, from 1.
	NoHeader bool
	// Separator, if set, is what divides a table's cells.
	Separator rune
	// HexKeys and HexValues say that these are written in hexadecimal.
	HexKeys, HexValues bool
	// MaxKeyBytes and MaxValueBytes, if set, make longer ones bad records.
	MaxKeyBytes, MaxValueBytes int
}

// Batch holds consecutive records, as parallel slices.
type Batch struct {
	// Header is a table's header row. Only the first batch has it.
	Header []byte
	Keys   [][]byte
	// Values is nil for Lines, and Expiries for all but Dump.
	Values   [][]byte
	Expiries []time.Time
	// Texts are the records as they came, without their last line end.
	// It is nil for Dump.
	Texts [][]byte

	arena []byte
}

// keep copies p into memory that lasts as long as the batch.
func (b *Batch) keep(p []byte) []byte {
	start := len(b.arena)
	b.arena = append(b.arena, p...)
	return b.arena[start:len(b.arena):len(b.arena)]
}

func (b *Batch) reset() {
	*b = Batch{Keys: b.Keys[:0], Values: b.Values[:0], Expiries: b.Expiries[:0], Texts: b.Texts[:0], arena: b.arena[:0]}
	if cap(b.arena) > 16*readBytes { // one huge record does not set the size for good
		*b = Batch{}
	}
}

// Error is a bad record.
type Error struct {
	Line int // where the record starts, from 1
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

func errorAt(line int, format string, args ...any) error {
	return &Error{line, fmt.Errorf(format, args...)}
}

// Read yields src's records, each batch good until the next. A batch never
// waits for more input, so a slow pipe is answered record by record. An error
// comes last, after every record that precedes it.
//
// Parsing runs ahead on a goroutine. If the loop ends early, that goroutine
// ends when its Read of src returns.
func Read(ctx context.Context, src io.Reader, opts Options) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		const ahead = 3
		p := &parser{
			Options: opts, ctx: ctx, src: src, batch: new(Batch),
			full: make(chan *Batch, ahead+1), free: make(chan *Batch, ahead+1),
		}
		for range ahead {
			p.free <- new(Batch)
		}
		var parseErr error
		go func() {
			defer close(p.full)
			parseErr = p.parse()
			parseErr = cmp.Or(p.send(), parseErr)
		}()
		for ctx.Err() == nil {
			select {
			case b, ok := <-p.full:
				if !ok {
					if !errors.Is(parseErr, io.EOF) {
						yield(nil, parseErr)
					}
					return
				}
				if !yield(b, nil) {
					return
				}
				b.reset()
				p.free <- b
			case <-ctx.Done():
			}
		}
		yield(nil, ctx.Err())
	}
}

// parser fills batches from an input.
type parser struct {
	Options
	ctx        context.Context
	src        io.Reader
	lines      *lineReader
	batch      *Batch
	full, free chan *Batch // each has room for every batch
}

// parse reads to the first error, which is io.EOF if all went well.
func (p *parser) parse() (err error) {
	p.lines, err = newLineReader(p)
	if err != nil {
		return err
	}
	switch p.Format {
	case Lines, "":
		return p.parseLines()
	case CSV, TSV:
		return p.parseTable()
	case JSONL:
		return p.parseJSON()
	case Dump:
		return p.parseDump()
	}
	return fmt.Errorf("unknown format %q", p.Format)
}

// Read reads the input. That may block, so it first hands over what is parsed.
func (p *parser) Read(buf []byte) (int, error) {
	if err := p.send(); err != nil {
		return 0, err
	}
	return p.src.Read(buf)
}

func (p *parser) send() error {
	if len(p.batch.Keys) == 0 && p.batch.Header == nil {
		return nil
	}
	select {
	case next := <-p.free:
		p.full <- p.batch
		p.batch = next
		return nil
	case <-p.ctx.Done():
		return p.ctx.Err()
	}
}

func (p *parser) parseLines() error {
	for {
		line, err := p.lines.next()
		if err != nil {
			return err
		}
		if len(line) == 0 {
			continue
		}
		text := p.batch.keep(line)
		key := text
		if p.HexKeys || p.MaxKeyBytes > 0 && len(key) > p.MaxKeyBytes {
			key, err = field("key", key, p.HexKeys, p.MaxKeyBytes)
			if err != nil {
				return &Error{p.lines.number, err}
			}
		}
		p.batch.Keys = append(p.batch.Keys, key)
		p.batch.Texts = append(p.batch.Texts, text)
	}
}

// add appends a record of a table or of JSON Lines.
func (p *parser) add(line int, text []byte, key, value string) error {
	b := p.batch
	text = b.keep(text)
	v := text
	if p.Value != "" {
		v = b.keep([]byte(value))
	}
	k, keyErr := field("key", b.keep([]byte(key)), p.HexKeys, p.MaxKeyBytes)
	v, valueErr := field("value", v, p.HexValues, p.MaxValueBytes)
	if err := cmp.Or(keyErr, valueErr); err != nil {
		return &Error{line, err}
	}
	b.Keys, b.Values, b.Texts = append(b.Keys, k), append(b.Values, v), append(b.Texts, text)
	return nil
}

// field decodes a key or a value and holds it to its limit.
func field(what string, b []byte, isHex bool, limit int) (_ []byte, err error) {
	if isHex {
		b, err = hex.AppendDecode(nil, b)
		if err != nil {
			return nil, fmt.Errorf("the %s is not hexadecimal: %w", what, err)
		}
	}
	if limit > 0 && len(b) > limit {
		return nil, fmt.Errorf("the %s is too large: %d bytes, and the limit is %d", what, len(b), limit)
	}
	return b, nil
}
