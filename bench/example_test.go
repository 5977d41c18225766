package bench_test

import (
	"context"
	"fmt"
	"log"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bench"
)

func ExampleRun() {
	result, err := bench.Run(context.Background(), bench.Winnow(winnow.Options{}), bench.Config{
		Workload: bench.Workload{Name: "ids", Keys: 10_000, KeyShape: bench.UUIDKeys},
		Phases:   []string{"miss"},
		RoundOps: 10_000,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Workload)
	fmt.Println("under one block read in 100 misses:", result.Figure("miss").Filters.BlockReads < 0.01)
	// Output:
	// 10,000 UUIDs, empty values
	// under one block read in 100 misses: true
}
