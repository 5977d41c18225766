package bloom

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

var update = flag.Bool("update", false, "write the golden files that are missing")

const goldenKeys = 100

var goldenRates = []float64{0.01, 1e-6} // one block a key, and two

// goldenKey has bytes above 0x7f, and lengths on both sides of XXH64's stripe.
func goldenKey(i int) string { return fmt.Sprintf("\xff\x80%d%s", i, strings.Repeat("é", i%23)) }

func goldenPath(k testKind, rate float64) string {
	name := strings.Replace(k.name, "concurrent", "plain", 1)
	return fmt.Sprintf("testdata/%s-%g.v1.bloom", name, rate)
}

func goldenFilter(k testKind, rate float64) anyFilter {
	f := must(k.make(goldenKeys, rate))
	for i := range goldenKeys {
		if w, ok := f.(*Windowed); ok { // spread over three generations
			w.timer.now = (&testClock{epoch.Add(w.step / 2 * []time.Duration{0, 3, 5}[i*3/goldenKeys])}).now
		}
		f.AddString(goldenKey(i))
	}
	return f
}

// readGolden reads a golden file. With -update, a missing one is first written from made.
func readGolden(t *testing.T, path string, made []byte) []byte {
	if _, err := os.Stat(path); err != nil && *update {
		if err := os.WriteFile(path, made, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return must(os.ReadFile(path))
}

// Equal arguments must go on giving equal filters too, or new ones could not be
// united with stored ones.
func TestGoldenFiles(t *testing.T) {
	forEachKind(t, func(t *testing.T, k testKind) {
		for _, rate := range goldenRates {
			path, made := goldenPath(k, rate), must(goldenFilter(k, rate).MarshalBinary())
			golden, f := readGolden(t, path, made), k.zero()
			if err := f.UnmarshalBinary(golden); err != nil {
				t.Fatal(err)
			}
			for i := range goldenKeys {
				if !f.MayContainString(goldenKey(i)) {
					t.Fatalf("%s lacks key %d", path, i)
				}
			}
			if !bytes.Equal(made, golden) {
				t.Errorf("%s differs from a filter made today", path)
			}
		}
	})
}

func TestReadFromTakesExactlyOneFilter(t *testing.T) {
	forEachKind(t, func(t *testing.T, k testKind) {
		var stream bytes.Buffer
		var stored [][]byte
		for _, capacity := range []uint64{1, 300_000, 100} {
			f := must(k.make(capacity, 0.01))
			addRange(f, 0, capacity/10)
			stored = append(stored, must(f.MarshalBinary()))
			if n := must(f.WriteTo(&stream)); n != int64(len(stored[len(stored)-1])) {
				t.Errorf("WriteTo wrote %d bytes", n)
			}
		}
		if !bytes.Equal(stream.Bytes(), slices.Concat(stored...)) {
			t.Fatal("WriteTo and MarshalBinary differ")
		}
		f, r := k.zero(), iotest.HalfReader(&stream)
		for _, want := range stored {
			if n, err := f.ReadFrom(r); err != nil || n != int64(len(want)) || !bytes.Equal(must(f.MarshalBinary()), want) {
				t.Fatalf("read %d of %d bytes: %v", n, len(want), err)
			}
		}
		if _, err := f.ReadFrom(r); !errors.Is(err, io.EOF) {
			t.Errorf("at the end: %v", err)
		}
	})
}

func TestDamageIsAnErrorAndChangesNothing(t *testing.T) {
	forEachKind(t, func(t *testing.T, k testKind) {
		sound := must(os.ReadFile(goldenPath(k, 0.01)))
		f := must(k.make(1, 0.5))
		before := must(f.MarshalBinary())
		refuse := func(what string, at int, data []byte) {
			_, streamed := f.ReadFrom(bytes.NewReader(data))
			if err := f.UnmarshalBinary(data); !errors.Is(err, ErrCorrupt) || (len(data) > 0 && !errors.Is(streamed, ErrCorrupt)) {
				t.Fatalf("%s at %d: %v; %v", what, at, err, streamed)
			}
		}
		for at := range sound {
			refuse("a cut", at, sound[:at])
			for bit := range 8 {
				damaged := slices.Clone(sound)
				damaged[at] ^= 1 << bit
				refuse("a flip", at, damaged)
			}
		}
		if err := f.UnmarshalBinary(append(sound, 0)); !errors.Is(err, ErrCorrupt) {
			t.Errorf("a byte too many: %v", err)
		}
		if !bytes.Equal(must(f.MarshalBinary()), before) {
			t.Error("the filter changed")
		}
	})
}

// sealed returns data with the right checksum in its last four bytes.
func sealed(data []byte) []byte {
	body := slices.Clone(data[:max(len(data)-4, 0)])
	return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, castagnoli))
}

