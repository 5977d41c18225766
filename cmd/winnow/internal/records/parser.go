package records

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// hopelessKeyBytes is a length that no folding or decoding brings within a key's limit.
const hopelessKeyBytes = 1 << 20

// parser fills batches from files.
type parser struct {
	Options
	queue
	printed *header // the first table's, under which all rows are printed

	// Of the file being read:
	name    string
	format  Format
	decoded bool // it is not in UTF-8
	lines   *lineReader
}

// record is what a format has found in its text.
type record struct {
	text        []byte
	parts       [][]byte // of the key
	value, time []byte
}

func (p *parser) parseFiles(files []File) error {
	for _, file := range files {
		src, err := file.Open()
		if err != nil {
			return err
		}
		p.name, p.format = file.Name, cmp.Or(p.Format, file.Format, Lines)
		err = p.parseFile(file, src)
		_ = src.Close() // it was only read
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = fmt.Errorf("the file was cut short: %w", err)
		}
		if !errors.Is(err, io.EOF) {
			return p.inFile(err)
		}
	}
	return nil
}

func (p *parser) inFile(err error) error {
	if p.name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", p.name, err)
}

// parseFile reads to the first error, which is io.EOF if all went well.
func (p *parser) parseFile(file File, src io.Reader) error {
	text, err := p.text(file, src)
	if err != nil {
		return err
	}
	readSize := firstReadBytes
	if p.lines != nil {
		readSize = p.lines.readSize
	}
	p.lines = &lineReader{src: text, queue: &p.queue, readSize: readSize, splitAtCR: p.format.IsTable()}
	for p.Skip != nil && p.lines.number < *p.Skip {
		if _, err := p.lines.next(); err != nil {
			return err
		}
	}
	switch p.format {
	case Lines:
		return p.parseLines()
	case CSV, TSV:
		return p.parseTable()
	case JSONL:
		return p.parseJSON()
	case Dump:
		return p.parseDump()
	}
	return fmt.Errorf("unknown format %q", p.format)
}

// vetWith has long records refused as soon as their start shows them to be bad,
// unless they must be read to their end to be passed over.
func (p *parser) vetWith(vet func(start []byte) error) {
	p.lines.vet = nil
	if !p.WantRejects {
		p.lines.vet = vet
	}
}

// vetKey refuses the start of a key that cannot be stored.
func (p *parser) vetKey(start []byte) error {
	if p.MaxKeyBytes > 0 && len(p.Key.Trimmed(start)) > hopelessKeyBytes {
		return fmt.Errorf("the key is too large: over %d bytes, and the limit is %d", hopelessKeyBytes, p.MaxKeyBytes)
	}
	return nil
}

func (p *parser) parseLines() error {
	p.vetWith(p.vetKey)
	// A line is any bytes, but only text has case and spaces.
	mustBeText := p.Key.Fold || p.Key.Trim
	var r record
	for {
		line, err := p.lines.next()
		switch {
		case err != nil:
			return err
		case len(p.Key.Trimmed(line)) == 0:
			continue
		case mustBeText && !utf8.Valid(line):
			return p.stop(errNotUTF8)
		}
		if isBlank(line) {
			p.doubt("a line of only white space was read as a key; --trim passes over such lines")
		}
		r.text = line
		err = p.splitLine(&r)
		if err == nil {
			err = p.add(&r)
		}
		if err := p.reject(err, nil, line); err != nil {
			return err
		}
	}
}

func (p *parser) splitLine(r *record) error {
	key, err := unhex("key", r.text, p.HexKeys)
	if err != nil {
		return err
	}
	r.parts, err = p.Key.Split(r.parts[:0], key)
	return err
}

// addFields adds a record of a table or of JSON Lines.
func (p *parser) addFields(r *record) (err error) {
	for i, part := range r.parts {
		// Taken as a key, it would make all such records repeats of the first.
		if len(p.Key.Trimmed(part)) == 0 {
			return fmt.Errorf("the key's %s, %q, is empty", p.fieldNoun(), p.Key.Fields[i])
		}
		r.parts[i], err = unhex("key", part, p.HexKeys)
		if err != nil {
			return err
		}
	}
	return p.add(r)
}

func (p *parser) fieldNoun() string {
	if p.format.IsTable() {
		return "column"
	}
	return "field"
}

// add appends a record to the batch, or says why it is bad.
func (p *parser) add(r *record) error {
	key := p.makeKey(r.parts)
	if err := checkSize("key", key, p.MaxKeyBytes); err != nil {
		return err
	}
	// A decoder puts this in place of whatever it cannot read, which would merge distinct keys.
	if p.decoded && !p.HexKeys && bytes.Contains(key, []byte("\ufffd")) {
		return errors.New("the key holds bytes that are no character in the file's encoding; check --encoding")
	}
	value, err := unhex("value", r.value, p.HexValues)
	if err != nil {
		return err
	}
	if err := p.checkValue(value); err != nil {
		return err
	}
	b := p.batch
	if p.Key.Time != "" {
		micros, err := parseEventTime(r.time)
		if err != nil {
			return err
		}
		b.Times = append(b.Times, micros)
	}
	if p.WantValues {
		b.Values, r.value = append(b.Values, value), nil // only the batch keeps a huge value alive
	}
	b.Keys = append(b.Keys, key)
	if p.WantTexts {
		b.Texts = append(b.Texts, r.text)
	}
	return nil
}

// checkValue refuses a value that is to be stored, and cannot be.
func (p *parser) checkValue(value []byte) error {
	if p.MaxValueBytes == 0 {
		return nil
	}
	return cmp.Or(checkSize("value", value, p.MaxValueBytes), checkRoomToCopy(value, storedCopies))
}

func (p *parser) makeKey(parts [][]byte) []byte {
	if p.Key.Verbatim() {
		return parts[0]
	}
	for _, part := range parts {
		if len(part) > hopelessKeyBytes && len(p.Key.Trimmed(part)) > hopelessKeyBytes {
			return part // as sure to be too large, or missing, and not worth a copy
		}
	}
	return p.batch.keep(p.Key.AppendKey(p.batch.arena, parts...))
}

// reject passes over the current record if cause is not nil, or stops at it.
func (p *parser) reject(cause error, header, text []byte) error {
	if cause == nil {
		return nil
	}
	err := p.stop(cause)
	if !p.WantRejects {
		return err
	}
	p.batch.Rejects = append(p.batch.Rejects, Reject{header, text, p.inFile(err)})
	return nil
}

// doubt points out the current record.
func (p *parser) doubt(why string) {
	if p.batch.Doubt == nil {
		p.batch.Doubt = p.inFile(p.stop(errors.New(why)))
	}
}

// stop places an error at the current record.
func (p *parser) stop(cause error) error { return errorAt(p.lines.first, "%w", cause) }

func unhex(what string, text []byte, isHex bool) ([]byte, error) {
	if !isHex {
		return text, nil
	}
	if err := checkRoomToCopy(text, 1); err != nil {
		return nil, err
	}
	b, err := hex.AppendDecode(nil, text)
	if err != nil {
		return nil, fmt.Errorf("the %s is not hexadecimal: %w", what, err)
	}
	return b, nil
}

func checkSize(what string, b []byte, limit int) error {
	if limit > 0 && len(b) > limit {
		return fmt.Errorf("the %s is too large: %d bytes, and the limit is %d", what, len(b), limit)
	}
	return nil
}
