package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bench"
)

// What every LSM peer is given. The first two are Winnow's defaults.
const (
	filterBitsPerKey = 12
	memtableBytes    = 64 << 20
	tableBytes       = 64 << 20
	firstLevelBytes  = 256 << 20
	// largeValueBytes is the least size of a value that is kept apart from its key.
	largeValueBytes = 1 << 10
)

const survivesKill = "survives a killed process"

var winnowDriver = bench.Winnow(winnow.Options{})

// drivers are the engines in this build. RocksDB joins them under its build tag.
var drivers = []bench.Driver{
	winnowDriver,
	pebbleDriver,
	badgerDriver("badger", true),
	badgerDriver("badger-raw", false),
	goleveldbDriver,
	bboltDriver,
}

func driverNames() (names []string) {
	for _, d := range drivers {
		names = append(names, d.Name)
	}
	return names
}

func driverNamesWithout(name string) []string {
	return slices.DeleteFunc(driverNames(), func(other string) bool { return other == name })
}

const (
	// applyEngine is Winnow without its bulk path, so that it is loaded through Apply.
	applyEngine = "winnow-apply"
	// defaultCacheEngine is Winnow with its default cache, whatever the others get.
	defaultCacheEngine = "winnow-default-cache"
)

// variants open Winnow in other ways. They run only when named.
var variants = map[string]func(bench.Setup) (bench.Engine, error){
	applyEngine: func(setup bench.Setup) (bench.Engine, error) {
		engine, err := winnowDriver.Open(setup)
		return struct{ bench.Engine }{engine}, err
	},
	defaultCacheEngine: func(setup bench.Setup) (bench.Engine, error) {
		setup.CacheBytes = 0
		return winnowDriver.Open(setup)
	},
}

func driverNamed(name string) (bench.Driver, error) {
	if variants[name] != nil {
		driver := winnowDriver
		driver.Name, driver.Open = name, variants[name]
		return driver, nil
	}
	i := slices.Index(driverNames(), name)
	if i < 0 {
		return bench.Driver{}, fmt.Errorf("engine %q is not in this build; choose from %v (rocksdb needs -tags rocksdb)", name, driverNames())
	}
	return drivers[i], nil
}

// waitUntilIdle is for engines that have no call to wait for their background
// work. It returns when poll has said idle, with unchanged progress, for longer
// than any of them waits between two compactions.
func waitUntilIdle(ctx context.Context, poll func() (progress int64, idle bool, err error)) error {
	const every, calmPolls = 25 * time.Millisecond, 8
	var last int64
	for calm := 0; calm < calmPolls; calm++ {
		progress, idle, err := poll()
		if err != nil {
			return err
		}
		if !idle || progress != last {
			calm, last = 0, progress
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(every):
		}
	}
	return nil
}
