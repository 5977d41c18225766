package manifest

import (
	"errors"
	"testing"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
	"github.com/winnow/winnow/wal"
)

func TestAPointerIntoAnUnlistedFileIsDamageUnlessTheManifestHasChanged(t *testing.T) {
	dir, m := Dir{FS: vfs.NewMem(), Path: "."}, &Manifest{NextNumber: 2, Logs: []uint64{1}}
	log, err := wal.Create(dir.FS, dir.PathOf(Log(1)), 1, vfs.SyncedLog)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []uint64{1, 2, 1} {
		entry := kv.Entry{Kind: kv.Put, Apart: true, Value: kv.Pointer{File: file}.Append(nil)}
		err = errors.Join(err, log.Append(entry.Append(make([]byte, wal.FrameBytes))))
	}
	if err := errors.Join(err, log.Close()); err != nil {
		t.Fatal(err)
	}
	for saved, want := range map[*Manifest]error{m: kv.ErrCorrupt, {NextNumber: 3}: nil} {
		if err := dir.Save(saved); err != nil {
			t.Fatal(err)
		}
		records := 0
		if err := dir.Replay(m, func(wal.Record) { records++ }); !errors.Is(err, want) || records != 1 {
			t.Errorf("with %+v saved: %d records, %v", saved, records, err)
		}
	}
}
