package stripe

import "sync/atomic"

// Refs counts references to something that has one owner and many brief users.
//
// While the owner holds it the count cannot be zero, so nobody needs the sum, and
// each user writes only to its own stripe. When the owner lets go, the stripes
// are folded into one exact count, which the remaining users then share.
//
// The zero value is held by its owner.
type Refs struct {
	_       [64]byte
	stripes [N]struct {
		n atomic.Int64
		_ [56]byte
	}
	// exact is the count of the folded stripes. Until all are, it is off by the owner's share.
	exact atomic.Int64
}

const (
	// folded is put in a stripe whose count has moved. No number of users brings it near zero.
	folded = -1 << 62
	// ownerShare is so large that releases cannot make up for it while stripes are being folded.
	ownerShare = 1 << 61
)

// Acquire takes a reference, unless the last has already been released.
func (r *Refs) Acquire() bool {
	return r.stripes[Index()].n.Add(1) > folded/2 || r.acquireExact()
}

func (r *Refs) acquireExact() bool {
	for {
		n := r.exact.Load()
		if n == -ownerShare {
			return false
		}
		if r.exact.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// Release gives up a reference, from any goroutine, and reports whether it was the last.
func (r *Refs) Release() (last bool) {
	return r.stripes[Index()].n.Add(-1) < folded/2 && r.exact.Add(-1) == -ownerShare
}

// Disown gives up the owner's reference, and reports whether it was the last. Call it once.
func (r *Refs) Disown() (last bool) {
	var sum int64
	for i := range r.stripes {
		sum += r.stripes[i].n.Swap(folded)
	}
	return r.exact.Add(sum-ownerShare) == -ownerShare
}
