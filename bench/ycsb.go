package bench

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
)

// ycsb is one of the Yahoo! Cloud Serving Benchmark's core mixes. The zero
// value is C: reads of keys with Zipfian popularity.
type ycsb struct {
	writeShare float64
	modifies   bool // an update reads its key first
	inserts    bool // writes add keys
	latest     bool // the newest keys are the most read
	scans      bool // reads are scans of 1 to 100 entries
}

func (y ycsb) run(s *session, ctx context.Context, name string) error {
	u := newUpdates(s)
	next := func(script *Script, rng *rand.Rand) {
		rank := s.keys.zipf(rng)
		number := s.keys.shuffled(rank)
		writes := rng.Float64() < y.writeShare
		switch {
		case writes && y.inserts:
			s.addInsert(script, rng)
		case writes && y.modifies:
			u.add(script, OpHit, number)
			u.addUpdate(script, number)
			script.joined++
		case writes:
			u.addUpdate(script, number)
		case y.latest:
			u.add(script, OpHit, s.nextStored.Load()-1-rank)
		case y.scans:
			s.addStored(script, OpSeek, number, rng.IntN(100))
		default:
			u.add(script, OpHit, number)
		}
	}
	if _, err := s.measure(ctx, name, job{next: next, live: y.writeShare > 0}); err != nil {
		return err
	}
	return u.checkAndUndo(ctx)
}

// updates gives a key another value each time it is written, so that an update
// that is lost shows. It serves one goroutine.
type updates struct {
	session *session
	counts  map[uint64]uint16 // by the key's number
}

func newUpdates(s *session) *updates { return &updates{s, map[uint64]uint16{}} }

// add adds an operation on a key with its latest value.
func (u *updates) add(script *Script, kind OpKind, number uint64) {
	u.session.addStored(script, kind, number, 0)
	op := script.last()
	op.Slot = (op.Slot + u.counts[number]) % (1 << SlotBits)
}

func (u *updates) addUpdate(script *Script, number uint64) {
	// The count comes round again, but never to the key's first value.
	u.counts[number] = u.counts[number]%(minDistinctValues-1) + 1
	u.add(script, OpPut, number)
}

// checkAndUndo reads every key that was updated. It then gives each its first
// value again, which is the one that scans expect.
func (u *updates) checkAndUndo(ctx context.Context) error {
	s, numbers := u.session, slices.Sorted(maps.Keys(u.counts))
	hits := inTurn(numbers, func(script *Script, number uint64) { u.add(script, OpHit, number) })
	if _, err := s.once(ctx, job{next: hits}, forever, len(numbers)); err != nil {
		return err
	}
	puts := inTurn(numbers, func(script *Script, number uint64) { s.addStored(script, OpPut, number, 0) })
	_, err := s.once(ctx, s.inBatches(puts), forever, len(numbers))
	return err
}

// inTurn returns a job's next that adds an operation for each of numbers.
func inTurn(numbers []uint64, add func(*Script, uint64)) func(*Script, *rand.Rand) {
	return func(script *Script, _ *rand.Rand) {
		add(script, numbers[0])
		numbers = numbers[1:]
	}
}
