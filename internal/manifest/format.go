package manifest

import (
	"bytes"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/clock"
	"github.com/winnow/winnow/kv"
)

var format = kv.Format{Magic: "WinnowMF", Version: 2}

// The manifest's fields. docs/formats.md gives their bytes.
const (
	tagStore      kv.Tag = 1
	tagWritten    kv.Tag = 2
	tagLogs       kv.Tag = 3
	tagClock      kv.Tag = 4
	tagKey        kv.Tag = 5
	tagCompaction kv.Tag = 6
	tagRun        kv.Tag = 7
	tagLabel      kv.Tag = 8
	tagValueFile  kv.Tag = 9
	tagPrefixRule kv.Tag = 10
	tagBackup     kv.Tag = 14
)

// An encoder writes each key once, since all the inputs of a compaction are
// clipped at the same one and it may be long.
type encoder struct {
	data []byte
	keys [][]byte
}

// key returns how later fields refer to a key: 0 if it is empty.
func (e *encoder) key(key []byte) int {
	if len(key) == 0 {
		return 0
	}
	if i := slices.IndexFunc(e.keys, func(known []byte) bool { return bytes.Equal(known, key) }); i >= 0 {
		return i + 1
	}
	e.add(tagKey, kv.AppendBytes(nil, key))
	e.keys = append(e.keys, key)
	return len(e.keys)
}

func (e *encoder) add(tag kv.Tag, field []byte) { e.data = kv.AppendTagged(e.data, tag, field) }

func appendList(dst []byte, numbers []uint64) []byte {
	return kv.AppendNumbers(kv.AppendNumbers(dst, len(numbers)), numbers...)
}

// Encode returns the manifest's stored form.
func (m *Manifest) Encode() []byte {
	e := encoder{data: format.AppendMagic(nil)}
	e.add(tagStore, kv.AppendNumbers(nil, m.StoreID, m.NextNumber))
	e.add(tagWritten, kv.AppendNumbers(nil, m.FlushedBytes, m.CompactedBytes))
	e.add(tagLogs, kv.AppendNumbers(appendList(nil, m.Logs), m.FlushedRecords))
	e.add(tagClock, kv.AppendNumbers(nil, m.Clock.Trusted, m.Clock.Reading, m.Clock.Claim, m.Clock.ClaimedAt))
	for _, run := range m.Runs {
		field := kv.AppendNumbers(nil, run.ID, uint64(len(run.Tables)))
		for _, t := range run.Tables {
			field = kv.AppendNumbers(field, t.Number, t.ID, uint64(t.Size), uint64(e.key(t.ClippedAt)))
			field = kv.AppendRange(field, t.Bounds)
		}
		e.add(tagRun, field)
	}
	for _, f := range m.ValueFiles {
		e.add(tagValueFile, kv.AppendNumbers(nil, f.Number, f.ID, uint64(f.Size), uint64(f.DataBytes)))
	}
	for _, c := range m.Compactions {
		e.add(tagCompaction, kv.AppendNumbers(appendList(nil, c.Runs), e.key(c.From)))
	}
	if m.PrefixRule.Exists() {
		e.add(tagPrefixRule, m.PrefixRule.Append(nil))
	}
	if len(m.Label) > 0 {
		e.add(tagLabel, kv.AppendBytes(nil, m.Label))
	}
	if m.IsBackup {
		e.add(tagBackup, nil)
	}
	return kv.AppendChecksum(e.data, 0, 0)
}

// Decode reads the stored form, of any version, which came from the named file.
func Decode(data []byte, name string) (*Manifest, error) {
	version, err := format.CheckMagic(data, name, 0)
	if err != nil {
		return nil, err
	}
	data, ok := kv.CutChecksum(data, 0)
	if !ok || len(data) < kv.MagicBytes {
		return nil, kv.Corruptf(name, kv.MagicBytes, "the manifest fails its checksum")
	}
	d, fields := decoder{keys: [][]byte{nil}}, &kv.Fields{Data: data[kv.MagicBytes:]}
	if version == 1 {
		err = d.decodeFormat1(fields)
	} else {
		err = fields.EachTagged(d.decode)
	}
	if err == nil && !d.consistent() {
		err = kv.ErrMalformed
	}
	if err != nil {
		return nil, kv.DecodingError(err, name, kv.MagicBytes, "the manifest")
	}
	return &d.Manifest, nil
}

