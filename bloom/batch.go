package bloom

const (
	// kernelKeys bounds one call of a kernel, which cannot be preempted.
	kernelKeys = 2048
	// batchKeys is how many keys' lines Go code requests before it uses one.
	batchKeys = 32
)

// Each loop gives keys to its kernel, and takes a batch itself where that stops.

func (a *Array) addKeys(keys [][]byte) {
	for len(keys) > 0 {
		n := addShortKeys(a, keys[:min(len(keys), kernelKeys)])
		if n == 0 {
			n = a.addBatch(keys)
		}
		keys = keys[n:]
	}
}

func (a *Array) probeKeys(keys [][]byte, found []bool) {
	if len(found) < len(keys) {
		panic("bloom: found is shorter than keys")
	}
	if len(a.Lines) == 0 {
		clear(found[:len(keys)])
		return
	}
	for len(keys) > 0 {
		n := probeShortKeys(a, keys[:min(len(keys), kernelKeys)], found)
		if n == 0 {
			n = a.probeBatch(keys, found)
		}
		keys, found = keys[n:], found[n:]
	}
}

// addBatch adds the first few keys, and returns how many.
func (a *Array) addBatch(keys [][]byte) int {
	mustBeMade(a.Lines)
	var b batch
	n := b.begin(a, keys)
	for more := a.LinesPerKey - 1; ; more-- {
		for i, line := range b.lines[:n] {
			line.Add(b.hashes[i])
		}
		if more == 0 {
			return n
		}
		for i, hash := range b.hashes[:n] {
			b.aim(i, a, NextHash(hash))
		}
		prefetchLines(b.lines[:n])
	}
}

// probeBatch probes for the first few keys, and returns how many.
func (a *Array) probeBatch(keys [][]byte, found []bool) int {
	var b batch
	n := b.begin(a, keys)
	for i, line := range b.lines[:n] {
		found[i] = line.MayContain(b.hashes[i])
	}
	if a.LinesPerKey > 1 {
		for i, maybe := range found[:n] {
			found[i] = maybe && a.MayContain(b.hashes[i])
		}
	}
	return n
}

// A batch holds one probe for each of several keys.
type batch struct {
	hashes [batchKeys]uint64
	lines  [batchKeys]*Line
}

// begin takes as many keys as fit, starts loading their first lines, and
// returns how many it took.
func (b *batch) begin(a *Array, keys [][]byte) int {
	n := min(len(keys), batchKeys)
	for i, key := range keys[:n] {
		b.aim(i, a, Hash(key))
	}
	prefetchLines(b.lines[:n])
	return n
}

func (b *batch) aim(i int, a *Array, hash uint64) { b.hashes[i], b.lines[i] = hash, a.Line(hash) }
