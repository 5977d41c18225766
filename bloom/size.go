package bloom

import (
	"fmt"
	"math"
	"sort"

	"github.com/winnow/winnow/internal/blocked"
)

// MaxBits is the most memory that a constructor allocates: 16 GiB, or 1 GiB where
// an int has 32 bits. Go cannot recover from a failed allocation, so a larger
// size is refused as a mistake.
const MaxBits uint64 = min(1<<37, (math.MaxInt+1)*4)

const (
	maxBlocks = int(MaxBits / blocked.BlockBits)

	// The model gives the average over sets of keys. Aiming a little lower
	// keeps a single large filter under its rate too, for 1% more bits.
	aim = 0.95

	// A further block for each key costs a wait for memory, so it is taken only
	// if the filter would otherwise exceed the textbook's bits by this factor.
	toleratedBits = 1.2

	// A key that shares its hash with one that was added passes any filter.
	collisionRate = 0x1p-64
)

// A shape is all that decides which bits a hash sets.
type shape struct{ blocks, blocksPerKey int }

func shapeOf(a *blocked.Array) shape { return shape{len(a.Blocks), a.BlocksPerKey} }

func (s shape) makeArray() blocked.Array {
	array := blocked.MakeArray(s.blocks, s.blocksPerKey)
	array.PreferHugePages()
	return array
}

func (s shape) bits() uint64 { return uint64(s.blocks) * blocked.BlockBits }

func (s shape) String() string {
	return fmt.Sprintf("%d bits with %d set by each key", s.bits(), len(blocked.Block{})*s.blocksPerKey)
}

func totalBits(arrays []blocked.Array) (bits uint64) {
	for i := range arrays {
		bits += shapeOf(&arrays[i]).bits()
	}
	return bits
}

// checkRate refuses a rate that no filter of capacity keys can keep.
func checkRate(capacity uint64, rate float64) error {
	if !(rate > 0 && rate < 1) { // NaN fails too
		return fmt.Errorf("bloom: the rate is %v; it must be above 0 and below 1", rate)
	}
	least := float64(max(capacity, 1)) * collisionRate / (1 - aim)
	if rate < least && capacity <= MaxBits { // more keys fail by size
		return fmt.Errorf("bloom: the rate is %v; with 64-bit hashes the least for %d keys is %.2g", rate, capacity, least)
	}
	return nil
}

// checkedShape returns the shape for capacity keys at a share of rate, for a
// kind of filter that takes the memory of several copies of it.
func checkedShape(capacity uint64, rate, share float64, copies int) (shape, error) {
	if err := checkRate(capacity, rate); err != nil {
		return shape{}, err
	}
	s := shapeFor(capacity, rate*share)
	if s.blocks > maxBlocks/copies {
		return shape{}, fmt.Errorf("bloom: %d keys at a rate of %v need more than the limit of %d GiB", capacity, rate, MaxBits>>33)
	}
	return s, nil
}

// shapeFor returns a shape that keeps rate with capacity keys. Its blocks exceed
// maxBlocks if none does.
//
// [blocked.Rate] takes the blocks' loads to be Poisson. In a filter of a few blocks they
// vary less than that, so there the model errs on the safe side.
func shapeFor(capacity uint64, rate float64) shape {
	keys := float64(max(capacity, 1))
	textbookBlocks := keys * -math.Log(rate) / (math.Ln2 * math.Ln2) / blocked.BlockBits
	tolerated := int(min(math.Ceil(toleratedBits*textbookBlocks), float64(maxBlocks)))
	best := shape{blocksFor(keys, aim*rate, 1), 1}
	for blocksPerKey := 2; blocksPerKey <= blocked.MaxBlocksPerKey && best.blocks > tolerated; blocksPerKey++ {
		blocks := blocksFor(keys, aim*rate, blocksPerKey)
		if blocks > best.blocks {
			break
		}
		if blocks < best.blocks {
			best = shape{blocks, blocksPerKey}
		}
	}
	return best
}

// blocksFor returns the fewest blocks that keep rate, or maxBlocks+1.
func blocksFor(keys, rate float64, blocksPerKey int) int {
	enough := func(blocks int) bool {
		return blocked.Rate(float64(blocks)*blocked.BlockBits/keys, blocksPerKey) <= rate
	}
	high := 1
	for high <= maxBlocks && !enough(high) {
		high *= 2
	}
	low := high/2 + 1
	return low + sort.Search(min(high, maxBlocks+1)-low, func(i int) bool { return enough(low + i) })
}

// shapeFromBits returns the shape of at least bits that best serves capacity keys.
func shapeFromBits(bits, capacity uint64) (shape, error) {
	if bits == 0 || bits > MaxBits {
		return shape{}, fmt.Errorf("bloom: the size is %d bits; it must be from 1 to %d", bits, MaxBits)
	}
	s := shape{blocks: int((bits + blocked.BlockBits - 1) / blocked.BlockBits)}
	// Past this many bits a key, shared hashes pass more keys than the bits do.
	const usefulBits = 96
	s.blocksPerKey = blocked.BestBlocksPerKey(min(float64(s.bits())/float64(max(capacity, 1)), usefulBits))
	return s, nil
}