type decoder struct {
	Manifest
	keys [][]byte
}

func number(f *kv.Fields) uint64 { return uint64(f.Number(maxNumber)) }

func list(f *kv.Fields) (numbers []uint64) {
	for range f.Count() {
		numbers = append(numbers, number(f))
	}
	return numbers
}

func (d *decoder) key(f *kv.Fields) []byte { return d.keys[f.Number(int64(len(d.keys)-1))] }

func (d *decoder) decode(tag kv.Tag, f *kv.Fields) (known bool) {
	switch tag {
	case tagStore:
		d.StoreID, d.NextNumber = f.ID(), number(f)
	case tagWritten:
		d.FlushedBytes, d.CompactedBytes = f.Number(math.MaxInt64), f.Number(math.MaxInt64)
	case tagLogs:
		d.Logs, d.FlushedRecords = list(f), f.Number(math.MaxInt64)
	case tagClock:
		instant := func() kv.Time { return kv.Time(f.Number(2 * int64(kv.MaxTime))) }
		d.Clock = clock.Saved{Trusted: instant(), Reading: instant(), Claim: instant(), ClaimedAt: instant()}
	case tagKey:
		d.keys = append(d.keys, append([]byte(nil), f.Bytes()...))
	case tagRun:
		run := Run{ID: number(f)}
		for range f.Count() {
			run.Tables = append(run.Tables, Table{
				File: File{number(f), f.ID(), TableExt}, Size: f.Number(math.MaxInt64), ClippedAt: d.key(f), Bounds: f.Range(),
			})
		}
		d.Runs = append(d.Runs, run)
	case tagValueFile:
		d.ValueFiles = append(d.ValueFiles, ValueFile{File{number(f), f.ID(), ValueExt}, f.Number(math.MaxInt64), f.Number(math.MaxInt64)})
	case tagCompaction:
		d.Compactions = append(d.Compactions, Compaction{list(f), d.key(f)})
	case tagPrefixRule:
		if rule := f.PrefixRule(); rule.Exists() {
			d.PrefixRule = rule
		}
	case tagLabel:
		d.Label = append([]byte(nil), f.Bytes()...)
	case tagBackup:
		d.IsBackup = true
	default:
		return false
	}
	return true
}

// decodeFormat1 reads positional fields. Its runs had no IDs, so they get new numbers.
func (d *decoder) decodeFormat1(f *kv.Fields) error {
	d.NextNumber = number(f)
	d.FlushedBytes, d.CompactedBytes = f.Number(math.MaxInt64), f.Number(math.MaxInt64)
	d.Logs = list(f)
	for range f.Count() {
		run := Run{ID: d.NextNumber}
		d.NextNumber++
		for range f.Count() {
			run.Tables = append(run.Tables, Table{File: File{Number: number(f), Ext: TableExt}, Size: f.Number(math.MaxInt64), Bounds: f.Range()})
		}
		d.Runs = append(d.Runs, run)
	}
	if !f.Done() {
		return kv.ErrMalformed
	}
	return nil
}

// consistent reports whether each number was given out once, no run is empty,
// and each compaction is of adjacent runs.
func (m *Manifest) consistent() bool {
	numbers := slices.Clone(m.Logs)
	var runs []uint64
	for _, run := range m.Runs {
		if len(run.Tables) == 0 {
			return false
		}
		runs = append(runs, run.ID)
		for _, table := range run.Tables {
			numbers = append(numbers, table.Number)
		}
	}
	for _, c := range m.Compactions {
		if len(c.Runs) == 0 {
			return false
		}
		first := slices.Index(runs, c.Runs[0])
		if first < 0 || !slices.Equal(runs[first:min(first+len(c.Runs), len(runs))], c.Runs) {
			return false
		}
	}
	for i, f := range m.ValueFiles {
		if f.ID == 0 || i > 0 && f.Number <= m.ValueFiles[i-1].Number {
			return false
		}
		if !slices.Contains(m.Logs, f.Number) {
			numbers = append(numbers, f.Number)
		}
	}
	numbers = slices.Sorted(slices.Values(append(numbers, runs...)))
	count := len(numbers)
	return 0 < m.NextNumber && m.NextNumber <= maxNumber &&
		(count == 0 || numbers[count-1] < m.NextNumber) && len(slices.Compact(numbers)) == count
}
