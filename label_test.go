package winnow_test

import (
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func TestALabelOutlivesClearAndReopeningAndIsCopied(t *testing.T) {
	opts := winnow.Options{FS: vfs.NewMem()}
	db := open(t, "/db", opts)
	if label := db.Label(); label != nil {
		t.Errorf("a new store has the label %q", label)
	}
	label := []byte("folded")
	check(t, db.SetLabel(label))
	label[0] = 'x'
	wantError(t, db.SetLabel(make([]byte, winnow.MaxLabelBytes+1)), winnow.ErrTooLarge)
	check(t, db.Clear())
	check(t, db.Checkpoint("/checkpoint"))
	check(t, db.Close())
	wantError(t, db.SetLabel(nil), winnow.ErrClosed)
	_, err := winnow.Repair("/db", "/repaired", &opts)
	check(t, err)

	opts.ReadOnly = true
	for _, dir := range []string{"/db", "/checkpoint", "/repaired"} {
		db := open(t, dir, opts)
		wantError(t, db.SetLabel(nil), winnow.ErrReadOnly)
		if label := db.Label(); string(label) != "folded" {
			t.Errorf("%s has the label %q", dir, label)
		}
	}
}
