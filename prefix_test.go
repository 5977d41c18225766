package winnow_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// An uncompacted store keeps each flush as a run of its own, garbage and all. It needs a bubble.
type uncompacted struct {
	*winnow.DB
	t        *testing.T
	flushing atomic.Bool
}

func openUncompacted(t *testing.T, opts winnow.Options) *uncompacted {
	s := &uncompacted{t: t}
	ended := make(chan struct{})
	opts.FS = vfs.Faulty(cmp.Or[vfs.FS](opts.FS, vfs.NewMem()), func(op vfs.Op, name string) error {
		if op == vfs.OpCreate && strings.HasSuffix(name, ".sst") && !s.flushing.Swap(false) {
			<-ended
		}
		return nil
	})
	s.DB = openInMemory(t, opts)
	t.Cleanup(func() { close(ended) })
	return s
}

// flush lets one table be made, once any compaction that is due has been held.
func (s *uncompacted) flush() {
	synctest.Wait()
	s.flushing.Store(s.Stats().Memtables > 0)
	check(s.t, s.Flush())
}

func scanBlockReads(db *winnow.DB, work func()) int {
	before := db.Stats().ScanBlockReads
	work()
	return int(db.Stats().ScanBlockReads - before)
}

var byRow = winnow.Through('/', 1)

func rowKey(row int) []byte { return fmt.Appendf(nil, "row%08d/", row) }

func cellKey(row, column int) []byte { return fmt.Appendf(rowKey(row), "%04d", column) }

func countKeys(t *testing.T, it *winnow.Iterator) (n int) {
	for it.Next() {
		n++
	}
	if err := it.Close(); err != nil {
		t.Fatal(err)
	}
	return n
}

// Stored rows are so far apart, which leaves room for many absent ones.
const rowGap = 1000

// writeColumns writes rows a column at a time, as four runs and a memtable.
func (s *uncompacted) writeColumns(rows, columns int) {
	for i := range rows * columns {
		if i > 0 && i%(rows*columns/5) == 0 {
			s.flush()
		}
		check(s.t, s.Put(cellKey(rowGap*scattered(i%rows, rows), i/rows), nil))
	}
	if stats := s.Stats(); len(stats.Levels) != 4 || stats.Memtables != 1 {
		s.t.Fatalf("the store is %+v", stats)
	}
}

func TestAnAbsentRowCostsAlmostNoReadsAndNoMemory(t *testing.T) {
	const cells = 40_000
	for _, columns := range []int{1, 8, 1000} {
		rows := cells / columns
		var absent [][]byte
		for i := range 20_000 {
			absent = append(absent, rowKey(rowGap*(i%(rows-1))+1+i/(rows-1)))
		}
		t.Run(fmt.Sprint(columns, " cells a row"), func(t *testing.T) {
			disk := vfs.NewMem()
			synctest.Test(t, func(t *testing.T) {
				s := openUncompacted(t, winnow.Options{FS: disk, PrefixFilter: byRow})
				s.writeColumns(rows, columns)
				wantCheapAbsence(t, "in five runs", s.DB, absent)
			})
			db := openInMemory(t, winnow.Options{FS: disk})
			check(t, db.Compact(t.Context(), winnow.Range{}))
			wantCheapAbsence(t, "reopened and compacted", db, absent)
			if n := countKeys(t, db.Scan(winnow.Prefix(rowKey(rowGap)))); n != columns {
				t.Errorf("a row has %d cells", n)
			}
		})
	}
}

