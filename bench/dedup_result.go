package bench

import "time"

// A DedupResult is one engine's run of the dedup workload.
type DedupResult struct {
	Engine  string        `json:"engine"`
	Config  DedupConfig   `json:"config"`
	Machine Machine       `json:"machine"`
	Windows []DedupWindow `json:"windows"`
	// Tenths are the same windows in more detail.
	Tenths []DedupTenth `json:"tenths,omitempty"`
	// Figures sum the run up, under the names in [DedupTitles].
	Figures []*Figure `json:"figures,omitempty"`
	// CutShort is set if the time limit ended the run, in its last window.
	CutShort bool `json:"cut_short"`
}

// A DedupWindow has the figures of one window. Peaks are sampled every 10 ms, or
// more rarely in a store of very many files.
type DedupWindow struct {
	Offered int           `json:"offered"` // IDs, duplicates included
	Elapsed time.Duration `json:"elapsed"` // in the engine's calls
	// Wall also counts making the IDs, checking the answers and timing misses.
	Wall        time.Duration `json:"wall"`
	LongestCall time.Duration `json:"longest_call"`
	// LiveBytes is the size of the unexpired IDs at the window's end.
	LiveBytes       int64 `json:"live_bytes"`
	PeakDiskBytes   int64 `json:"peak_disk_bytes"`
	PeakMemoryBytes int64 `json:"peak_memory_bytes"` // anonymous
	PeakMappedBytes int64 `json:"peak_mapped_bytes"`
}

// A DedupTenth has the figures of a tenth of a window.
type DedupTenth struct {
	DedupWindow
	Calls  Latency      `json:"calls"` // of one batch each
	Misses StreamMisses `json:"misses"`
}

// StreamMisses sums up samples of misses that were taken between batches. Each
// sample gives one mean. All but the times are 0 unless the engine is a Counter.
type StreamMisses struct {
	Nanos    float64 `json:"ns"` // the median
	NanosP95 float64 `json:"ns_p95"`
	// Reads are block reads for each miss, all of which are wasted.
	Reads      float64 `json:"reads"` // the median
	ReadsP95   float64 `json:"reads_p95"`
	BitsPerKey float64 `json:"bits_per_key"` // the most
	Levels     int     `json:"levels"`       // the most
}

// DiskRatio is the directory's peak size over the live bytes.
func (w DedupWindow) DiskRatio() float64 { return float64(w.PeakDiskBytes) / float64(w.LiveBytes) }

// PerSecond is how many IDs were offered a second.
func (w DedupWindow) PerSecond() float64 { return float64(w.Offered) / w.Elapsed.Seconds() }

// Total sums the windows' IDs and time, and takes the greatest of the rest.
func (r *DedupResult) Total() (total DedupWindow) {
	for _, w := range r.Windows {
		total.add(w)
	}
	return total
}

func (w *DedupWindow) add(more DedupWindow) {
	w.Offered += more.Offered
	w.Elapsed += more.Elapsed
	w.Wall += more.Wall
	w.LongestCall = max(w.LongestCall, more.LongestCall)
	w.LiveBytes = max(w.LiveBytes, more.LiveBytes)
	w.PeakDiskBytes = max(w.PeakDiskBytes, more.PeakDiskBytes)
	w.PeakMemoryBytes = max(w.PeakMemoryBytes, more.PeakMemoryBytes)
	w.PeakMappedBytes = max(w.PeakMappedBytes, more.PeakMappedBytes)
}

func (r *DedupResult) add(t DedupTenth) {
	if len(r.Tenths)%tenths == 0 {
		r.Windows = append(r.Windows, DedupWindow{})
	}
	r.Windows[len(r.Windows)-1].add(t.DedupWindow)
	r.Tenths = append(r.Tenths, t)
}
