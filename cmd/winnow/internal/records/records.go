// Package records streams keyed records out of lines, CSV, TSV, JSON Lines and
// Winnow's own dumps, in batches and in memory proportional to the longest record.
//
// How a file was saved (its encoding mark, line ends, separator, empty rows)
// does not change its records. Where it can be read in two ways, reading stops
// with an error that names the command's flag that settles it.
package records

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"golang.org/x/text/encoding"

	"github.com/winnow/winnow/cmd/winnow/internal/recipe"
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

// IsTable reports whether the format has rows of cells.
func (f Format) IsTable() bool { return f == CSV || f == TSV }

// Options say how to read an input. The zero value reads a key a line.
type Options struct {
	// Format is that of every file. If it is empty, each file has its own.
	Format Format
	// Key says which fields make the key, and how, and which is the event time.
	Key recipe.Recipe
	// Value names a column or a JSON field. Without it the value is the whole
	// record, or empty for Lines.
	Value string
	// Encoding is that of files without a byte-order mark. Nil is UTF-8.
	Encoding encoding.Encoding
	// Skip, if set, is how many lines of each file come before its header or records.
	Skip *int

	// NoHeader says that a table has no header, so that fields are named by
	// their column numbers, from 1.
	NoHeader bool
	// Separator, if set, is what divides a table's cells.
	Separator byte
	// NoQuotes says that a quote in a table is ordinary text.
	NoQuotes bool

	// HexKeys and HexValues say that these are written in hexadecimal.
	HexKeys, HexValues bool
	// MaxKeyBytes and MaxValueBytes, if set, make longer ones bad records.
	MaxKeyBytes, MaxValueBytes int

	// WantValues, WantTexts and WantRejects fill those fields of each batch.
	// Without WantRejects, a bad record is an error.
	WantValues, WantTexts, WantRejects bool
}

// Batch holds consecutive records, as parallel slices.
type Batch struct {
	// Header is the first table's header row. Only one batch has it.
	Header []byte
	// Label is a dump's label. Only the first batch has it.
	Label []byte

	Keys   [][]byte
	Values [][]byte
	// Texts are the records as they came, without their last line end, except
	// that a later table's cells are laid out as Header is.
	Texts [][]byte
	// Times are event times, in microseconds since 1970.
	Times []int64
	// Expiries are those of a dump.
	Expiries []time.Time

	Rejects []Reject
	// Doubt points out the first record that may not be meant as one.
	Doubt error

	input []byte     // room for what is read; most slices above point into it
	huge  hugeBuffer // stands in for input, for a record that is too long for it
	arena []byte     // what had to be decoded
}

// Reject is a bad record that was passed over.
type Reject struct {
	Header []byte // of its table, if it has one
	Text   []byte
	Err    error
}

// keep makes the arena what has been appended to it, and returns the new bytes.
func (b *Batch) keep(arena []byte) []byte {
	start := len(b.arena)
	b.arena = arena
	return arena[start:len(arena):len(arena)]
}

// maxGatheredBytes bounds the records that Gather copies.
const maxGatheredBytes = 160 << 20

// NewGathering returns a batch with room to Gather about so many records.
func NewGathering(records int) *Batch {
	records += maxBatchRecords
	// Pages not yet written take no memory.
	return &Batch{Keys: make([][]byte, 0, records), Texts: make([][]byte, 0, records), arena: make([]byte, 0, maxGatheredBytes)}
}

// Gather adds a copy of other's keys, texts and times to a batch from NewGathering.
// If they are too large for that, it adds nothing and reports false.
func (b *Batch) Gather(other *Batch) bool {
	if other.Header != nil || other.huge.inUse() || len(b.arena) > maxGatheredBytes-2*ordinaryBytes {
		return false
	}
	for i, key := range other.Keys {
		text := b.keep(append(b.arena, other.Texts[i]...))
		if bytes.Equal(key, text) {
			key = text
		} else {
			key = b.keep(append(b.arena, key...))
		}
		b.Keys, b.Texts = append(b.Keys, key), append(b.Texts, text)
	}
	b.Times = append(b.Times, other.Times...)
	return true
}

func (b *Batch) isEmpty() bool {
	return len(b.Keys) == 0 && len(b.Rejects) == 0 && b.Header == nil && b.Label == nil
}

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() {
	*b = Batch{
		Keys: b.Keys[:0], Values: b.Values[:0], Texts: b.Texts[:0], Times: b.Times[:0], Expiries: b.Expiries[:0],
		input: b.input, huge: b.huge, arena: b.arena[:0],
	}
}

// Release gives back the memory of a huge record, after which the batch must not be
// used. That happens by itself before the next batch, but a user may need it sooner.
func (b *Batch) Release() {
	if b.huge.inUse() {
		b.huge.release()
		*b = Batch{input: b.input}
	}
}

// errorAt is an error in the record that starts on a line, counted from 1.
func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}

var errNotUTF8 = errors.New("the text is not UTF-8; name its encoding, as in --encoding windows-1252")