func wantCheapAbsence(t *testing.T, when string, db *winnow.DB, absent [][]byte) {
	snapshot, err := db.Snapshot()
	check(t, err)
	var ranges []winnow.Range
	for _, row := range absent {
		ranges = append(ranges, winnow.Prefix(row))
	}
	has := func(found bool, err error) bool { return found || err != nil }
	for _, read := range []struct {
		name   string
		allocs int
		finds  func(i int) bool
	}{
		{"HasPrefix", 0, func(i int) bool { return has(db.HasPrefix(absent[i])) }},
		{"a snapshot's HasPrefix", 0, func(i int) bool { return has(snapshot.HasPrefix(absent[i])) }},
		{"Scan", 1, func(i int) bool { return countKeys(t, db.Scan(ranges[i])) > 0 }},
		{"a snapshot's Scan", 1, func(i int) bool { return countKeys(t, snapshot.Scan(ranges[i])) > 0 }},
	} {
		var allocs float64
		reads := scanBlockReads(db, func() {
			allocs = testing.AllocsPerRun(1, func() { // it runs twice
				for i := range absent {
					if read.finds(i) {
						t.Fatalf("%s, %s found %q", when, read.name, absent[i])
					}
				}
			})
		})
		// The race detector empties sync.Pool at random.
		if reads > 2*len(absent)/100 || int(allocs) > read.allocs*len(absent)+len(absent)/1000 && !raceEnabled {
			t.Errorf("%s, %d calls of %s read %d blocks and made %v allocations", when, len(absent), read.name, reads/2, allocs)
		}
	}
	check(t, snapshot.Close())
}

func TestAScanOfARowSkipsTheRunsThatLackIt(t *testing.T) {
	const rows = 10_000
	readsByRule := map[winnow.PrefixRule]int{}
	for _, rule := range []winnow.PrefixRule{byRow, winnow.NoPrefixFilter()} {
		synctest.Test(t, func(t *testing.T) {
			s := openUncompacted(t, winnow.Options{PrefixFilter: rule})
			s.writeColumns(rows, 1)
			s.flush()
			readsByRule[rule] = scanBlockReads(s.DB, func() {
				for row := range rows {
					if n := countKeys(t, s.Scan(winnow.Prefix(rowKey(rowGap*row)))); n != 1 {
						t.Fatalf("row %d has %d cells", row, n)
					}
				}
			})
		})
	}
	if readsByRule[byRow] > rows*105/100 || readsByRule[winnow.NoPrefixFilter()] < rows*49/10 {
		t.Errorf("scans of %d rows, each in one run of five, read so many blocks: %v", rows, readsByRule)
	}
}

func TestARunThatLacksARowStillDeletesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openUncompacted(t, winnow.Options{PrefixFilter: byRow})
		put(t, s.DB, "a/1", "", "b/1", "", "b/2", "", "c/1", "", "d/1", "", "short", "")
		s.flush()
		check(t, s.DeleteRange(winnow.Range{Start: []byte("a"), End: []byte("b/2")}))
		check(t, s.Delete([]byte("c/1")))
		for range 2 { // with the tombstones in the memtable, and then in a table
			for prefix, want := range map[string]string{"a/": "", "b/": "b/2=", "b/1": "", "c/": "", "d/": "d/1=", "e/": "", "sh": "short="} {
				wantScan(t, s.Scan(winnow.Prefix([]byte(prefix))), want)
				if found, err := s.HasPrefix([]byte(prefix)); found != (want != "") || err != nil {
					t.Errorf("HasPrefix(%q) = %v, %v", prefix, found, err)
				}
			}
			s.flush()
		}
	})
}

func TestARowMaySpanTables(t *testing.T) {
	const rows, columns = 12, 300
	db := openInMemory(t, winnow.Options{PrefixFilter: byRow, TableBytes: 1 << 10})
	for i := range rows * columns {
		check(t, db.Put(cellKey(i%rows, i/rows), key(i)))
	}
	check(t, db.Compact(t.Context(), winnow.Range{}))
	if tables := db.Stats().Tables; tables < rows/2 {
		t.Fatalf("there are only %d tables", tables)
	}
	for row := range rows {
		if n := countKeys(t, db.Scan(winnow.Prefix(rowKey(row)))); n != columns {
			t.Errorf("row %d has %d cells", row, n)
		}
	}
}

