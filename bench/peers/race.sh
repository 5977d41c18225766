#!/usr/bin/env bash
# Runs the race that docs/benchmarks.md publishes: race.sh PEERS RESULTS
# PEERS is this directory's program, built with RocksDB. Run nothing else meanwhile.
set -euo pipefail
program=$1 results=$2

peers() { "$program" "$@" --out "$results" >/dev/null; }
timed() { peers "$@" --rounds 5 --round-time 80ms; }

reads=fresh-miss,miss,miss-parallel,miss-flushed,miss-flushed-parallel,hit,hit-zipf,scan,seek
others=reopen,get-many,has,has-many,hit-evicted,get-many-evicted,has-many-evicted,put-beside-evicted,miss-beside-writer
writes=put-synced,put-synced-32,ycsb-a,ycsb-b,ycsb-c,ycsb-d,ycsb-e,ycsb-f

timed race --workloads random --load-batch 100000 --phases $reads,$others
timed race --workloads uuid --keys 5000000 --load-batch 100000 --phases $reads
timed race --workloads url,sequential --keys 1000000 --load-batch 100000 --phases $reads
timed race --workloads prefix --keys 500000 --load-batch 10000 --phases $reads
# These are loaded one Put at a time.
timed race --workloads random --keys 250000 --phases $reads,$writes
timed race --workloads tiny --phases $reads
timed race --workloads large --keys 4000 --phases $reads
timed transactions
timed rows --keys 1000000
timed values --shrink 4
timed ingest --workloads unsorted
timed ingest --workloads sorted --keys 2000000
peers dedup --keys 5000000 --windows 1.1
peers churn --keys 5600000
