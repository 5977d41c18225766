package winnowprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/winnow/winnow"
)

// metric reads one number from the statistics of a store or of a level.
type metric[S any] struct {
	name  string
	kind  prometheus.ValueType
	help  string
	value func(*S) float64
}

const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue

var storeMetrics = []metric[winnow.Stats]{
	{"filter_rejects_total", counter, "Lookups that a table's filter answered with no.",
		func(s *winnow.Stats) float64 { return float64(s.FilterRejects) }},
	{"filter_false_positives_total", counter, "Lookups that a table's filter passed though the table lacked the key.",
		func(s *winnow.Stats) float64 { return float64(s.FalsePositives) }},
	{"block_reads_total", counter, "Data blocks read by point lookups.",
		func(s *winnow.Stats) float64 { return float64(s.BlockReads) }},
	{"scan_block_reads_total", counter, "Data blocks read by HasPrefix and by closed iterators.",
		func(s *winnow.Stats) float64 { return float64(s.ScanBlockReads) }},
	{"cache_hits_total", counter, "Block reads that the cache has saved.",
		func(s *winnow.Stats) float64 { return float64(s.CacheHits) }},
	{"cache_bytes", gauge, "Memory that the cache has taken.",
		func(s *winnow.Stats) float64 { return float64(s.CacheBytes) }},
	{"predicted_reads_per_miss", gauge, "Block reads that the filters are expected to waste on an absent key.",
		func(s *winnow.Stats) float64 { return s.PredictedReadsPerMiss }},
	{"filter_bytes", gauge, "Size of the tables' filters.",
		func(s *winnow.Stats) float64 { return float64(s.FilterBytes) }},
	{"filter_memory_bytes", gauge, "Memory held by the tables' filters and indexes.",
		func(s *winnow.Stats) float64 { return float64(s.FilterMemoryBytes) }},
	{"prefix_filter_rejects_total", counter, "Prefixes that a table's prefix filter answered with no.",
		func(s *winnow.Stats) float64 { return float64(s.PrefixRejects) }},
	{"prefix_filter_bytes", gauge, "Size of the tables' prefix filters, by any rule.",
		func(s *winnow.Stats) float64 { return float64(s.PrefixFilterBytes) }},
	{"prefix_filter_tables", gauge, "Tables that have a prefix filter by the store's rule.",
		func(s *winnow.Stats) float64 { return float64(s.PrefixFilterTables) }},

	{"levels", gauge, "Sorted runs of tables.",
		func(s *winnow.Stats) float64 { return float64(len(s.Levels)) }},
	{"tables", gauge, "Table files in use.",
		func(s *winnow.Stats) float64 { return float64(s.Tables) }},
	{"table_bytes", gauge, "Size of the tables.",
		func(s *winnow.Stats) float64 { return float64(s.TableBytes) }},
	{"value_files", gauge, "Files that hold large values.",
		func(s *winnow.Stats) float64 { return float64(s.ValueFiles) }},
	{"value_bytes", gauge, "Size of the files that hold large values.",
		func(s *winnow.Stats) float64 { return float64(s.ValueBytes) }},
	{"table_entries", gauge, "Entries in tables, with tombstones and hidden values.",
		func(s *winnow.Stats) float64 { return float64(s.Entries) }},
	{"memtables", gauge, "Memtables that hold anything.",
		func(s *winnow.Stats) float64 { return float64(s.Memtables) }},
	{"memtable_bytes", gauge, "Size of the memtables.",
		func(s *winnow.Stats) float64 { return float64(s.MemtableBytes) }},
	{"memtable_entries", gauge, "Entries in memtables.",
		func(s *winnow.Stats) float64 { return float64(s.MemtableEntries) }},
	{"disk_bytes", gauge, "Size of every file of the store.",
		func(s *winnow.Stats) float64 { return float64(s.DiskBytes) }},
	{"pinned_bytes", gauge, "Size of the files that only readers, snapshots and iterators keep.",
		func(s *winnow.Stats) float64 { return float64(s.PinnedBytes) }},
	{"live_bytes", gauge, "Estimated size of the data that is not deleted, overwritten or expired.",
		func(s *winnow.Stats) float64 { return float64(s.LiveBytes) }},
	{"open_iterators", gauge, "Iterators that have not been closed.",
		func(s *winnow.Stats) float64 { return float64(s.OpenIterators) }},
	{"open_snapshots", gauge, "Snapshots that have not been closed.",
		func(s *winnow.Stats) float64 { return float64(s.OpenSnapshots) }},
	{"open_transactions", gauge, "Transactions that have not ended.",
		func(s *winnow.Stats) float64 { return float64(s.OpenTransactions) }},
	{"transaction_conflicts_total", counter, "Transactions that had to be tried again.",
		func(s *winnow.Stats) float64 { return float64(s.Conflicts) }},
	{"read_amplification", gauge, "Memtables and levels that a lookup may consult.",
		func(s *winnow.Stats) float64 { return float64(s.ReadAmplification) }},
	{"write_amplification_ratio", gauge, "Bytes written to tables for each byte flushed, over the store's life.",
		func(s *winnow.Stats) float64 { return s.WriteAmplification }},
	{"space_amplification_ratio", gauge, "Size of the stored data over that of the live data.",
		func(s *winnow.Stats) float64 { return s.SpaceAmplification }},

	{"log_written_bytes_total", counter, "Bytes written to the log.",
		func(s *winnow.Stats) float64 { return float64(s.LogBytesWritten) }},
	{"log_syncs_total", counter, "Syncs of the log.",
		func(s *winnow.Stats) float64 { return float64(s.Syncs) }},
	{"table_written_bytes_total", counter, "Bytes written to tables by flushes and compactions.",
		func(s *winnow.Stats) float64 { return float64(s.TableBytesWritten) }},
	{"flushes_total", counter, "Flushes of memtables to tables.",
		func(s *winnow.Stats) float64 { return float64(s.Flushes) }},
	{"compactions_total", counter, "Compactions of levels.",
		func(s *winnow.Stats) float64 { return float64(s.Compactions) }},
	{"compaction_debt_bytes", gauge, "Input of the compactions that are running or due.",
		func(s *winnow.Stats) float64 { return float64(s.CompactionDebtBytes) }},
	{"write_stalls_total", counter, "Writes held back for flushes and compactions to catch up.",
		func(s *winnow.Stats) float64 { return float64(s.Stalls) }},
	{"write_stall_seconds_total", counter, "Time for which writes were held back.",
		func(s *winnow.Stats) float64 { return s.StallTime.Seconds() }},
	{"refused_writes_total", counter, "Writes that failed for want of space or descriptors, on a failing disk, or by a clock that is behind.",
		func(s *winnow.Stats) float64 { return float64(s.RefusedWrites) }},
	{"clock_skew_seconds", gauge, "The clock less the store's trusted time.",
		func(s *winnow.Stats) float64 { return s.ClockSkew.Seconds() }},
	{"background_errors_total", counter, "Flushes and compactions that failed.",
		func(s *winnow.Stats) float64 { return float64(s.BackgroundErrors) }},
	{"failing", gauge, "1 if the store is full, failed or closed, or its latest flush or compaction failed, else 0.",
		failing},
}

