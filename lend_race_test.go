//go:build race

package winnow_test

import (
	"testing"

	"github.com/winnow/winnow"
)

func TestUnderTheRaceDetectorASpentKeyIsOverwritten(t *testing.T) {
	db := openInMemory(t, winnow.Options{})
	put(t, db, "a", "1", "b", "2")
	it := db.Scan(winnow.Range{})
	it.First()
	first := it.Key()
	it.Next()
	second := it.Value()
	check(t, it.Close())
	if string(first) == "a" || string(second) == "2" {
		t.Errorf("%q and %q can still be read", first, second)
	}
}