func TestTheRuleIsRememberedChangedAndDropped(t *testing.T) {
	disk, none := vfs.NewMem(), winnow.NoPrefixFilter()
	for i, step := range []struct {
		option, want winnow.PrefixRule
		filtered     int // tables, before a compaction
	}{
		{winnow.PrefixRule{}, none, 0},
		{byRow, byRow, 0},
		{winnow.PrefixRule{}, byRow, 1},
		{winnow.FirstBytes(4), winnow.FirstBytes(4), 0},
		{none, none, 0},
		{winnow.PrefixRule{}, none, 0},
	} {
		db := openInMemory(t, winnow.Options{FS: disk, PrefixFilter: step.option})
		if stats := db.Stats(); stats.PrefixRule != step.want || stats.PrefixFilterTables != step.filtered {
			t.Errorf("step %d: the rule is %v, for %d tables", i, stats.PrefixRule, stats.PrefixFilterTables)
		}
		if n := countKeys(t, db.Scan(winnow.Prefix(rowKey(1)))); n != i {
			t.Errorf("step %d: the row has %d cells", i, n)
		}
		check(t, db.Put(cellKey(1, i), nil))
		check(t, db.Compact(t.Context(), winnow.Range{}))
		if stats := db.Stats(); (stats.PrefixFilterBytes == 0) != (step.want == none) || (stats.PrefixFilterTables == 0) != (step.want == none) {
			t.Errorf("step %d: %d tables have %d bytes of prefix filters", i, stats.PrefixFilterTables, stats.PrefixFilterBytes)
		}
		check(t, db.Close())
	}
}

func TestAScanThatTheFiltersAnswerEndsAsAnyOther(t *testing.T) {
	db := openInMemory(t, winnow.Options{PrefixFilter: byRow})
	closed, open := db.Scan(winnow.Prefix(rowKey(1))), db.Scan(winnow.Prefix(rowKey(1)))
	check(t, db.Put(cellKey(1, 1), nil))
	if closed.First() || closed.Last() || closed.SeekGE(nil) || closed.SeekLT(nil) || closed.Next() || closed.Prev() {
		t.Error("it sees a later write")
	}
	check(t, closed.Close())
	closed.First()
	wantError(t, closed.Err(), winnow.ErrClosed)

	check(t, db.Close())
	wantError(t, open.Close(), winnow.ErrClosed)
	wantError(t, db.Scan(winnow.Prefix(rowKey(2))).Close(), winnow.ErrClosed)
	_, err := db.HasPrefix(rowKey(2))
	wantError(t, err, winnow.ErrClosed)
}

func TestTheRulesTextRoundTrips(t *testing.T) {
	texts := map[winnow.PrefixRule]string{
		{}: "", winnow.NoPrefixFilter(): "none", winnow.FirstBytes(8): "first:8", winnow.FirstBytes(winnow.MaxKeyBytes): "first:65536",
		winnow.Through('/', 2): "through:/:2", winnow.Through(':', 1): "through:::1", winnow.Through(0, 1): `through:\x00:1`,
	}
	var rules []winnow.PrefixRule
	for rule, want := range texts {
		rules = append(rules, rule)
		if rule.String() != want {
			t.Errorf("got %q, want %q", rule, want)
		}
	}
	for delim := range 256 {
		rules = append(rules, winnow.Through(byte(delim), 3))
	}
	for _, rule := range rules {
		text, err := json.Marshal(rule)
		check(t, err)
		got := winnow.FirstBytes(99)
		if err := json.Unmarshal(text, &got); got != rule || err != nil {
			t.Errorf("%s came back as %v, %v", text, got, err)
		}
	}
}

var badRules = []string{
	"8", "first", "first:", "first:0", "first:-1", "first:65537", "first:8:", "first:99999999999999999999", "none:", "last:/:1",
	"through:/", "through::1", "through:/:0", "through:ab:1", "through:é:1", "through:\xff:1", `through:\:1`, `through:\400:1`,
}

