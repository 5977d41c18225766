package manifest

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"testing"

	"github.com/winnow/winnow/internal/clock"
	"github.com/winnow/winnow/kv"
)

func sample() *Manifest {
	bounds := func(start, end string) kv.Range { return kv.Range{Start: []byte(start), End: []byte(end)} }
	clip := bytes.Repeat([]byte("n"), 1000)
	return &Manifest{
		StoreID: 1<<64 - 1, NextNumber: 300, FlushedBytes: 1 << 40, CompactedBytes: 7, Logs: []uint64{8, 299}, FlushedRecords: 3,
		Runs: []Run{
			{4, []Table{{File{5, 1 << 63, TableExt}, 100, bounds("", ""), clip}}},
			{1, []Table{{File{2, 0, TableExt}, 1 << 31, bounds("a", "m"), nil}, {File{3, 9, TableExt}, 64, bounds("c", "z\x00"), clip}}},
		},
		ValueFiles:  []ValueFile{{File{6, 1 << 63, ValueExt}, 1 << 33, 1 << 32}, {File{8, 5, ValueExt}, 5000, 4096}},
		IsBackup:    true,
		Compactions: []Compaction{{[]uint64{4, 1}, clip}},
		Clock:       clock.Saved{Trusted: 1, Reading: 2, Claim: 3, ClaimedAt: 4},
		Label:       []byte("label"),
		PrefixRule:  kv.PrefixRule{N: 2, Delimited: true, Delim: 255},
	}
}

func TestAManifestComesBackAndHoldsEachKeyOnce(t *testing.T) {
	data := sample().Encode()
	if m, err := Decode(data, FileName); err != nil || !reflect.DeepEqual(m, sample()) || len(data) > 1250 {
		t.Errorf("%d bytes came back as %+v, %v", len(data), m, err)
	}
}

func TestAnUnknownFieldIsSkippedUnlessItMustBeUnderstood(t *testing.T) {
	data := sample().Encode()
	for tag, want := range map[kv.Tag]error{100: nil, 101: kv.ErrVersion} {
		later := kv.AppendTagged(bytes.Clone(data[:len(data)-kv.ChecksumBytes]), tag, []byte("news"))
		if _, err := Decode(kv.AppendChecksum(later, 0, 0), FileName); !errors.Is(err, want) {
			t.Errorf("with tag %d: %v", tag, err)
		}
	}
}

// FuzzDecode tries each input as it is, and as each version with its checksum made right.
func FuzzDecode(f *testing.F) {
	format1, err := os.ReadFile("../reliability/testdata/format1/MANIFEST")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(format1)
	f.Add((&Manifest{NextNumber: 1}).Encode())
	f.Add(sample().Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		checkDecode(t, data)
		end := len(data) - kv.ChecksumBytes
		for version := uint32(1); version <= format.Version && end >= kv.MagicBytes; version++ {
			magic := kv.Format{Magic: format.Magic, Version: version}.AppendMagic(nil)
			checkDecode(t, kv.AppendChecksum(append(magic, data[kv.MagicBytes:end]...), 0, 0))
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
	for file := range m.Immutable {
		if parsed, ok := ParseName(file.Name()); file.Number >= m.NextNumber || !ok || parsed != file {
			t.Fatalf("accepted %+v", m)
		}
	}
}
