package reliability

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sort"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// The model's memtables are too small to be sorted in the background, or to have
// their leaves split. Here large ones are, while readers seek in them.

const scriptKeys, scriptRowKeys = 30_000, 10

// stepKey holds the number of the last batch. It sorts after the numbered keys.
const stepKey = "step"

// A script is batches that are known beforehand, so a reader can tell what any moment holds.
type script struct {
	keys    [][]byte
	batches []*winnow.Batch
	// changes has, for each key, the batches that put it, and negated those that delete it.
	changes [][]int
}

func newScript(rng *rand.Rand, batches int) *script {
	s := &script{changes: make([][]int, scriptKeys)}
	for i := range scriptKeys {
		s.keys = append(s.keys, numbered(i))
	}
	for step := 1; step <= batches; step++ {
		b, value := new(winnow.Batch), []byte(strconv.Itoa(step))
		count := pick(rng, 1, 10, 100, 100, 3000)
		start, kind := rng.IntN(scriptKeys-count), rng.IntN(6)
		for i := start; i < start+count; i++ {
			switch kind {
			case 0:
				s.changes[i] = append(s.changes[i], -step)
			case 1:
				s.changes[i] = append(s.changes[i], -step)
				b.Delete(s.keys[i])
			default:
				at := [...]int{i, start + rng.IntN(count), rng.IntN(scriptKeys), rng.IntN(scriptKeys)}[kind-2]
				s.changes[at] = append(s.changes[at], step)
				b.Put(s.keys[at], value)
			}
		}
		if kind == 0 {
			b.DeleteRange(winnow.Range{Start: s.keys[start], End: s.keys[start+count]})
		}
		b.Put([]byte(stepKey), value)
		s.batches = append(s.batches, b)
	}
	return s
}

// valueAt returns the value of key i after a step, or 0 if it has none.
func (s *script) valueAt(i, step int) int {
	changes := s.changes[i]
	made := sort.Search(len(changes), func(n int) bool { return max(changes[n], -changes[n]) > step })
	if made == 0 {
		return 0
	}
	return max(changes[made-1], 0)
}

// checkSeek seeks at random and walks on a little, either way.
func (s *script) checkSeek(rng *rand.Rand, r reader, step int) error {
	it := r.Scan(winnow.Range{End: []byte(stepKey)})
	from := rng.IntN(scriptKeys)
	i, by, seek, move := from, 1, it.SeekGE, it.Next
	if oneIn(rng, 2) {
		i, by, seek, move = from-1, -1, it.SeekLT, it.Prev
	}
	seek(s.keys[from])
	for left := pick(rng, 1, 1, 20, 600); 0 <= i && i < scriptKeys; i += by {
		want := s.valueAt(i, step)
		if want == 0 {
			continue
		}
		if !bytes.Equal(it.Key(), s.keys[i]) || string(it.Value()) != strconv.Itoa(want) {
			return errors.Join(fmt.Errorf("it came to %q = %s, want %q = %d", it.Key(), it.Value(), s.keys[i], want), it.Close())
		}
		left--
		if left == 0 {
			return it.Close()
		}
		move()
	}
	if it.Key() != nil {
		return errors.Join(fmt.Errorf("it came to %q, want nothing", it.Key()), it.Close())
	}
	return it.Close()
}

func (s *script) checkRow(rng *rand.Rand, r reader, step int) error {
	first, live := scriptRowKeys*rng.IntN(scriptKeys/scriptRowKeys), false
	for i := first; i < first+scriptRowKeys; i++ {
		live = live || s.valueAt(i, step) != 0
	}
	return checkHasPrefix(r, s.keys[first][:len(s.keys[first])-1], live)
}

// checkSnapshot reads one snapshot for a while, as the writer leaves it behind.
func (s *script) checkSnapshot(rng *rand.Rand, db *winnow.DB) error {
	snapshot, err := db.Snapshot()
	if err != nil {
		return err
	}
	step, err := countOf(snapshot, stepKey)
	for left := pick(rng, 1, 5, 50); left > 0 && err == nil; left-- {
		err = errors.Join(s.checkSeek(rng, snapshot, step), s.checkRow(rng, snapshot, step))
		runtime.Gosched()
	}
	if err != nil {
		err = fmt.Errorf("after batch %d: %w", step, err)
	}
	return errors.Join(err, snapshot.Close())
}

func TestSeeksBesideAWriterOfLargeMemtables(t *testing.T) {
	eachSeed(t, 4, 100, func(t *testing.T, seed uint64) {
		s := newScript(newRand(seed), 400)
		db := open(t, storeDir, winnow.Options{
			FS: vfs.NewMem(), NoSync: true, MemtableBytes: 2 << 20, PrefixFilter: winnow.FirstBytes(len(numbered(0)) - 1),
		})
		var written atomic.Bool
		var readers sync.WaitGroup
		errs := make([]error, 3)
		for id := range 2 {
			readers.Go(func() {
				for rng := newRand(seed<<8 + uint64(id)); !written.Load() && errs[id] == nil; {
					errs[id] = s.checkSnapshot(rng, db)
				}
			})
		}
		// The writer reads too, so that some reads are sure to meet a backlog.
		for i, rng := 0, newRand(^seed); i < len(s.batches) && errs[2] == nil; i++ {
			errs[2] = db.Apply(s.batches[i])
			if errs[2] == nil && oneIn(rng, 10) {
				errs[2] = s.checkSnapshot(rng, db)
			}
		}
		written.Store(true)
		readers.Wait()
		succeed(t, errs...)
		if flushes := db.Stats().Flushes; flushes < 2 {
			t.Errorf("there were only %d flushes", flushes)
		}
	})
}
