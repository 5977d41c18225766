package version

import (
	"math"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/sstable"
)

// ProbePrefix returns a bit for each memtable and run that may hold an entry with
// a prefix of the store's rule. A range tombstone is no entry, and may cover it anyway.
func (v *Version) ProbePrefix(prefix []byte) uint64 {
	hash := blocked.Hash(prefix)
	filters := v.prefixColumns.Filters(prefix)
	if filters == nil || v.unprobed != 0 {
		return math.MaxUint64
	}
	return blocked.ProbeSlots(filters, hash)
}

func (v *Version) indexPrefixes() {
	var filters []*blocked.Slot
	for _, m := range v.Memtables {
		filters = append(filters, m.PrefixFilter())
	}
	v.prefixColumns = sstable.NewPrefixColumns(v.PrefixRule, filters, v.Runs)
}
