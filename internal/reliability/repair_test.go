package reliability

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

const repairedDir = "repaired"

// repair repairs the store, without changing it, and opens the result.
func repair(t *testing.T, disk vfs.FS) (*winnow.RepairReport, *winnow.DB) {
	t.Helper()
	opts := tiny(vfs.Faulty(disk, func(op vfs.Op, name string) error {
		if changesFiles(op) && filepath.Base(filepath.Dir(name)) == storeDir {
			t.Errorf("the original had a %s of %s", op, name)
		}
		return nil
	}))
	report, err := winnow.Repair(storeDir, repairedDir, &opts)
	succeed(t, err)
	return report, open(t, repairedDir, readOnly(opts))
}

func (s state) inAny(ranges []winnow.Range, i int) bool {
	return slices.ContainsFunc(ranges, func(r winnow.Range) bool {
		start, end := s.span(r)
		return start <= i && i < end
	})
}

// checkReport holds a repaired store to what the report says of it.
func checkReport(report *winnow.RepairReport, got, want state) error {
	var keys int64
	for i, c := range got.cells {
		if c.present {
			keys++
		}
		if !c.equal(want.cells[i]) && !got.inAny(report.Stale, i) && (c.present || !got.inAny(report.Lost, i)) {
			return fmt.Errorf("%q is %v, want %v; the report is:\n%v", got.keys[i], c, want.cells[i], report)
		}
	}
	if keys != report.Keys {
		return fmt.Errorf("the store has %d keys; the report is:\n%v", keys, report)
	}
	return nil
}

func TestRepairOwnsUpToAllThatItLoses(t *testing.T) {
	eachSeed(t, 1, 4, func(t *testing.T, seed uint64) {
		s := newSpecimen(t, seed)
		s.wounds(t, seed, func(w wound) error {
			report, db := repair(t, w.disk)
			got, err := scanState(db, s.present().keys)
			if err := errors.Join(err, db.Verify(t.Context()), db.Close()); err != nil {
				return err
			}
			blamed := slices.ContainsFunc(report.Damage, func(d winnow.Damage) bool { return filepath.Base(d.File) == filepath.Base(w.name) })
			if !blamed && !w.subtle {
				return fmt.Errorf("the report is:\n%v", report)
			}
			if slices.ContainsFunc(w.allowed, got.equal) {
				return checkReport(report, got, got)
			}
			if strings.Contains(w.name, "MANIFEST") {
				return fmt.Errorf("the other files should have been enough: %w", s.present().difference(got))
			}
			return checkReport(report, got, s.present())
		})
	})
}

func TestRepairSavesAllButTheDamagedPart(t *testing.T) {
	const keys = 3000
	disk, value := vfs.NewMem(), valueText[:100]
	db := open(t, storeDir, winnow.Options{FS: disk, NoCompression: true})
	putNumbered(t, db, 0, keys, value)
	killed := disk.Clone()
	succeed(t, db.Close())
	tableName, logName := filesIn(t, disk, storeDir, ".sst")[0], filesIn(t, killed, storeDir, ".wal")[0]
	table, log := readFile(t, disk, tableName), readFile(t, killed, logName)
	flipped := func(data []byte, at int) []byte {
		data = slices.Clone(data)
		data[at] ^= 1
		return data
	}
	for name, test := range map[string]struct {
		disk                *vfs.Mem
		leastLost, mostLost int64
		ranges              int
	}{
		"nothing":          {disk.Clone(), 0, 0, 0},
		"a block":          {withFile(t, disk, tableName, flipped(table, len(table)/2)), 1, 25, 1},
		"the filter":       {withFile(t, disk, tableName, flipped(table, len(table)-6000)), 0, 0, 0},
		"the index":        {withFile(t, disk, tableName, flipped(table, len(table)-2000)), 0, 0, 0},
		"the footer":       {withFile(t, disk, tableName, flipped(table, len(table)-1)), 0, 0, 1},
		"a table's end":    {withFile(t, disk, tableName, table[:len(table)*3/4]), 1, keys / 4, 1},
		"the only table":   {without(t, disk, tableName), keys, keys, 1},
		"a record":         {withFile(t, killed, logName, flipped(log, 1000)), 1, 1, 1},
		"a log's salt":     {withFile(t, killed, logName, flipped(log, 25)), 0, 0, 1},
		"a log's manifest": {without(t, killed, filepath.Join(storeDir, "MANIFEST")), 0, 0, 1},
	} {
		report, _ := repair(t, test.disk)
		if lost := keys - report.Keys; lost < test.leastLost || lost > test.mostLost || len(report.Lost) != test.ranges ||
			(len(report.Damage) == 0) != (name == "nothing") {
			t.Errorf("with damage to %s:\n%v", name, report)
		}
	}
}

