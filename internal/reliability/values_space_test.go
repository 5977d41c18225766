package reliability

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

const smallVolume = 64 << 20

func onSmallVolume(t *testing.T, valueBytes int) *ledger {
	return newLedger(t, open(t, storeDir, winnow.Options{FS: vfs.NewMem(), NoSync: true, MaxDiskBytes: smallVolume}), valueBytes)
}

// The memtable then keeps the files that compactions empty, so those free nothing until it is flushed.
func TestTouchingEveryValueOfATightVolumeStopsNoWrite(t *testing.T) {
	skipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		l := onSmallVolume(t, 32<<10)
		l.growTo(smallVolume * 72 / 100)
		for n := range len(l.offsets) {
			for i := 0; n%25 == 0 && i < len(l.offsets); i++ {
				succeed(t, errorOf(l.db.Touch(scatteredKey(i), winnow.ExpireAt(time.Time{}))))
			}
			succeed(t, l.put(l.rng.IntN(len(l.offsets))))
			synctest.Wait()
		}
		l.check()
	})
}

func TestAnOpenTransactionKeepsNoValueThatItCannotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := onSmallVolume(t, 256<<10)
		succeed(t, l.put(0), l.db.Flush())
		tx := begin(t, l.db)
		succeed(t, errorOf(tx.Has([]byte("read"))), tx.Put([]byte("written"), nil))
		succeed(t, ingestKeys(t.Context(), l.db, 64, numbered, l.value(0)), l.db.DeleteRange(winnow.Prefix([]byte("key"))))
		for i := range 2 * smallVolume / l.valueBytes {
			succeed(t, l.put(i%8))
		}
		succeed(t, l.db.Settle(t.Context()))
		if pinned := l.db.Stats().PinnedBytes; pinned > 2<<20 {
			t.Errorf("%d bytes are pinned", pinned)
		}
		succeed(t, tx.Commit())
		l.check()
	})
}