func TestABadRuleIsRefused(t *testing.T) {
	for _, text := range badRules {
		rule := byRow
		if err := rule.UnmarshalText([]byte(text)); err == nil || rule != byRow {
			t.Errorf("%q was read as %v, %v", text, rule, err)
		}
	}
	for _, rule := range []winnow.PrefixRule{winnow.FirstBytes(0), winnow.Through('/', -1), winnow.FirstBytes(winnow.MaxKeyBytes + 1)} {
		if _, err := winnow.Open("/db", &winnow.Options{FS: vfs.NewMem(), PrefixFilter: rule}); err == nil || !strings.Contains(err.Error(), "prefix rule") {
			t.Errorf("Open with %v: %v", rule, err)
		}
	}
}

func FuzzPrefixRuleText(f *testing.F) {
	for _, text := range append(badRules, "", "none", "first:8", "through:/:2", `through:\t:1`, `through:\xff:3`, `through:":1`) {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var rule, again winnow.PrefixRule
		if rule.UnmarshalText(text) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(rule.String())); again != rule || err != nil {
			t.Errorf("%q was read as %v, and that as %v, %v", text, rule, again, err)
		}
	})
}

// A graveyard is a store in which the keys numbered from start up to end have
// died. Each of them is also in a table, so a walk over them shows in block reads.
type graveyard struct {
	*uncompacted
	clock      clock
	start, end int
}

const (
	deadKeys, liveKeys = 4000, 400
	graveyardKeys      = deadKeys + liveKeys
)

type scanner interface {
	Scan(winnow.Range) *winnow.Iterator
}

func (g *graveyard) putAll(start, end int, opts ...winnow.PutOption) {
	value := make([]byte, 400)
	for i := start; i < end; i++ {
		check(g.t, g.Put(key(i), value, opts...))
	}
}

func (g *graveyard) deleteAll() {
	for i := g.start; i < g.end; i++ {
		check(g.t, g.Delete(key(i)))
	}
}

var deaths = map[string]func(g *graveyard){
	"Delete": (*graveyard).deleteAll,
	"overwrites and Delete": func(g *graveyard) {
		g.putAll(g.start, g.end)
		g.putAll(g.start, g.end)
		g.deleteAll()
	},
	"DeleteRange": func(g *graveyard) {
		check(g.t, g.DeleteRange(winnow.Range{Start: key(g.start), End: key(g.end)}))
	},
	"overwrites and DeleteRange": func(g *graveyard) {
		g.putAll(g.start, g.end)
		check(g.t, g.DeleteRange(winnow.Range{Start: key(g.start), End: key(g.end)}))
	},
	"a DeleteRange each": func(g *graveyard) {
		for i := g.start; i < g.end; i++ {
			check(g.t, g.DeleteRange(winnow.Prefix(key(i))))
		}
	},
	"Clear": func(g *graveyard) {
		g.putAll(g.start, g.end)
		check(g.t, g.Clear())
		g.putAll(0, g.start)
		g.putAll(g.end, graveyardKeys)
	},
	"expiry": func(g *graveyard) {
		g.putAll(g.start, g.end, winnow.TTL(time.Second))
		g.clock.advance(time.Second)
	},
}

// seekAcross seeks from among the dead to the live key on one side of them, if there is one.
func (g *graveyard) seekAcross(r scanner, from int, forward bool) {
	it := r.Scan(winnow.Range{})
	var want []byte
	if forward {
		it.SeekGE(key(from))
		if g.end < graveyardKeys {
			want = key(g.end)
		}
	} else {
		it.SeekLT(key(from))
		if g.start > 0 {
			want = key(g.start - 1)
		}
	}
	if !bytes.Equal(it.Key(), want) {
		g.t.Fatalf("a seek of %q came to %q, want %q", key(from), it.Key(), want)
	}
	check(g.t, it.Close())
}

