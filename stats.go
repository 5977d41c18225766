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
	// ValueFiles hold the values of 4 KiB and up, apart from the tables. ValueBytes is their size.
	ValueFiles int   `json:"value_files"`
	ValueBytes int64 `json:"value_bytes"`
	// Entries counts what the tables hold, tombstones and hidden values too.
	Entries int64 `json:"entries"`
	// Levels are the sorted runs of tables, newest first.
	Levels []LevelStats `json:"levels"`

	// DiskBytes is the size of every file of the store.
	DiskBytes int64 `json:"disk_bytes"`
	// PinnedBytes is how much of that only read-only openers, snapshots and iterators keep.
	PinnedBytes int64 `json:"pinned_bytes"`
	// LiveBytes estimates how much of the tables, value files and memtables is not
	// deleted, overwritten or expired.
	LiveBytes        int64 `json:"live_bytes"`
	OpenIterators    int   `json:"open_iterators"`
	OpenSnapshots    int   `json:"open_snapshots"`
	OpenTransactions int   `json:"open_transactions"`
	// Conflicts counts the transactions that had to be tried again, by Update or by their callers.
	Conflicts uint64 `json:"conflicts"`

	Memtables       int   `json:"memtables"` // those that hold anything
	MemtableEntries int64 `json:"memtable_entries"`
	MemtableBytes   int64 `json:"memtable_bytes"`
	// FilterMemoryBytes is what the tables' filters and indexes hold in memory.
	FilterMemoryBytes int64 `json:"filter_memory_bytes"`
	// CacheBytes is the memory that the cache has taken, and CacheHits counts the reads that it has saved.
	CacheBytes int64  `json:"cache_bytes"`
	CacheHits  uint64 `json:"cache_hits"`

	BlockReads     uint64 `json:"block_reads"`      // data blocks read by point lookups, less the hits that the cache served
	FilterRejects  uint64 `json:"filter_rejects"`   // a table's filter said no
	FalsePositives uint64 `json:"false_positives"`  // a table's filter said maybe, and the table lacked the key
	ScanBlockReads uint64 `json:"scan_block_reads"` // data blocks read, cached or not, by HasPrefix and by iterators that have been closed

	// PrefixRule is the store's. PrefixFilterTables of the tables have a filter by that rule.
	PrefixRule         PrefixRule `json:"prefix_rule"`
	PrefixFilterTables int        `json:"prefix_filter_tables"`
	PrefixFilterBytes  int64      `json:"prefix_filter_bytes"` // by any rule
	PrefixRejects      uint64     `json:"prefix_rejects"`      // a table's prefix filter said no

	// PredictedReadsPerMiss is the sum of the levels' predicted rates.
	PredictedReadsPerMiss float64 `json:"predicted_reads_per_miss"`

	// ReadAmplification is how many memtables and levels a lookup may consult.
	ReadAmplification int `json:"read_amplification"`
	// WriteAmplification is the bytes written to tables for each byte
	// flushed, over the store's whole life. It is 0 before the first flush.
	WriteAmplification float64 `json:"write_amplification"`
	// SpaceAmplification is the data in tables, value files and memtables over LiveBytes.
	// It is 0 if nothing is alive.
	SpaceAmplification float64 `json:"space_amplification"`

	LogBytesWritten   uint64 `json:"log_bytes_written"`
	TableBytesWritten uint64 `json:"table_bytes_written"` // with the values that were moved to value files
	Syncs             uint64 `json:"syncs"`               // of the log
	Flushes           uint64 `json:"flushes"`
	Compactions       uint64 `json:"compactions"`
	// CompactionDebtBytes is the input of the compactions that are running or due.
	CompactionDebtBytes int64 `json:"compaction_debt_bytes"`

	Stalls    uint64        `json:"stalls"` // writes held back for flushes and compactions to catch up
	StallTime time.Duration `json:"stall_nanoseconds"`

	// RefusedWrites counts those that failed for want of space or descriptors, on a failing
	// disk, or with ErrClockBehind.
	RefusedWrites uint64 `json:"refused_writes"`
	// ClockSkew is the clock less the store's trusted time. See [Options.ClockGrace].
	ClockSkew time.Duration `json:"clock_skew_nanoseconds"`

	BackgroundErrors uint64 `json:"background_errors"` // failed flushes and compactions
	// BackgroundError is why the store refuses writes, as when it is full or closed,
	// or else why its latest flush or compaction failed. It is nil when all is well.
	BackgroundError error `json:"-"`
}

// LevelStats describe one level: a sorted run of tables whose keys do not overlap.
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

// Stats returns the store's figures. To estimate LiveBytes it may read a few
// blocks of new tables. After Close it has only the counts.
func (db *DB) Stats() Stats {
	work, reads := db.engine.Stats(), db.reader.Counters.Totals()
	s := Stats{
		Levels:     []LevelStats{},
		ValueFiles: work.ValueFiles, ValueBytes: work.ValueBytes,
		DiskBytes: work.DiskBytes, PinnedBytes: work.PinnedBytes, LiveBytes: work.LiveBytes,
		OpenIterators: reads.OpenIterators, OpenSnapshots: int(db.snapshots.Load()),
		BlockReads: reads.BlockReads, FilterRejects: reads.Rejects, FalsePositives: reads.FalsePositives,
		OpenTransactions: work.Transactions, Conflicts: work.Conflicts,
		ScanBlockReads: reads.ScanBlockReads, PrefixRejects: reads.PrefixRejects,
		CacheBytes: db.reader.Cache.Bytes(), CacheHits: reads.CacheHits,
		WriteAmplification: ratio(work.FlushedBytes+work.CompactedBytes, work.FlushedBytes),
		SpaceAmplification: ratio(work.StoredBytes, work.LiveBytes),
		LogBytesWritten:    work.LogBytes, TableBytesWritten: work.TableBytes, Syncs: work.Syncs,
		Flushes: work.Flushes, Compactions: work.Compactions, CompactionDebtBytes: work.DebtBytes,
		Stalls: work.Stalls, StallTime: work.StallTime, RefusedWrites: work.Refused, ClockSkew: work.ClockSkew,
		BackgroundErrors: work.Errors, BackgroundError: public(work.Err),
	}
	if work.Version == nil {
		return s
	}
	for _, memtable := range work.Version.Memtables {
		if bytes := memtable.Bytes(); bytes > 0 {
			s.Memtables++
			s.MemtableBytes += bytes
			s.MemtableEntries += memtable.Keys()
		}
	}
	for _, run := range work.Version.Runs {
		level := levelStats(run)
		s.Levels = append(s.Levels, level)
		s.Tables += level.Tables
		s.TableBytes += level.Bytes
		s.FilterBytes += level.FilterBytes
		s.Entries += level.Entries
		s.PredictedReadsPerMiss += level.PredictedRate
	}
	for table := range work.Version.Tables {
		s.FilterMemoryBytes += table.MemoryBytes()
		s.PrefixFilterBytes += table.PrefixFilter.Bytes()
		if rule := table.PrefixFilter.Rule; rule.Exists() && rule == work.Version.PrefixRule {
			s.PrefixFilterTables++
		}
	}
	s.PrefixRule = ruleOf(work.Version.PrefixRule)
	s.ReadAmplification = s.Memtables + len(s.Levels)
	return s
}

func ratio(a, b int64) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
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
