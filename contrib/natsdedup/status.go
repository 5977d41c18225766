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
	// Waiting is how many events in the input no worker has served yet. It can
	// miss the newest.
	Waiting uint64 `json:"waiting"`
	// PipelinePurged is how many events were purged from the input before they
	// were served. Their partitions are not known, so it is the whole pipeline's
	// count, and the same in every partition's status.
	PipelinePurged uint64 `json:"pipeline_purged"`
}

// Status asks the server how each partition stands. It needs no worker.
func (p *Pipeline) Status(ctx context.Context) ([]PartitionStatus, error) {
	input, err := p.inputState(ctx)
	if err != nil {
		return nil, err
	}
	purged, err := p.countPurged(ctx)
	if err != nil {
		return nil, fmt.Errorf("counting purged events: %w", err)
	}
	all := make([]PartitionStatus, p.config.Partitions)
	for n := range all {
		c, err := p.latest(ctx, n)
		if err != nil {
			return nil, err
		}
		waiting, err := p.countInput(ctx, n, c.Input, input.LastSeq)
		if err != nil {
			return nil, fmt.Errorf("counting the events that wait: %w", err)
		}
		all[n] = PartitionStatus{n, c.Passed, c.Duplicates, c.SetAside, waiting, purged}
	}
	return all, nil
}