func TestRepairStepsOverSectorsThatCannotBeRead(t *testing.T) {
	disk, reads := vfs.NewMem(), 0
	db := open(t, storeDir, winnow.Options{FS: disk, NoCompression: true})
	putNumbered(t, db, 0, 3000, valueText[:100])
	succeed(t, db.Close())
	report, _ := repair(t, vfs.Faulty(disk, func(op vfs.Op, name string) error {
		if op == vfs.OpRead && strings.HasPrefix(name, storeDir) {
			if reads++; reads > 100 && reads < 104 {
				return syscall.EIO
			}
		}
		return nil
	}))
	if report.Keys < 2900 || len(report.Damage) == 0 {
		t.Errorf("the report is:\n%v", report)
	}
}

// The epochs in the tables must put them in order, however they were compacted.
func TestRepairOfAClosedStoreNeedsNoManifest(t *testing.T) {
	eachSeed(t, 20, 300, func(t *testing.T, seed uint64) {
		disk, o := vfs.NewMem(), newOracle(seed, 400, 3000)
		db := open(t, storeDir, tiny(disk))
		for range 25 {
			start := o.anyIndex()
			for i := start; i < min(start+pick(o.rng, 3, 20, 100), len(o.keys)); i++ {
				o.cells[i] = cell{present: true, value: valueText[o.rng.IntN(1000):][:300]}
				succeed(t, db.Put(o.keys[i], o.cells[i].value))
			}
			succeed(t, o.dequeue().to(db), db.Flush())
			if oneIn(o.rng, 8) {
				succeed(t, db.Compact(t.Context(), o.anyRange()))
			}
		}
		succeed(t, db.Close())
		_, repaired := repair(t, without(t, disk, filepath.Join(storeDir, "MANIFEST")))
		succeed(t, errorOf(matchOne(repaired, o.at(dawn))))
	})
}

func TestRepairReportNamesTheRanges(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, storeDir, tiny(disk))
	succeed(t, db.Put([]byte("b"), valueText[:3000]), db.Put([]byte("c"), []byte("old")), db.Flush())
	succeed(t, db.Put([]byte("c"), []byte("new")), db.Put([]byte("d\n"), nil), db.Close())
	newest := filesIn(t, disk, storeDir, ".sst")[1]
	report, _ := repair(t, without(t, disk, newest))
	report.Damage[0].File = "TABLE"
	want := `keys saved: 2
damaged: TABLE at offset 0: the file is missing
may be missing: keys from "c" below "d\n\x00"
may show older values: keys from "c" below "c\x00"
`
	if report.String() != want {
		t.Errorf("the report is:\n%v", report)
	}
	var decoded winnow.RepairReport
	data, err := json.Marshal(report)
	if succeed(t, err, json.Unmarshal(data, &decoded)); decoded.String() != want {
		t.Errorf("as JSON it is %s", data)
	}
}

func TestAFailedRepairLeavesNothing(t *testing.T) {
	s := newSpecimen(t, 1)
	failWith(t, errorOf(winnow.Repair(storeDir, storeDir, new(tiny(s.disk)))), fs.ErrExist)
	failWith(t, errorOf(winnow.Repair("nowhere", repairedDir, new(tiny(s.disk)))), fs.ErrNotExist)
	succeed(t, s.disk.Mkdir("empty"))
	failWith(t, errorOf(winnow.Repair("empty", repairedDir, new(tiny(s.disk)))), fs.ErrNotExist)
	for _, b := range []*breaker{
		{match: matching(vfs.OpWrite, ".sst"), err: syscall.ENOSPC},
		{match: matching(vfs.OpOpen, ".sst"), err: fs.ErrPermission},
		{match: matching(vfs.OpOpen, ".wal"), err: fs.ErrPermission},
	} {
		b.on.Store(true)
		failWith(t, errorOf(winnow.Repair(storeDir, repairedDir, new(tiny(vfs.Faulty(s.disk, b.inject))))), b.err)
	}
	if left := filesIn(t, s.disk, "/", repairedDir); len(left) > 0 || s.disk.Handles() != 0 {
		t.Errorf("left %q and %d open files", left, s.disk.Handles())
	}
}
