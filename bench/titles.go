package bench

import "slices"

// A Title says in words what the Figure of that Name measures.
type Title struct{ Name, Text string }

// Titles lists every figure of [Run], in the order of a report.
func Titles() []Title {
	misses := []Title{
		{"fresh-miss", "Miss after loading"},
		{"fresh-miss-parallel", "Miss after loading, parallel"},
		{"miss", "Miss after reopening"},
		{"miss-parallel", "Miss after reopening, parallel"},
		{"miss-flushed", "Miss, CPU cache flushed"},
		{"miss-flushed-parallel", "Miss, CPU cache flushed, parallel"},
		{"miss-evicted", "Miss, cold"},
		{"miss-beside-writer", "Miss beside a writer"},
		{"miss-evicted-beside-writer", "Miss, cold, beside a writer"},
		{"miss-batch", "Miss in batches of 256"},
		{"bare-probe", "One probe of one filter"},
		{"miss-reads", "Block reads for each miss"},
		{"filter-bits", "Filter bits a key"},
	}
	others := []Title{
		{"mixed", "Misses and hits mixed"},
		{"hit", "Hit, uniform"},
		{"hit-parallel", "Hit, uniform, parallel"},
		{"hit-zipf", "Hit, Zipfian"},
		{"hit-hot", "Hit, 10,000 hot keys"},
		{"get-many", "Hit in a GetMany of 64"},
		{"has", "Has of a stored key"},
		{"has-many", "Stored key in a HasMany of 64"},
		{"hit-evicted", "Hit, cold"},
		{"get-many-evicted", "Hit in a GetMany of 64, cold"},
		{"has-many-evicted", "Stored key in a HasMany of 64, cold"},
		{"hit-cold", "Hit, cold, 16 goroutines"},
		{"dedup-evicted", "PutManyIfAbsent of 2,000 cold keys"},
		{"put-beside-evicted", "Longest Put beside that call"},
		{"put", "Unsynced Put"},
		{"put-cpu", "Unsynced Put, CPU until settled"},
		{"load-batch", "Load in batches, for each key"},
		{"load-batch-cpu", "Load in batches, CPU until settled"},
		{"put-stall", "Longest stall in the load"},
		{"settle", "Settling after the load"},
		{"put-batch", "Unsynced Put, in batches"},
		{"delete", "Unsynced Delete"},
		{"put-synced", "Synced Put"},
		{"bare-sync", "Bare write and fdatasync"},
		{"put-synced-32", "Synced Put, 32 writers"},
		{"tx-transfer", "Synced transfer, 32 writers, 100,000 accounts"},
		{"tx-transfer-hot", "Synced transfer, 32 writers, 4 accounts"},
		{"tx-transfer-alone", "Synced transfer, one writer"},
		{"tx-batch-alone", "Synced batch of two Puts, one writer"},
		{"tx-miss", "Miss in a transaction"},
		{"tx-hit", "Hit in a transaction"},
		{"scan", "Full scan, for each entry"},
		{"scan-backward", "Full scan, backward"},
		{"seek", "Seek and 10 steps"},
		{"seek-parallel", "Seek and 10 steps, parallel"},
		{"seek-beside-writer", "Seek beside a writer"},
		{"seek-beside-writer-p99", "Seek beside a writer, p99"},
		{"overwrite", "Seek past an overwritten key"},
		{"queue", "Queue: put, seek or delete"},
		{"ycsb-a", "YCSB A"},
		{"ycsb-b", "YCSB B"},
		{"ycsb-c", "YCSB C"},
		{"ycsb-d", "YCSB D"},
		{"ycsb-e", "YCSB E"},
		{"ycsb-f", "YCSB F"},
		{"reopen", "Reopen and 1,000 misses"},
		{"disk", "Disk"},
		{"written", "Bytes written by the load"},
		{"load-memory", "Peak memory in the load"},
		{"settle-memory", "Peak memory until settled"},
		{"memory", "Peak memory"},
		{"mapped", "Peak mapped files"},
	}
	return slices.Concat(misses, rowTitles(), others)
}

// DedupTitles lists every figure of a [DedupResult], in the order of a report.
func DedupTitles() []Title {
	return []Title{
		{"dedup", "Each ID, in the engine's calls"},
		{"dedup-wall", "Each ID, by the wall clock"},
		{"batch-p50", "A batch, median"},
		{"batch-p99", "A batch, p99"},
		{"batch-p99.9", "A batch, p99.9"},
		{"batch-longest", "A batch, longest"},
		{"stream-miss", "Miss in the stream, median"},
		{"stream-miss-p95", "Miss in the stream, p95"},
		{"rest-miss", "Miss in the same store at rest"},
		{"stream-reads", "Wasted reads for each miss, median"},
		{"stream-reads-p95", "Wasted reads for each miss, p95"},
		{"rest-reads", "Wasted reads for each miss, at rest"},
		{"stream-bits", "Filter bits a key, most"},
		{"stream-disk", "Peak disk"},
		{"stream-written", "Bytes written"},
		{"stream-memory", "Peak memory"},
		{"stream-mapped", "Peak mapped files"},
		{"kill-reopen", "Open after a kill"},
		{"kill-batch", "First batch after a kill"},
	}
}
