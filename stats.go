package winnow

import (
	"time"

	"github.com/winnow/winnow/sstable"
)

// Stats describe a store at one moment. Counts run from Open.
type Stats struct {
	Tables      int   `json:"tables"`
	TableBytes  int64 `json:"table_bytes"`
	FilterBytes int64 `json:"filter_bytes"` // of the tables' filters
	// Entries counts what the tables hold, tombstones and hidden values too.
	Entries int64 `json:"entries"`
	// Levels are the sorted runs of tables, newest first.
	Levels []LevelStats `json:"levels"`

	Memtables       int   `json:"memtables"` // those that hold anything
	MemtableEntries int64 `json:"memtable_entries"`
	MemtableBytes   int64 `json:"memtable_bytes"`
	// FilterMemoryBytes is what the tables' filters and indexes hold in memory.
	FilterMemoryBytes int64 `json:"filter_memory_bytes"`

	BlockReads     uint64 `json:"block_reads"`     // data blocks read by point lookups
	FilterRejects  uint64 `json:"filter_rejects"`  // a table's filter said no
	FalsePositives uint64 `json:"false_positives"` // a table's filter said maybe, and the table lacked the key
	// PredictedReadsPerMiss is the sum of the levels' predicted rates.
	PredictedReadsPerMiss float64 `json:"predicted_reads_per_miss"`

	// ReadAmplification is how many memtables and levels a lookup may consult.
	ReadAmplification int `json:"read_amplification"`
	// WriteAmplification is the bytes written to tables for each byte
	// flushed, over the store's whole life. It is 0 before the first flush.
	WriteAmplification float64 `json:"write_amplification"`
	// SpaceAmplification is TableBytes over the bytes of the largest level:
	// what the tables would shrink by if all others only overwrote its keys.
	SpaceAmplification float64 `json:"space_amplification"`

	LogBytesWritten   uint64 `json:"log_bytes_written"`
	TableBytesWritten uint64 `json:"table_bytes_written"`
	Syncs             uint64 `json:"syncs"` // of the log
	Flushes           uint64 `json:"flushes"`
	Compactions       uint64 `json:"compactions"`
	// CompactionDebtBytes is the input of the merges that are running or due.
	CompactionDebtBytes int64 `json:"compaction_debt_bytes"`

	Stalls    uint64        `json:"stalls"` // writes held back for flushes and merges to catch up
	StallTime time.Duration `json:"stall_nanoseconds"`

	BackgroundErrors uint64 `json:"background_errors"` // failed flushes and merges
	// BackgroundError is why the store refuses writes, or else why its latest
	// flush or merge failed. It is nil when all is well.
	BackgroundError error `json:"-"`
}

// LevelStats describe one level: a run of tables whose keys do not overlap.
type LevelStats struct {
	Tables      int     `json:"tables"`
	Entries     int64   `json:"entries"`
	Tombstones  int64   `json:"tombstones"`
	Bytes       int64   `json:"bytes"`
	FilterBytes int64   `json:"filter_bytes"`
	BitsPerKey  float64 `json:"bits_per_key"`
	// PredictedRate is the share of absent keys that the level's filters pass.
	PredictedRate float64 `json:"predicted_rate"`
}

// Stats returns the store's figures. After Close it has only the counts.
func (db *DB) Stats() Stats {
	work := db.worker.Stats()
	s := Stats{
		TableBytesWritten: work.WrittenBytes, Flushes: work.Flushes, Compactions: work.Merges,
		CompactionDebtBytes: work.DebtBytes, BackgroundErrors: work.Errors, BackgroundError: work.Err,
		Levels: []LevelStats{},
	}
	s.FilterRejects, s.BlockReads, s.FalsePositives = db.tree.Counters.Totals()
	if db.writes != nil {
		writes := &db.writes.Stats
		s.LogBytesWritten, s.Syncs = writes.LogBytes.Load(), writes.Syncs.Load()
		s.Stalls, s.StallTime = writes.Stalls.Load(), time.Duration(writes.StallNanos.Load())
	}
	if life := db.catalog.Saved(); life.FlushedBytes > 0 {
		s.WriteAmplification = float64(life.FlushedBytes+life.MergedBytes) / float64(life.FlushedBytes)
	}
	view := db.tree.Current()
	if view == nil {
		return s
	}
	for _, memtable := range view.Memtables {
		if bytes := memtable.Bytes(); bytes > 0 {
			s.Memtables++
			s.MemtableBytes += bytes
			s.MemtableEntries += memtable.Keys()
		}
	}
	var largest int64
	for _, run := range view.Runs {
		level := levelStats(run)
		s.Levels = append(s.Levels, level)
		s.Tables += level.Tables
		s.TableBytes += level.Bytes
		s.FilterBytes += level.FilterBytes
		s.Entries += level.Entries
		s.PredictedReadsPerMiss += level.PredictedRate
		largest = max(largest, level.Bytes)
	}
	for table := range view.Tables {
		s.FilterMemoryBytes += table.MemoryBytes()
	}
	s.ReadAmplification = s.Memtables + len(s.Levels)
	s.SpaceAmplification = float64(s.TableBytes) / float64(max(largest, 1))
	return s
}

func levelStats(run *sstable.Run) LevelStats {
	level := LevelStats{Tables: len(run.Tables), Entries: run.Entries, Bytes: run.Bytes, FilterBytes: run.FilterBytes}
	if run.Entries == 0 {
		return level
	}
	level.BitsPerKey = float64(8*run.FilterBytes) / float64(run.Entries)
	for _, table := range run.Tables {
		level.Tombstones += table.Tombstones
		// Absent keys are taken to fall where stored ones do.
		level.PredictedRate += table.PredictedRate() * float64(table.Entries) / float64(run.Entries)
	}
	return level
}
