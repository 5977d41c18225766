package manifest

import (
	"errors"
	"reflect"
	"testing"

	"github.com/winnow/winnow/kv"
)

// FuzzDecode tries each input as it is, and with its checksum made right.
func FuzzDecode(f *testing.F) {
	bounds := func(start, end string) kv.Range { return kv.Range{Start: []byte(start), End: []byte(end)} }
	f.Add((&Manifest{NextNumber: 1}).Encode())
	f.Add((&Manifest{NextNumber: 300, FlushedBytes: 1 << 40, MergedBytes: 7, Logs: []uint64{8, 299}, Runs: [][]Table{
		{{5, 100, bounds("", "")}},
		{{2, 1 << 31, bounds("a", "m")}, {3, 64, bounds("m", "z\x00")}},
	}}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		checkDecode(t, data)
		if end := len(data) - kv.ChecksumBytes; end >= kv.MagicBytes {
			checkDecode(t, kv.AppendChecksum(append(format.AppendMagic(nil), data[kv.MagicBytes:end]...), 0, 0))
		}
	})
}

func checkDecode(t *testing.T, data []byte) {
	m, err := Decode(data, FileName)
	if errors.Is(err, kv.ErrCorrupt) || errors.Is(err, kv.ErrVersion) {
		return
	} else if err != nil {
		t.Fatal(err)
	}
	if again, err := Decode(m.Encode(), FileName); err != nil || !reflect.DeepEqual(again, m) {
		t.Fatalf("%+v came back as %+v, %v", m, again, err)
	}
	for _, run := range m.Runs {
		for i, table := range run {
			if table.Number >= m.NextNumber || i > 0 && table.Bounds.Overlaps(run[i-1].Bounds) {
				t.Fatalf("accepted %+v", m)
			}
		}
	}
}