func (g *graveyard) seekBothWays(r scanner) {
	g.seekAcross(r, g.start, true)
	g.seekAcross(r, g.end, false)
}

// anyDead returns a different dead key each round.
func (g *graveyard) anyDead(round int) int { return g.start + scattered(round, g.end-g.start) }

func (g *graveyard) liveKey() []byte { return key(g.end % graveyardKeys) }

// seekings are ways to seek again and again, with a write each round.
var seekings = []struct {
	name  string
	round func(g *graveyard, i int)
}{
	{"from anywhere", func(g *graveyard, i int) {
		check(g.t, g.Put(g.liveKey(), nil))
		g.seekAcross(g, g.anyDead(i), i%2 == 0)
		g.seekAcross(g, g.anyDead(i), i%2 == 1)
	}},
	{"from the edges, as time passes", func(g *graveyard, _ int) {
		check(g.t, g.Put(g.liveKey(), nil))
		g.clock.advance(time.Millisecond)
		g.seekBothWays(g)
	}},
	{"as keys come and go among the dead", func(g *graveyard, i int) {
		check(g.t, g.Put(key(g.anyDead(i)), nil))
		check(g.t, g.Delete(key(g.anyDead(i))))
		g.seekBothWays(g)
	}},
	{"in transactions", func(g *graveyard, _ int) {
		check(g.t, g.Update(func(tx *winnow.Tx) error {
			check(g.t, tx.Put(g.liveKey(), nil))
			g.seekBothWays(tx)
			return nil
		}))
	}},
	{"in a snapshot that is a little older", func(g *graveyard, i int) {
		snapshot, err := g.Snapshot()
		check(g.t, err)
		for n := range 20 {
			check(g.t, g.Put(key(g.start+20*i+n), nil))
			check(g.t, g.Delete(key(g.start+20*i+n)))
		}
		g.seekBothWays(g)
		g.seekBothWays(snapshot)
		check(g.t, snapshot.Close())
	}},
	{"across flushes", func(g *graveyard, i int) {
		check(g.t, g.Put(g.liveKey(), nil))
		if i < 3 {
			g.flush()
		}
		g.seekBothWays(g)
	}},
}

func TestRepeatedSeeksDoNotPayForDeadKeys(t *testing.T) {
	for death, kill := range deaths {
		for place, start := range map[string]int{"front": 0, "middle": liveKeys / 2, "end": liveKeys} {
			for run, flushed := range map[string]bool{"memtable": false, "table": true} {
				t.Run(fmt.Sprintf("%s at the %s in a %s", death, place, run), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						g := &graveyard{start: start, end: start + deadKeys}
						g.uncompacted = openUncompacted(t, winnow.Options{Now: g.clock.now})
						g.putAll(0, graveyardKeys)
						g.flush()
						walk := scanBlockReads(g.DB, func() { countKeys(t, g.Scan(winnow.Range{Start: key(g.start), End: key(g.end)})) })
						kill(g)
						if flushed {
							g.flush()
						}
						g.wantCheapSeeks(walk)
					})
				})
			}
		}
	}
}

// wantCheapSeeks lets only the first seeks walk over the dead, which takes so many block reads.
func (g *graveyard) wantCheapSeeks(walk int) {
	const rounds, mostReads = 40, 50
	if walk < 5*mostReads {
		g.t.Fatalf("a walk of %d blocks would not show", walk)
	}
	g.seekBothWays(g)
	for _, seeking := range seekings {
		worst := 0
		for i := range rounds {
			worst = max(worst, scanBlockReads(g.DB, func() { seeking.round(g, i) }))
		}
		if worst > mostReads {
			g.t.Errorf("%s: a round read %d blocks, where a walk over the dead reads %d", seeking.name, worst, walk)
		}
	}
}
