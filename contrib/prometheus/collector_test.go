package winnowprom_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/winnow/winnow"
	winnowprom "github.com/winnow/winnow/contrib/prometheus"
)

type fixed winnow.Stats

func (f *fixed) Stats() winnow.Stats { return winnow.Stats(*f) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scrape returns each sample under its name and label values, as in "name 0 a".
func scrape(t *testing.T, collectors ...prometheus.Collector) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	must(t, err)
	samples := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			key := family.GetName()
			for _, label := range m.GetLabel() {
				key += " " + label.GetValue()
			}
			samples[key] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return samples
}

// distinct has a different number in each field.
func distinct() *fixed {
	return &fixed{
		Tables: 101, TableBytes: 102, FilterBytes: 103, Entries: 104, Memtables: 105, MemtableEntries: 106,
		MemtableBytes: 107, FilterMemoryBytes: 108, BlockReads: 109, FilterRejects: 110, FalsePositives: 111,
		PredictedReadsPerMiss: 0.112, ReadAmplification: 113, WriteAmplification: 1.14, SpaceAmplification: 1.15,
		LogBytesWritten: 116, TableBytesWritten: 117, Syncs: 118, Flushes: 119, Compactions: 120,
		CompactionDebtBytes: 121, Stalls: 122, StallTime: 1500 * time.Millisecond,
		DiskBytes: 125, PinnedBytes: 126, LiveBytes: 127, OpenIterators: 128, OpenSnapshots: 129, RefusedWrites: 130, ClockSkew: -131 * time.Second,
		ScanBlockReads: 132, CacheHits: 133, CacheBytes: 134, PrefixRejects: 135, PrefixFilterBytes: 136, PrefixFilterTables: 137,
		OpenTransactions: 138, Conflicts: 139, ValueFiles: 140, ValueBytes: 141, BackgroundErrors: 124, BackgroundError: errors.New("disk full"),
		Levels: []winnow.LevelStats{
			{Tables: 201, Entries: 202, Tombstones: 203, Bytes: 204, FilterBytes: 205, BitsPerKey: 20, PredictedRate: 0.207},
			{Tables: 301, Entries: 302, Tombstones: 303, Bytes: 304, FilterBytes: 305, BitsPerKey: 10, PredictedRate: 0.307},
		},
	}
}

// Dashboards and alerts depend on these names, types and units.
func TestTheExpositionIsAsPublished(t *testing.T) {
	want, err := os.ReadFile("testdata/metrics.txt")
	must(t, err)
	must(t, testutil.CollectAndCompare(winnowprom.NewCollector(distinct(), "a"), strings.NewReader(string(want))))
}

func TestTheLinterFindsNothing(t *testing.T) {
	problems, err := testutil.CollectAndLint(winnowprom.NewCollector(distinct(), "a"))
	if err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestTheManualListsEveryMetric(t *testing.T) {
	manual, err := os.ReadFile("README.md")
	must(t, err)
	for key := range scrape(t, winnowprom.NewCollector(distinct(), "a")) {
		if name := strings.Fields(key)[0]; !strings.Contains(string(manual), "| `"+name+"` |") {
			t.Errorf("%s is not in README.md", name)
		}
	}
}

func TestTwoLiveStoresShareARegistry(t *testing.T) {
	var dbs [2]*winnow.DB
	for i := range dbs {
		db, err := winnow.Open(t.TempDir(), nil)
		must(t, err)
		t.Cleanup(func() { must(t, db.Close()) })
		dbs[i] = db
	}
	used, idle := winnowprom.NewCollector(dbs[0], "used"), winnowprom.NewCollector(dbs[1], "idle")
	must(t, errors.Join(dbs[0].Put([]byte("a"), nil), dbs[0].Put([]byte("z"), nil), dbs[0].Settle(t.Context()), dbs[0].Flush()))
	for i := range 100 {
		_, err := dbs[0].Has(fmt.Appendf(nil, "m%d", i))
		must(t, err)
	}

	got := scrape(t, used, idle)
	if probes := got["winnow_filter_rejects_total used"] + got["winnow_filter_false_positives_total used"]; probes != 100 {
		t.Errorf("100 misses made %v filter outcomes", probes)
	}
	for key, want := range map[string]float64{
		"winnow_level_entries 0 used": 2, "winnow_flushes_total used": 1, "winnow_failing used": 0, "winnow_tables idle": 0,
	} {
		if value, ok := got[key]; !ok || value != want {
			t.Errorf("%s = %v (present: %v), want %v", key, value, ok, want)
		}
	}

	must(t, dbs[0].Close())
	if _, ok := scrape(t, used, idle)["winnow_tables idle"]; !ok {
		t.Error("closing one store spoiled the scrape")
	}
}

func TestAFullOrClosedStoreIsFailing(t *testing.T) {
	db, err := winnow.Open(t.TempDir(), &winnow.Options{NoSync: true, NoCompression: true, MaxDiskBytes: 1 << 20})
	must(t, err)
	want := func(failing, refused float64) {
		t.Helper()
		got := scrape(t, winnowprom.NewCollector(db, "a"))
		if got["winnow_failing a"] != failing || got["winnow_refused_writes_total a"] != refused {
			t.Errorf("failing is %v, after %v refused writes", got["winnow_failing a"], got["winnow_refused_writes_total a"])
		}
	}
	for i := 0; err == nil; i++ {
		err = db.Put(fmt.Append(nil, i), make([]byte, 1000))
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	want(1, 1)
	must(t, errors.Join(db.Clear(), db.Put(nil, nil)))
	want(0, 1)
	must(t, db.Close())
	want(1, 1)
}
