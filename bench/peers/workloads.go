package main

import (
	"fmt"
	"slices"

	"github.com/winnow/winnow/bench"
)

// workloads are the harness's own, then those of large values, then those to load in bulk.
func workloads() []bench.Workload {
	return slices.Concat(bench.Workloads(), largeValueWorkloads(), bulkWorkloads())
}

// largeValueWorkloads each hold a gibibyte.
func largeValueWorkloads() (all []bench.Workload) {
	for _, shape := range []bench.ValueShape{bench.NoiseValues, bench.HalfValues} {
		for _, kibibytes := range []int{8, 64, 1024} {
			all = append(all, bench.Workload{
				Name: fmt.Sprintf("%s-%dk", shape, kibibytes), Keys: 1 << 20 / kibibytes,
				KeyShape: bench.RandomKeys, ValueShape: shape, ValueBytes: kibibytes << 10,
			})
		}
	}
	return all
}

func bulkWorkloads() []bench.Workload {
	return []bench.Workload{
		{Name: "unsorted", Keys: 20_000_000, KeyShape: bench.RandomKeys, ValueShape: bench.HalfValues, ValueBytes: 100},
		{Name: "sorted", Keys: 20_000_000, KeyShape: bench.SortedKeys, ValueShape: bench.HalfValues, ValueBytes: 100},
	}
}

func namesOf(all []bench.Workload) (names []string) {
	for _, w := range all {
		names = append(names, w.Name)
	}
	return names
}

func workloadNames() []string { return namesOf(workloads()) }

func workloadNamed(name string) (bench.Workload, error) {
	i := slices.Index(workloadNames(), name)
	if i < 0 {
		return bench.Workload{}, fmt.Errorf("workload %q is unknown; choose from %v", name, workloadNames())
	}
	return workloads()[i], nil
}
