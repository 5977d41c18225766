package records

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"
)

// A dump with a label has version 2, so that a program that would drop the label
// refuses it. Any other has version 1.
const (
	plainDump    = 1
	labelledDump = 2
)

// Entry is a key of a store as JSON that keeps every byte.
type Entry struct {
	Key         *string `json:"key,omitzero"`
	KeyBase64   []byte  `json:"key_base64,omitzero"`
	Value       *string `json:"value,omitzero"`
	ValueBase64 []byte  `json:"value_base64,omitzero"`
	Expires     expiry  `json:"expires,omitzero"`
}

// NewEntry returns an entry. A zero expiry is never.
func NewEntry(key, value []byte, expires time.Time) Entry {
	e := Entry{Expires: expiry{expires}}
	e.Key, e.KeyBase64 = textOrBase64(key)
	e.Value, e.ValueBase64 = textOrBase64(value)
	return e
}

// dumpLine is any line of a dump. The first has Version and the last Records,
// which is how a dump that was cut short is noticed.
type dumpLine struct {
	Version     int     `json:"winnow_dump,omitzero"`
	Label       *string `json:"label,omitzero"`
	LabelBase64 []byte  `json:"label_base64,omitzero"`
	Entry
	Records *int64 `json:"end_of_dump,omitzero"`
}

// DumpWriter writes entries as JSON Lines that keep every byte.
type DumpWriter struct {
	out     *json.Encoder
	records int64
}

// NewDumpWriter starts the dump of a store that has the given label, if any.
func NewDumpWriter(w io.Writer, label []byte) (*DumpWriter, error) {
	d := &DumpWriter{out: json.NewEncoder(w)}
	d.out.SetEscapeHTML(false)
	first := dumpLine{Version: plainDump}
	if len(label) > 0 {
		first.Version = labelledDump
		first.Label, first.LabelBase64 = textOrBase64(label)
	}
	return d, d.out.Encode(first)
}

// Write adds an entry. A zero expiry is never.
func (d *DumpWriter) Write(key, value []byte, expires time.Time) error {
	d.records++
	return d.out.Encode(NewEntry(key, value, expires))
}

// Finish marks the dump as whole.
func (d *DumpWriter) Finish() error { return d.out.Encode(dumpLine{Records: &d.records}) }

func textOrBase64(b []byte) (*string, []byte) {
	const worstEscape = len(`\u0000`)
	if len(b) > maxRecordBytes/(2*worstEscape) || !utf8.Valid(b) {
		return nil, b
	}
	return new(string(b)), nil
}

func (p *parser) parseDump() error {
	p.lines.vet = func([]byte) error { return errBadDump } // the first line is short
	first, err := p.nextDumpLine()
	p.lines.vet = nil
	switch {
	case err != nil && !errors.Is(err, errBadDump):
		return err
	case first.Version == 0:
		return errorAt(1, "this is not a dump, or it was cut short at its start")
	case first.Version == labelledDump:
		p.batch.Label, err = dumpField("label", first.Label, first.LabelBase64, 0)
		if err != nil {
			return p.stop(err)
		}
	case first.Version != plainDump:
		return errorAt(1, "the dump has version %d, and this program reads up to version %d", first.Version, labelledDump)
	}
	for records := int64(0); ; records++ {
		line, err := p.nextDumpLine()
		if err != nil {
			return err
		}
		if line.Records != nil {
			return p.endDump(records, *line.Records)
		}
		key, keyErr := dumpField("key", line.Key, line.KeyBase64, p.MaxKeyBytes)
		value, valueErr := dumpField("value", line.Value, line.ValueBase64, p.MaxValueBytes)
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return p.stop(err)
		}
		b := p.batch
		b.Keys, b.Values, b.Expiries = append(b.Keys, key), append(b.Values, value), append(b.Expiries, line.Expires.at)
	}
}

// errBadDump starts the message about a line that is missing or cannot be read.
var errBadDump = errors.New("the dump")

func (p *parser) nextDumpLine() (line dumpLine, err error) {
	text, err := p.lines.nextFilled()
	switch {
	case errors.Is(err, io.EOF):
		return line, errorAt(p.lines.number+1, "%w was cut short: its last line is missing", errBadDump)
	case err != nil:
		return line, err
	case !utf8.Valid(text): // Unmarshal would quietly replace the bytes
		return line, errorAt(p.lines.number, "%w is damaged or was cut short: invalid UTF-8", errBadDump)
	}
	if err := checkRoomToCopy(text, 1+storedCopies); err != nil {
		return line, p.stop(err)
	}
	if err := json.Unmarshal(text, &line); err != nil {
		return dumpLine{}, errorAt(p.lines.number, "%w is damaged or was cut short: %w", errBadDump, err)
	}
	return line, nil
}

func (p *parser) endDump(records, promised int64) error {
	if records != promised {
		return errorAt(p.lines.number, "the dump holds %d records, but %d were written", records, promised)
	}
	if _, err := p.lines.nextFilled(); err != nil {
		return err
	}
	return errorAt(p.lines.number, "there is more after the end of the dump")
}

func dumpField(what string, text *string, binary []byte, limit int) ([]byte, error) {
	if (text == nil) == (binary == nil) {
		return nil, fmt.Errorf("a record needs either %q or %q", what, what+"_base64")
	}
	if text != nil {
		binary = []byte(*text)
	}
	return binary, checkSize(what, binary, limit)
}
