package records

import (
	"io"
	"runtime"
	"strings"
	"testing"
)

// endless repeats a text, and counts what is read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func repeating(unit string) *endless { return &endless{text: strings.Repeat(unit, 1<<14)} }

// measure counts records, and the bytes allocated.
func measure(t *testing.T, src io.Reader, opts Options) (records int, allocated uint64, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for b, readErr := range ReadFiles(t.Context(), []File{regular(src)}, opts) {
		if readErr == nil {
			records += len(b.Keys)
		}
		err = readErr
	}
	runtime.ReadMemStats(&after)
	return records, after.TotalAlloc - before.TotalAlloc, err
}

// A long record lies outside the heap, once.
func TestLongRecordsAreNotCopied(t *testing.T) {
	const size = 20 << 20
	for _, c := range []struct {
		format            Format
		start, unit, rest string
	}{
		{CSV, "id,n\n1,a", ",", "\n2,b\n"},
		{CSV, "", ",", "\nid,n\n1,a\n2,b\n"},
		{CSV, "id,n\n1,\"", "a\n", "\"\n2,b\n"},
		{JSONL, `{"id":1,"n":[`, "0,", "0]}\n{\"id\":2}"},
		{Lines, "", "a", "\nb"},
	} {
		src := io.MultiReader(strings.NewReader(c.start), io.LimitReader(repeating(c.unit), size), strings.NewReader(c.rest))
		records, allocated, err := measure(t, src, Options{Format: c.format, Key: fields("id"), WantTexts: true, WantValues: true})
		if err != nil || records != 2 || allocated > size {
			t.Errorf("%q: %d records in %d bytes, error %v", c.start, records, allocated, err)
		}
	}
}

func TestEndlessRecordsAreRefusedAsSoonAsTheyAreBad(t *testing.T) {
	for _, c := range []struct {
		format            Format
		start, unit, want string
	}{
		{Lines, "", "a", "the key is too large"},
		{CSV, "", "a", "the header is longer"},
		{CSV, "id,n\n", "a", "the key is too large"},
		{TSV, "id\tn\n\"", "a", "the key is too large"},
		{CSV, "id,n\n", "a,", "the row has over"},
		{JSONL, "", "a", "expected one JSON object"},
		{JSONL, "[", `{"id":1},`, "a JSON array"},
		{JSONL, `{"id":"`, "a", "the key is too large"},
		{Dump, "", "a", "not a dump"},
	} {
		rest := repeating(c.unit)
		_, _, err := measure(t, io.MultiReader(strings.NewReader(c.start), rest), Options{Format: c.format, Key: fields("id"), MaxKeyBytes: 100})
		if err == nil || !strings.Contains(err.Error(), c.want) || rest.read > ordinaryBytes {
			t.Errorf("%s %q: error %v after %d bytes", c.format, c.start, err, rest.read)
		}
	}
}

func TestOrdinaryRecordsAllocateNothing(t *testing.T) {
	const count = 200_000
	for format, text := range map[Format][2]string{
		Lines: {"", "Key\n"},
		CSV:   {"id,n,ts\n", "Key,\"a, b\",2026-11-01T09:30:00Z\n"},
		JSONL: {"", `{"id":"K\/y","n":[1],"ts":1793525400}` + "\n"},
	} {
		opts := Options{Format: format, Key: fields("id"), WantTexts: true}
		opts.Key.Fold = true
		if format != Lines {
			opts.Key.Time = "ts"
		}
		input := text[0] + strings.Repeat(text[1], count)
		allocations := testing.AllocsPerRun(1, func() {
			if records, _, err := measure(t, strings.NewReader(input), opts); records != count {
				t.Errorf("%s: %d records, error %v", format, records, err)
			}
		})
		if allocations > count/100 {
			t.Errorf("%s: %v allocations", format, allocations)
		}
	}
}
