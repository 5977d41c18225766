package kv

import (
	"errors"
	"reflect"
	"testing"
	"time"
)

func TestUnionJoinsWhatOverlapsOrTouches(t *testing.T) {
	span := func(start, end string) Range { return Range{[]byte(start), []byte(end)} }
	got := Union([]Range{span("x", "y"), span("c", "d"), span("", "b"), span("w", ""), span("b", "c"), span("f", "g")})
	if want := (Ranges{span("", "d"), span("f", "g"), span("w", "")}); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %q", got)
	}
	for key, want := range map[string]bool{"": true, "d": false, "f": true, "g": false, "zzz": true} {
		if _, covered := got.Cover([]byte(key)); covered != want {
			t.Errorf("Cover(%q) = %v", key, covered)
		}
	}
}

func TestTimesKeepTheirMillisecondAndNeverMeanNever(t *testing.T) {
	for _, instant := range []time.Time{{}, time.Unix(0, 0), time.Unix(-1, 999_999), time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)} {
		if got := TimeOf(instant); got == Never || !got.Time().Equal(instant.Truncate(time.Millisecond)) {
			t.Errorf("%v became %d, which is %v", instant, got, got.Time())
		}
	}
	if past, future := TimeOf(time.Unix(-1<<60, 0)), TimeOf(time.Unix(1<<60, 0)); past != 1 || future != MaxTime {
		t.Errorf("the extremes became %d and %d", past, future)
	}
}

func TestTheVersionTellsANewerFileFromADamagedOne(t *testing.T) {
	magic := Format{"WinnowXX", 2}.AppendMagic(nil)
	if _, err := (Format{"WinnowXX", 1}).CheckMagic(magic, "f", 0); !errors.Is(err, ErrVersion) {
		t.Errorf("a newer version gave %v", err)
	}
	magic[8]--
	if _, err := (Format{"WinnowXX", 1}).CheckMagic(magic, "f", 0); !errors.Is(err, ErrCorrupt) {
		t.Errorf("a damaged version gave %v", err)
	}
}

var samplePointer = Pointer{File: 7, Offset: 1 << 33, Size: MaxValueBytes, Stored: LargeValueBytes, Checksum: 1<<32 - 1}

func FuzzPointer(f *testing.F) {
	f.Add(samplePointer.Append(nil))
	f.Add([]byte{1, 0, 5, 6, 0, 0, 0, 0}) // it saves more than its size
	f.Fuzz(func(t *testing.T, data []byte) {
		p := (&Entry{Apart: true, Value: data}).Pointer()
		if p.Stored < 0 || p.Stored > p.Size || p.Size > MaxValueBytes || p.Offset < 0 || p.Offset+int64(p.Stored) < 0 {
			t.Errorf("accepted %+v", p)
		}
		if again := (&Entry{Apart: true, Value: p.Append(nil)}).Pointer(); again != p {
			t.Errorf("%+v came back as %+v", p, again)
		}
	})
}

func FuzzEntry(f *testing.F) {
	f.Add((&Entry{Kind: Put, Key: []byte("key"), Value: []byte("value"), Expiry: MaxTime}).Append(nil))
	f.Add((&Entry{Kind: Put, Apart: true, Key: []byte("key"), Value: samplePointer.Append(nil)}).Append(nil))
	f.Add([]byte{0x81, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		var entry, again Entry
		if entry.Decode(data) == 0 {
			return
		}
		encoded := entry.Append(nil)
		if again.Decode(encoded) != len(encoded) || !reflect.DeepEqual(entry, again) ||
			len(encoded) > len(entry.Key)+len(entry.Value)+MaxEntryOverhead {
			t.Errorf("%+v came back as %+v", entry, again)
		}
	})
}
