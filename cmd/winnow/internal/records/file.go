package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is one input.
type File struct {
	// Name is for messages, and its extension says how the file is compressed.
	Name   string
	Format Format
	Open   func() (io.ReadCloser, error)
	// Regular says that reading the file never waits for a writer.
	Regular bool
}

// Extensions returns a name's extension, and that of its compression if it has one.
func Extensions(name string) (format, compression string) {
	name = strings.ToLower(name)
	if ext := filepath.Ext(name); ext == ".gz" || ext == ".zst" {
		compression = ext
	}
	return filepath.Ext(strings.TrimSuffix(name, compression)), compression
}

// FormatOf returns the format that a file's name implies.
func FormatOf(name string) Format {
	switch ext, _ := Extensions(name); ext {
	case ".csv":
		return CSV
	case ".tsv", ".tab":
		return TSV
	case ".jsonl", ".ndjson":
		return JSONL
	}
	return Lines
}

func decompress(src io.Reader, compression string) (io.Reader, error) {
	switch compression {
	case ".gz":
		r, err := gzip.NewReader(bufio.NewReaderSize(src, pipeBytes))
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return r, err
	case ".zst":
		// With one decoder it starts no goroutine, and so needs no closing.
		return zstd.NewReader(src, zstd.WithDecoderConcurrency(1))
	}
	return src, nil
}

// notText names the files that would otherwise pass for lines, by their start.
var notText = map[string]string{
	"\x1f\x8b\x08":             "compressed with gzip; unpack it, or give it as a FILE whose name ends in .gz",
	"\x28\xb5\x2f\xfd":         "compressed with zstd; unpack it, or give it as a FILE whose name ends in .zst",
	"BZh91AY&SY":               "compressed with bzip2; unpack it first",
	"\xfd7zXZ\x00":             "compressed with xz; unpack it first",
	"PK\x03\x04":               "a zip archive or a spreadsheet; unpack it, or export it as CSV",
	"\xd0\xcf\x11\xe0\xa1\xb1": "a spreadsheet; export it as CSV",
	"PAR1\x15":                 "a Parquet file; export it as CSV",
	"\xff\xfe\x00\x00":         "UTF-32; save it as UTF-8",
	"\x00\x00\xfe\xff":         "UTF-32; save it as UTF-8",
}

// text returns a file's bytes as UTF-8.
func (p *parser) text(file File, src io.Reader) (io.Reader, error) {
	_, compression := Extensions(file.Name)
	src, err := decompress(src, compression)
	if err != nil {
		return nil, err
	}
	in := bufio.NewReaderSize(src, pipeBytes) // larger reads go past its buffer
	_, err = in.Peek(1)                       // no more, as a pipe may hold only "a\n" for now
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err != nil {
		return bytes.NewReader(nil), nil // a terminal does not end twice
	}
	start, _ := in.Peek(in.Buffered())
	for magic, kind := range notText {
		if bytes.HasPrefix(start, []byte(magic)) {
			return nil, fmt.Errorf("the input is %s", kind)
		}
	}

	src = in
	p.decoded = p.Encoding != nil || start[0] >= 0xfe // as UTF-16's marks start
	if p.decoded {
		unmarked := transform.Transformer(transform.Nop)
		if p.Encoding != nil {
			unmarked = p.Encoding.NewDecoder()
		}
		src = transform.NewReader(src, unicode.BOMOverride(unmarked))
	}
	if !file.Regular || compression != "" || p.decoded {
		src = newReadAhead(p.ctx, src)
	}
	return src, nil
}
