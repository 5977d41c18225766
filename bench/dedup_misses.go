package bench

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// A sample has enough misses to count wasted reads by, unless that would
	// keep the stream waiting for longer than sampleTime.
	sampleMisses = 10_000
	sampleTime   = 25 * time.Millisecond
	// Samples come a hundred to a window, or more often in a very large one.
	samplesPerWindow = 100
	maxIDsPerSample  = 1_000_000
)

// A missSample is some misses in a row, between two batches of a stream.
type missSample struct {
	issued uint64
	way    int
	nanos  float64 // for each miss
	reads  float64 // for each miss
	counts *Counts // nil unless the engine is a Counter
}

func (d *dedup) misses() job { return job{next: d.session.addMiss, check: d.checkRemembers} }

// checkRemembers catches a reader that calls every ID absent.
func (d *dedup) checkRemembers(reader Reader) error {
	var ids [][]byte
	for range 4 { // few, as each may read the disk
		ids = append(ids, d.session.keys.stored(nil, d.stream.drawRemembered(d.stream.issued.Load())))
	}
	return checkHas(reader, ids, true)
}

// sampleIfDue times misses on the stream's own goroutine, beside the engine's
// background work. Samples take the engine's ways of reading in turn, each with
// a new reader, which therefore sees every batch so far.
func (d *dedup) sampleIfDue(ctx context.Context) error {
	s, issued := d.session, d.stream.issued.Load()
	every := uint64(min(max(d.WindowIDs/samplesPerWindow, 1), maxIDsPerSample))
	if len(d.samples) > 0 && issued/every == d.samples[len(d.samples)-1].issued/every {
		return nil
	}
	sample := missSample{issued: issued, way: len(d.samples) % s.ways()}
	c, err := s.newCrew(d.misses(), sample.way)
	if err != nil {
		return err
	}
	before := s.counts()
	done, err := c.run(ctx, sampleTime, min(sampleMisses, d.WindowIDs/tenths+1))
	sample.nanos, sample.counts = done.nanosPerOp(), s.counts()
	if before != nil {
		sample.reads = float64(sample.counts.BlockReads-before.BlockReads) / float64(done.ops)
	}
	d.samples = append(d.samples, sample)
	if err == nil {
		err = c.check(c.workers[0].reader)
	}
	return errors.Join(err, c.close())
}

// fastestWay returns the samples' times in the way whose median is least.
func fastestWay(samples []missSample) (nanos []float64) {
	byWay := map[int][]float64{}
	for _, sample := range samples {
		byWay[sample.way] = append(byWay[sample.way], sample.nanos)
	}
	for _, times := range byWay {
		if nanos == nil || quantile(times, 0.5) < quantile(nanos, 0.5) {
			nanos = times
		}
	}
	return nanos
}

func summarize(samples []missSample) (m StreamMisses) {
	if len(samples) == 0 {
		return m
	}
	var reads []float64
	for _, sample := range samples {
		reads = append(reads, sample.reads)
		if sample.counts != nil {
			m.BitsPerKey = max(m.BitsPerKey, sample.counts.FilterBitsPerKey)
			m.Levels = max(m.Levels, len(sample.counts.Levels))
		}
	}
	nanos := fastestWay(samples)
	m.Nanos, m.NanosP95 = quantile(nanos, 0.5), quantile(nanos, 0.95)
	m.Reads, m.ReadsP95 = quantile(reads, 0.5), quantile(reads, 0.95)
	return m
}

// recordSamples sums up the samples from when the window was full, if there are
// any, since those of a store that is still small would flatter it.
func (d *dedup) recordSamples() {
	full := slices.IndexFunc(d.samples, func(sample missSample) bool { return sample.issued > uint64(d.WindowIDs) })
	s, samples := d.session, d.samples[max(full, 0):]
	// A round is the median of a stretch of the stream.
	var rounds []float64
	nanos := fastestWay(samples)
	for stretch := range slices.Chunk(nanos, (len(nanos)-1)/s.Rounds+1) {
		rounds = append(rounds, quantile(stretch, 0.5))
	}
	m := summarize(samples)
	s.record("stream-miss", NanosPerOp, rounds...)
	s.record("stream-miss-p95", NanosPerOp, m.NanosP95)
	if samples[0].counts != nil {
		s.record("stream-reads", ReadsPerOp, m.Reads)
		s.record("stream-reads-p95", ReadsPerOp, m.ReadsP95)
		s.record("stream-bits", BitsPerKey, m.BitsPerKey)
	}
}

// missesAtRest times misses once the stream has ended and the store has settled.
func (d *dedup) missesAtRest(ctx context.Context) error {
	s := d.session
	if err := s.settledWith(ctx, s.CacheBytes); err != nil {
		return err
	}
	f, err := s.measure(ctx, "rest-miss", d.misses())
	if err == nil && f.Filters != nil {
		s.record("rest-reads", ReadsPerOp, f.Filters.BlockReads)
	}
	return err
}
