package bench

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
)

// A cell's key is its row's ID, which is random, and then its column's number, big-endian.
const (
	rowIDBytes  = 16
	columnBytes = 4
)

// cell appends the key of cell number i. Cells are numbered a column at a time,
// so that a load spreads every row over the whole store. Numbers from count on
// do the same with new rows.
func (k *keySpace) cell(dst []byte, i uint64) []byte {
	table, place := i/k.count, i%k.count
	return k.cellAt(dst, table*k.rows+place%k.rows, place/k.rows)
}

func (k *keySpace) cellAt(dst []byte, row, column uint64) []byte {
	return binary.BigEndian.AppendUint32(k.random(dst, row), uint32(column))
}

// cellsIn is how many cells a loaded row has.
func (k *keySpace) cellsIn(row uint64) uint64 { return (k.count - row + k.rows - 1) / k.rows }

func (s *session) drawRow() uint64 { return s.drawLoaded() % s.keys.rows }

// absentRows asks for rows that were never stored, by an OpNoRow or an OpRow.
func absentRows(kind OpKind) func(*session) job {
	return func(s *session) job {
		return job{check: s.checkFindsRows, next: func(script *Script, _ *rand.Rand) {
			script.add(kind, s.keys.random(script.Keys, s.nextAbsent.Add(1)|absentBit), 0)
			script.last().Slot = 0
		}}
	}
}

func (s *session) rowScans() job {
	return job{next: func(script *Script, _ *rand.Rand) {
		row := s.drawRow()
		script.add(OpRow, s.keys.random(script.Keys, row), 0)
		script.last().Slot = uint16(s.keys.cellsIn(row))
	}}
}

// cellMisses asks for columns that no row has, in rows that exist.
func (s *session) cellMisses() job {
	return job{check: s.checkFindsLoaded, next: func(script *Script, _ *rand.Rand) {
		const unusedColumns = 1 << 31
		column := MaxRowCells + s.nextAbsent.Add(1)%unusedColumns
		script.add(OpMiss, s.keys.cellAt(script.Keys, s.drawRow(), column), 0)
	}}
}

// checkFindsRows catches a reader that calls every row absent.
func (s *session) checkFindsRows(reader Reader) error {
	rows := reader.(PrefixReader)
	for i := range uint64(sampleKeys) {
		id := s.keys.random(nil, s.keys.scatter(i)%s.keys.rows)
		var scanned bool
		found, hasErr := rows.HasPrefix(id)
		scanErr := rows.ScanPrefix(id, func(key, _ []byte) bool {
			scanned = bytes.HasPrefix(key, id)
			return false
		})
		if err := errors.Join(hasErr, scanErr); err != nil {
			return err
		}
		if !found || !scanned {
			return fmt.Errorf("%w: the row %q was stored, but is missing", ErrWrongAnswer, id)
		}
	}
	return nil
}

func (p *player) scanRow(s *Script, op Op) (right bool, err error) {
	p.values, p.first, p.tally = s.Values, s.Key(op), Tally{}
	err = p.rows.ScanPrefix(p.first, p.visitCell)
	return p.tally == Tally{Entries: uint64(op.Slot)}, err
}

// stepInRow expects the columns in order, from 0.
func (p *player) stepInRow(key, value []byte) bool {
	column, inRow := bytes.CutPrefix(key, p.first)
	inPlace := inRow && len(column) == columnBytes && uint64(binary.BigEndian.Uint32(column)) == p.tally.Entries
	if !inPlace || !p.values.matches(slotOf(Digest(key)), value) {
		p.tally.WrongValues++
	}
	p.tally.Entries++
	return p.tally.WrongValues == 0
}

// rowReads are the ways to read a row, each of which is timed in every state of the store.
var rowReads = []struct {
	name, title    string
	job            func(*session) job
	opsPerEviction int
	// countsReads adds a figure of the blocks read, when warm and beside a writer.
	countsReads bool
}{
	{"row-miss", "HasPrefix of an absent row", absentRows(OpNoRow), missesPerEviction, true},
	{"row-empty-scan", "Scan of an absent row", absentRows(OpRow), missesPerEviction, true},
	{"row-scan", "Scan of a stored row", (*session).rowScans, 16, false},
	{"row-cell-miss", "Miss of a cell in a stored row", (*session).cellMisses, missesPerEviction, false},
}

// rowPhases reads rows in one state of the store, beside a writer or not.
func rowPhases(state storeState, writer bool) (all []phase) {
	for _, read := range rowReads {
		p := phase{name: read.name, run: timed(read.job), state: state, writes: writer, only: canReadRows}
		if state == cold {
			p.name, p.run = p.name+"-evicted", timed(evicted(read.job, read.opsPerEviction))
		} else if read.countsReads {
			p.run = countingReads(p.run)
		}
		if writer {
			p.name, p.run = p.name+"-beside-writer", besideWriter(p.run)
		}
		all = append(all, p)
	}
	return all
}

func rowTitles() (all []Title) {
	for _, read := range rowReads {
		all = append(all,
			Title{read.name, read.title},
			Title{read.name + "-beside-writer", read.title + ", beside a writer"},
			Title{read.name + "-evicted", read.title + ", cold"},
			Title{read.name + "-evicted-beside-writer", read.title + ", cold, beside a writer"})
		if read.countsReads {
			all = append(all,
				Title{read.name + "-reads", read.title + ", block reads"},
				Title{read.name + "-beside-writer-reads", read.title + ", block reads beside a writer"})
		}
	}
	return all
}
