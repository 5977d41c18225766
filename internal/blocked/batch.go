package blocked

// BatchSize is how many blocks are requested from memory before one is used.
const BatchSize = 64

// AddMany adds hashes, overlapping their waits for memory.
func (a *Array) AddMany(hashes []uint64) {
	var b batch
	for len(hashes) > 0 {
		n := b.begin(a, hashes)
		for more := a.BlocksPerKey - 1; ; more-- {
			for i, block := range b.blocks[:n] {
				block.Add(b.hashes[i])
			}
			if more == 0 {
				break
			}
			for i, hash := range b.hashes[:n] {
				b.aim(i, a, NextHash(hash))
			}
			prefetchBlocks(b.blocks[:n])
		}
		hashes = hashes[n:]
	}
}

// MayContainMany sets found[i] to MayContain(hashes[i]), overlapping their waits
// for memory.
func (a *Array) MayContainMany(hashes []uint64, found []bool) {
	var b batch
	for len(hashes) > 0 {
		n := b.begin(a, hashes)
		for i, block := range b.blocks[:n] {
			found[i] = block.MayContain(b.hashes[i])
		}
		if a.BlocksPerKey > 1 {
			for i, maybe := range found[:n] {
				found[i] = maybe && a.MayContain(b.hashes[i])
			}
		}
		hashes, found = hashes[n:], found[n:]
	}
}

// A batch holds one probe for each of several hashes.
type batch struct {
	hashes [BatchSize]uint64
	blocks [BatchSize]*Block
}

// begin takes as many hashes as fit, starts loading their first blocks, and
// returns how many it took.
func (b *batch) begin(a *Array, hashes []uint64) int {
	n := min(len(hashes), BatchSize)
	for i, hash := range hashes[:n] {
		b.aim(i, a, hash)
	}
	prefetchBlocks(b.blocks[:n])
	return n
}

func (b *batch) aim(i int, a *Array, hash uint64) { b.hashes[i], b.blocks[i] = hash, a.Block(hash) }
