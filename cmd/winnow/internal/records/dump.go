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

const dumpVersion = 1

// dumpLine is any line of a dump. The first has Version and the last Records,
// which is how a dump that was cut short is noticed.
type dumpLine struct {
	Version     int     `json:"winnow_dump,omitzero"`
	Key         *string `json:"key,omitzero"`
	KeyBase64   []byte  `json:"key_base64,omitzero"`
	Value       *string `json:"value,omitzero"`
	ValueBase64 []byte  `json:"value_base64,omitzero"`
	Expires     expiry  `json:"expires,omitzero"`
	Records     *int64  `json:"end_of_dump,omitzero"`
}

// DumpWriter writes entries as JSON Lines that keep every byte.
type DumpWriter struct {
	out     *json.Encoder
	records int64
}

// NewDumpWriter starts a dump.
func NewDumpWriter(w io.Writer) (*DumpWriter, error) {
	d := &DumpWriter{out: json.NewEncoder(w)}
	d.out.SetEscapeHTML(false)
	return d, d.out.Encode(dumpLine{Version: dumpVersion})
}

// Write adds an entry. A zero expiry is never.
func (d *DumpWriter) Write(key, value []byte, expires time.Time) error {
	line := dumpLine{Expires: expiry{expires}}
	line.Key, line.KeyBase64 = textOrBase64(key)
	line.Value, line.ValueBase64 = textOrBase64(value)
	d.records++
	return d.out.Encode(&line)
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
	first, err := p.nextDumpLine()
	_, badLine := errors.AsType[*Error](err)
	switch {
	case err != nil && !badLine:
		return err
	case first.Version == 0:
		return errorAt(1, "this is not a dump, or it was cut short at its start")
	case first.Version != dumpVersion:
		return errorAt(1, "the dump has version %d, and this program reads version %d", first.Version, dumpVersion)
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
			return &Error{p.lines.number, err}
		}
		b := p.batch
		b.Keys, b.Values, b.Expiries = append(b.Keys, key), append(b.Values, value), append(b.Expiries, line.Expires.at)
	}
}

func (p *parser) nextDumpLine() (line dumpLine, err error) {
	text, err := p.lines.nextFilled()
	switch {
	case errors.Is(err, io.EOF):
		return line, errorAt(p.lines.number+1, "the dump was cut short: its last line is missing")
	case err != nil:
		return line, err
	case !utf8.Valid(text): // Unmarshal would quietly replace the bytes
		return line, errorAt(p.lines.number, "the dump is damaged or was cut short: invalid UTF-8")
	}
	if err := json.Unmarshal(text, &line); err != nil {
		return dumpLine{}, errorAt(p.lines.number, "the dump is damaged or was cut short: %w", err)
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
	return field(what, binary, false, limit)
}