func TestErrorsNameTheirCause(t *testing.T) {
	edited := func(k testKind, at int, value byte) []byte {
		data := must(goldenFilter(k, 0.01).MarshalBinary())
		data[at] = value
		return sealed(data)
	}
	plain, growing, windowed := kinds[0], kinds[2], kinds[3]
	for _, c := range []struct {
		into testKind
		data []byte
		want string
	}{
		{plain, []byte("key,value\n"), "does not start"},
		{plain, edited(plain, 4, 2), "version is 2"},
		{plain, edited(growing, 4, 1), "holds a Growing, not a Filter"},
		{plain, edited(plain, 5, 99), "holds a kind 99"},
		{plain, edited(plain, 6, 0), "blocks for each key"},
		{plain, edited(plain, 7, 0), "size is out of range"},
		{growing, edited(growing, 9, 0x10), "capacity does not fit"},
		{growing, edited(growing, 21, 0xff), "rate is out of range"},
		{windowed, edited(windowed, 4, 3), "version is 3"},
		{windowed, edited(windowed, 13, 0x80), "times are out of range"},
		{windowed, edited(windowed, 31, 2), "generations differ"},
	} {
		if err := c.into.zero().UnmarshalBinary(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAFalseLengthAllocatesLittle(t *testing.T) {
	for _, capacity := range []uint64{1, 1e6} {
		data := must(must(New(capacity, 0.01)).MarshalBinary())
		binary.LittleEndian.PutUint64(data[7:], uint64(maxBlocks))
		data = sealed(data)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, streamed := new(Filter).ReadFrom(bytes.NewReader(data))
		whole := new(Filter).UnmarshalBinary(data)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; streamed == nil || whole == nil || allocated > uint64(1<<20+10*len(data)) {
			t.Errorf("%d bytes allocated for %d: %v; %v", allocated, len(data), streamed, whole)
		}
	}
}

func TestFailedIOIsReturnedAsItself(t *testing.T) {
	failure := errors.New("disk on fire")
	f := must(New(200_000, 0.01))
	r, w := io.Pipe()
	go func() {
		_, err := io.CopyN(io.Discard, r, 100_000)
		r.CloseWithError(errors.Join(err, failure))
	}()
	if n, err := f.WriteTo(w); n != 100_000 || !errors.Is(err, failure) {
		t.Errorf("WriteTo: %d, %v", n, err)
	}
	start := bytes.NewReader(must(f.MarshalBinary())[:100])
	if n, err := f.ReadFrom(io.MultiReader(start, iotest.ErrReader(failure))); n != 100 || !errors.Is(err, failure) || errors.Is(err, ErrCorrupt) {
		t.Errorf("ReadFrom: %d, %v", n, err)
	}
}

// FuzzDecode mends the checksum of its input, to reach what lies behind it.
func FuzzDecode(f *testing.F) {
	for _, k := range kinds {
		f.Add(must(must(k.make(1, 0.1)).MarshalBinary()))
		for _, rate := range goldenRates {
			f.Add(must(os.ReadFile(goldenPath(k, rate))))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = sealed(data)
		for _, k := range kinds {
			filter := k.zero()
			err := filter.UnmarshalBinary(data)
			n, streamed := k.zero().ReadFrom(bytes.NewReader(data))
			if (err == nil) != (streamed == nil && n == int64(len(data))) || (err != nil && !errors.Is(err, ErrCorrupt)) {
				t.Fatalf("%s: UnmarshalBinary says %v; ReadFrom says %d, %v", k.name, err, n, streamed)
			}
			if err != nil {
				continue
			}
			// A filter with a clock of its own drops the reserve; see FuzzDecodeReserve.
			if versionOf(data) == formatVersion && !bytes.Equal(must(filter.MarshalBinary()), data) {
				t.Fatalf("%s: it is stored differently", k.name)
			}
			addRange(filter, 0, 20)
			if got := filter.Estimate(); passing(filter, 0, 20) != 1 || !(got.Rate >= 0 && got.Rate <= 1) {
				t.Fatalf("%s: a key is missing, or the estimate is %+v", k.name, got)
			}
		}
	})
}
