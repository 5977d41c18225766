package compaction

import (
	"cmp"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// How the store shares out a volume. Live data may take three quarters of it,
// and the rest is for what is in flight:
//
//	0            3/4          7/8           29/32                 63/64      1
//	| live data  | garbage,   | deletes too | steps of compactions | nobody's |
//	|            | logs       |
//
// Each constant is the number by which the volume is divided.
const (
	// reserveShare is kept from writes that add data.
	reserveShare = 8
	// deleteShare of the volume, out of that reserve, is for deletes.
	deleteShare = 32
	// floorShare, or maxFloorBytes, is left to other programs and to the manifest.
	floorShare    = 64
	maxFloorBytes = 64 << 20

	// A memtable comes to take about three times its size, with its log and the next.
	memtableShare    = 64
	minMemtableBytes = 16 << 10
	// A step of a compaction needs room for a table of each input, and one more.
	tableShare = 256
	// Tables are at least minTableBytes, unless a few of those would fill the reserve.
	minTableBytes, pageBytes = 32 << 10, 4 << 10
	// One of over oversizeShare was written when the volume was larger.
	oversizeShare = 16
)

const (
	// With room to spare, a store has about tablesPerStore tables, each of one to
	// four memtables. Fewer make a miss cheaper; more waste less disk in a compaction.
	tablesPerStore    = 16
	maxTableMemtables = 4
	maxTableBytes     = 1 << 30
	// maxTableEntries bounds the hashes that a writer holds for its filter.
	maxTableEntries = 4 << 20
	// With tiny tables, a step writes several, so that a compaction commits only
	// about maxSteps times: each commit writes the list of all tables.
	maxSteps     = 256
	maxStepBytes = 4 << 20
	// With room to spare, a value file is as large as a memtable, and at least minValueFileBytes.
	minValueFileBytes = 1 << 20
	// A table is small if so many like it would fit in one.
	smallPerTable = 8
)

// Disk is the store's place on its volume.
type Disk struct {
	// Used is the size of the store's files, and Free what more it could take.
	Used, Free int64
}

// Volume is what the store takes plus what is free.
func (d Disk) Volume() int64 { return d.Used + d.Free }

// Floor returns how much compactions leave free.
func (d Disk) Floor() int64 { return min(d.Volume()/floorShare, maxFloorBytes) }

// Tight reports whether the store takes over half of its volume.
func (d Disk) Tight() bool { return d.Used > d.Free }

// VolumeFor returns the least volume on which a store of so many bytes can still
// delete and compact.
func VolumeFor(used int64) int64 { return used + used/(reserveShare-1) }

// Sizes are those of what the store writes now.
type Sizes struct {
	Memtable, Table, ValueFile int64
	// Oversize is the size of a table that is too large for the volume.
	Oversize int64
	// Step is how much a compaction writes before it commits, unless one table is more.
	Step int64
}

// Sizes scales the user's choices to the store and its volume.
func (s *State) Sizes() Sizes {
	scaled := min(max(s.Bytes(s.all())/tablesPerStore, s.MemtableBytes), maxTableMemtables*s.MemtableBytes, maxTableBytes)
	least := min(minTableBytes, max(s.Volume()/floorShare, pageBytes))
	return Sizes{
		Memtable:  min(s.MemtableBytes, max(s.Volume()/memtableShare, minMemtableBytes)),
		Table:     min(cmp.Or(s.TableBytes, scaled), max(s.Volume()/tableShare, least)),
		ValueFile: min(max(s.MemtableBytes, minValueFileBytes), max(s.Volume()/memtableShare, least)),
		Oversize:  max(s.Volume()/oversizeShare, 4*minTableBytes),
		Step:      min(s.Bytes(s.all())/maxSteps, maxStepBytes),
	}
}

// firstStepBytes is the first table of a compaction that starts as the store opens.
const firstStepBytes = 1 << 20

// Ramped returns the sizes for a compaction that was due when the store opened,
// and has since written so much. The last process did not live to end it, and
// this one may not either, so its steps start small and double. A kill then
// wastes at most half of the work.
func (z Sizes) Ramped(written int64) Sizes {
	step := max(written, firstStepBytes)
	z.Table, z.ValueFile = min(z.Table, step), min(z.ValueFile, step)
	return z
}

// RecoveryBytes returns how much of its logs a store replays between flushes.
// Recovery can take longer than the writes did, so it too commits as it goes.
func (z Sizes) RecoveryBytes(logBytes int64) int64 { return max(logBytes/3+1, 4<<20) }

// SpareLogBytes returns how much a log may reserve ahead of its writes.
func (z Sizes) SpareLogBytes() int64 { return z.Memtable / 4 }

func (z Sizes) isSmall(t *sstable.Table) bool {
	return t.Size < z.Table/smallPerTable && t.Entries < maxTableEntries/smallPerTable
}

func (z Sizes) isOversize(t *sstable.Table) bool { return t.Entries > 1 && t.DataBytes() > z.Oversize }

// fits reports whether there is room for every step of a plan. A step writes one
// table, and until an input table has been clipped away its live part stands twice.
func (s *State) fits(plan Plan) bool {
	need := s.Sizes().Table
	for i := plan.From; i < plan.To; i++ {
		run := &s.Runs[i]
		liveShare := 1 - float64(s.deadIn(i, plan))/float64(max(run.Bytes, 1))
		need += int64(liveShare * float64(run.LargestTable))
	}
	need = min(need, s.Bytes(plan)-s.dead(plan))
	return need <= max(s.Free-s.Floor()-s.Immutable, 0)
}

// Shortfall returns how much more room, at the very least, it takes to rewrite the
// largest table within bounds. Without that, steps fill the volume and free nothing.
func (s *State) Shortfall(runs []*sstable.Run, bounds kv.Range) int64 {
	sizes, largest := s.Sizes(), int64(0)
	for _, run := range runs {
		for _, t := range run.Overlapping(bounds) {
			if sizes.isOversize(t.Table) {
				largest = max(largest, t.Size)
			}
		}
	}
	return max(largest-s.dead(s.all())-max(s.Free-s.Floor(), 0), 0)
}

// Crowded reports whether a compaction must stop because of readers: what it
// rewrites is not freed while they hold it. One that only makes reads faster is
// optional, and stops long before it would cost a write its room.
func (s *State) Crowded(optional bool) bool {
	keep := s.Volume() / (2 * reserveShare)
	if optional {
		keep = s.Volume() / 3
	}
	return s.Pinned > s.Volume()/floorShare && s.Free < keep
}
