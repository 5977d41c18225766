package sstable

import (
	"math"

	"github.com/winnow/winnow/bloom"
)

// passAll stands in for a filter that is absent or not in memory, so that a
// miss needs no branch for those.
var passAll = func() bloom.Array {
	array := bloom.MakeArray(1, 1)
	for word := range array.Lines[0] {
		array.Lines[0][word] = math.MaxUint64
	}
	return array
}()

// MayContain asks the table's filter, reading from the file if it must.
func (t *Table) MayContain(hash uint64, scratch *Scratch) (bool, error) {
	if filter := t.filter.Load(); filter != &passAll {
		return filter.MayContain(hash), nil
	}
	for range t.LinesPerKey {
		line, err := t.FilterLine(int(bloom.LineIndex(hash, uint64(t.FilterLines))), scratch)
		if err != nil || !line.MayContain(hash) {
			return false, err
		}
		hash = bloom.NextHash(hash)
	}
	return true, nil
}

// FilterLine returns line i of the filter, reading from the file if it must.
func (t *Table) FilterLine(i int, scratch *Scratch) (bloom.Line, error) {
	if filter := t.filter.Load(); filter != &passAll {
		return filter.Lines[i], nil
	}
	first := i - i%filterPageLines
	page, err := t.readSection(&scratch.block, t.lineOffset(first), t.lineOffset(first+filterPageLines), "a page of the filter")
	var line [1]bloom.Line
	if err == nil {
		bloom.DecodeLines(line[:], page[(i-first)*bloom.LineBytes:])
	}
	return line[0], err
}

// lineOffset returns where the page that starts with a line is, or the filter's end.
func (t *Table) lineOffset(line int) int64 {
	return t.filterOffset + filterFileBytes(min(line, t.FilterLines))
}

// DropFilter lets go of the filter's memory.
func (t *Table) DropFilter() { t.filter.Store(&passAll) }

// LoadFilter brings the filter into memory.
func (t *Table) LoadFilter() error {
	if t.filter.Load() != &passAll || t.FilterLines == 0 {
		return nil
	}
	const linesPerRead = 128 * filterPageLines
	filter := bloom.MakeArray(t.FilterLines, t.LinesPerKey)
	var buf, pages []byte
	for first := 0; first < t.FilterLines; first += filterPageLines {
		var err error
		if len(pages) == 0 {
			if pages, err = t.read(&buf, t.lineOffset(first), t.lineOffset(first+linesPerRead)); err != nil {
				return err
			}
		}
		n := min(len(pages), filterPageBytes)
		page, err := t.unseal(pages[:n], t.lineOffset(first), "a page of the filter")
		if err != nil {
			return err
		}
		bloom.DecodeLines(filter.Lines[first:][:len(page)/bloom.LineBytes], page)
		pages = pages[n:]
	}
	filter.UseHugePages()
	t.filter.Store(&filter)
	return nil
}
