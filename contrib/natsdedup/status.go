package natsdedup

import (
	"context"
	"fmt"
)

// PartitionStatus counts a partition's events since the pipeline was made.
// Those of served events are committed with them, and so are exact.
type PartitionStatus struct {
	Partition  int    `json:"partition"`
	Passed     uint64 `json:"passed"`
	Duplicates uint64 `json:"duplicates"`
	SetAside   uint64 `json:"set_aside"`
	// Waiting is how many events in the input no worker has served yet. Any
	// replica may count them, so it can miss the newest.
	Waiting uint64 `json:"waiting"`
}

// Status asks the server how each partition stands. It needs no worker.
func (p *Pipeline) Status(ctx context.Context) ([]PartitionStatus, error) {
	all := make([]PartitionStatus, p.config.Partitions)
	for n := range all {
		c, err := p.latest(ctx, n)
		if err != nil {
			return nil, err
		}
		unserved, err := newConsumer(ctx, p.input, p.partitionSubject(kindPart, n), c.Input)
		if err != nil {
			return nil, fmt.Errorf("counting the events that wait: %w", err)
		}
		p.discard(unserved)
		all[n] = PartitionStatus{n, c.Passed, c.Duplicates, c.SetAside, unserved.CachedInfo().NumPending}
	}
	return all, nil
}