var levelMetrics = []metric[winnow.LevelStats]{
	{"level_tables", gauge, "Table files in a level. Level 0 is the newest.",
		func(s *winnow.LevelStats) float64 { return float64(s.Tables) }},
	{"level_bytes", gauge, "Size of a level's tables.",
		func(s *winnow.LevelStats) float64 { return float64(s.Bytes) }},
	{"level_entries", gauge, "Entries in a level, with tombstones.",
		func(s *winnow.LevelStats) float64 { return float64(s.Entries) }},
	{"level_tombstones", gauge, "Tombstones in a level.",
		func(s *winnow.LevelStats) float64 { return float64(s.Tombstones) }},
	{"level_filter_bytes", gauge, "Size of a level's filters.",
		func(s *winnow.LevelStats) float64 { return float64(s.FilterBytes) }},
	{"level_filter_bytes_per_key", gauge, "Size of a level's filters for each key.",
		func(s *winnow.LevelStats) float64 { return s.BitsPerKey / 8 }},
	{"level_predicted_false_positive_ratio", gauge, "Share of absent keys that a level's filters are expected to pass.",
		func(s *winnow.LevelStats) float64 { return s.PredictedRate }},
}

func failing(s *winnow.Stats) float64 {
	if s.BackgroundError != nil {
		return 1
	}
	return 0
}
