package simulate

import (
	"math/rand/v2"

	"github.com/winnow/winnow/kv"
)

// A Workload is a pattern of writes.
type Workload string

// The workloads. [Workload.Describe] says what each does.
const (
	Inserts    Workload = "inserts"
	Sequential Workload = "sequential"
	Overwrites Workload = "overwrites"
	Skewed     Workload = "skewed"
	Deletes    Workload = "deletes"
	Expiring   Workload = "expiring"
)

// Workloads lists them all.
var Workloads = []Workload{Inserts, Sequential, Overwrites, Skewed, Deletes, Expiring}

// Describe says what the workload writes, or "" if it is unknown.
func (w Workload) Describe() string {
	return map[Workload]string{
		Inserts:    "new keys, in random order",
		Sequential: "new keys, in ascending order",
		Overwrites: "a fixed set of keys, each as likely as any other",
		Skewed:     "a fixed set of keys, of which a tenth get nine writes in ten",
		Deletes:    "a fixed set of keys, where every third write is a delete",
		Expiring:   "new keys, in random order, that expire",
	}[w]
}

// memtables yields the writes of each memtable, and the time of its flush, which counts flushes.
func (c Config) memtables(yield func(kv.Time, []entry) bool) {
	random := rand.New(rand.NewPCG(c.Seed, 0))
	newKeys, fixedKeys := random.Perm(c.Flushes*memtableWrites), c.Size*memtableWrites
	for flush := range c.Flushes {
		now, writes := kv.Time(flush+1), make([]entry, memtableWrites)
		for i := range writes {
			e, n := &writes[i], flush*memtableWrites+i
			switch c.Workload {
			case Inserts:
				e.key = newKeys[n]
			case Sequential:
				e.key = n
			case Overwrites:
				e.key = random.IntN(fixedKeys)
			case Skewed:
				e.key = random.IntN(fixedKeys)
				if n%10 > 0 {
					e.key -= e.key % 10
				}
			case Deletes:
				e.key, e.tombstone = random.IntN(fixedKeys), n%3 == 2
			case Expiring:
				e.key, e.expiry = newKeys[n], now+kv.Time(c.Size)
			}
		}
		if !yield(now, writes) {
			return
		}
	}
}
