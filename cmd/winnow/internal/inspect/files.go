package inspect

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/winnow/winnow/cmd/winnow/internal/printable"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
	"github.com/winnow/winnow/wal"
)

func (p *printer) table() error {
	t, err := sstable.Open(vfs.OS, p.name)
	if err != nil {
		return err
	}
	t.KeepIndex(true)
	p.begin("table")
	for s := range t.Layout() {
		if !p.going() {
			break
		}
		p.add(string(s.Kind), s.Offset, s.End, s.Err, func(next *part) {
			next.Checksum = checksum(s.Checksum)
			if s.Err == nil {
				next.Note, next.Details = p.section(t, s)
			}
		})
	}
	return t.Close()
}

func (p *printer) section(t *sstable.Table, s sstable.Section) (note string, details []string) {
	switch s.Kind {
	case sstable.KeysSection:
		entries, err := t.BlockEntries(s.Index, new(sstable.Scratch))
		if err != nil {
			p.damage = err
			return err.Error(), nil
		}
		return fmt.Sprintf("block %d, %s", s.Index, entryCount(len(entries))), p.details(len(entries), func(i int) string {
			e := entries[i]
			return fmt.Sprintf("%s (shared %d, value %d)%s", operation(e.Entry), e.SharedBytes, e.ValueBytes, expiry(e.Expiry))
		})
	case sstable.ValuesSection:
		codec := "plain"
		if s.Compressed {
			codec = "through Snappy"
		}
		return fmt.Sprintf("block %d, %d bytes %s", s.Index, s.Items, codec), nil
	case sstable.FilterPage:
		return fmt.Sprintf("%d of the filter's %d lines", s.Items, t.FilterBlocks), nil
	case sstable.PrefixFilterPage:
		return fmt.Sprintf("%d of the filter's %d lines", s.Items, t.PrefixFilter.Blocks), nil
	case sstable.IndexPartition:
		return fmt.Sprintf("finds %d of the %d blocks", s.Items, t.Blocks), nil
	case sstable.PropertiesSection:
		details = []string{
			"bounds " + bounds(t.Bounds),
			fmt.Sprintf("entries %d, tombstones %d, expiring %d", t.Entries, t.Tombstones, t.Expiring),
			fmt.Sprintf("filter: %.1f bits a key, %.3f%% false positives", float64(8*t.FilterBytes())/float64(max(t.Entries, 1)), 100*t.PredictedRate()),
		}
		if f := t.PrefixFilter; f.Rule.Exists() {
			details = append(details, fmt.Sprintf("prefix filter: rule %v, prefixes %d, %.1f bits a prefix",
				f.Rule, f.Prefixes, float64(8*f.Bytes())/float64(max(f.Prefixes, 1))))
		}
		return "", append(details, p.details(len(t.RangeTombstones), func(i int) string { return "deleted range " + bounds(t.RangeTombstones[i]) })...)
	case sstable.Footer:
		return fmt.Sprintf("table %d, and where its properties are", t.Number), nil
	}
	return fmt.Sprintf("version %d", s.Items), nil
}

func (p *printer) log() error {
	number, parts, err := wal.Layout(vfs.OS, p.name)
	if err != nil {
		return err
	}
	p.begin("log")
	for r := range parts {
		if !p.going() {
			break
		}
		var damage error
		if r.Kind == wal.DamagedPart {
			damage = kv.Corruptf(p.name, r.Offset, "a record that had been synced is not valid")
		}
		p.add(string(r.Kind), r.Offset, r.End, damage, func(next *part) {
			switch r.Kind {
			case wal.HeaderPart:
				next.Checksum, next.Note = checksum(r.Checksum), fmt.Sprint("log ", number)
			case wal.RecordPart:
				next.Checksum, next.Note = checksum(r.Checksum), fmt.Sprintf("%s, synced to %d", entryCount(len(r.Entries)), r.Synced)
				next.Details = p.details(len(r.Entries), func(i int) string { return logEntry(r.Entries[i]) })
			case wal.MarkPart, wal.SealPart:
				next.Note = fmt.Sprint("synced to ", r.Synced)
			case wal.ZerosPart:
				next.Note = "reserved space"
			case wal.TornPart:
				next.Note = "no valid record, and not known to be synced; replay ends here"
			}
		})
	}
	p.endSkip()
	return nil
}

func (p *printer) manifest() error {
	data, err := os.ReadFile(p.name)
	if err != nil {
		return err
	}
	m, err := manifest.Decode(data, p.name)
	if err != nil {
		return err
	}
	p.size = int64(len(data))
	p.begin("manifest")
	sumEndingAt := func(end int64) string { return checksum(binary.LittleEndian.Uint32(data[end-kv.ChecksumBytes:])) }
	p.print(part{Bytes: kv.MagicBytes, Checksum: sumEndingAt(kv.MagicBytes), Kind: "stamp",
		Note: fmt.Sprintf("%s, version %d", data[:8], binary.LittleEndian.Uint32(data[8:]))})

	details := []string{fmt.Sprintf("next file number %d; %d bytes ever flushed, %d ever merged", m.NextNumber, m.FlushedBytes, m.CompactedBytes)}
	if m.StoreID != 0 {
		details = append(details, fmt.Sprintf("store %016x, trusted time %s", m.StoreID, instant(m.Clock.Trusted)))
	}
	if m.IsBackup {
		details = append(details, "a backup, which no writer has changed")
	}
	if m.PrefixRule.Exists() {
		details = append(details, fmt.Sprint("prefix rule ", m.PrefixRule))
	}
	if len(m.Label) > 0 {
		details = append(details, "label "+printable.Short(m.Label, 200))
	}
	for _, log := range m.Logs {
		details = append(details, "log "+manifest.Log(log).Name())
	}
	if m.FlushedRecords > 0 {
		details = append(details, fmt.Sprintf("the logs' first %d records are in tables", m.FlushedRecords))
	}
	for level, run := range m.Runs {
		details = append(details, p.details(len(run.Tables), func(i int) string {
			t := run.Tables[i]
			text := fmt.Sprintf("level %d: %s, %d bytes, %s", level, t.Name(), t.Size, bounds(t.Bounds))
			if len(t.ClippedAt) > 0 {
				text += ", dead below " + quoted(t.ClippedAt)
			}
			return text
		})...)
	}
	for _, c := range m.Compactions {
		first := slices.IndexFunc(m.Runs, func(run manifest.Run) bool { return run.ID == c.Runs[0] })
		details = append(details, fmt.Sprintf("a compaction of levels %d to %d has come to %s", first, first+len(c.Runs)-1, quoted(c.From)))
	}
	p.print(part{Offset: kv.MagicBytes, Bytes: p.size - kv.MagicBytes, Checksum: sumEndingAt(p.size), Kind: "files", Details: details})
	return nil
}

func checksum(sum uint32) string { return fmt.Sprintf("%08x", sum) }

func quoted(b []byte) string { return `"` + printable.Short(b, 48) + `"` }

func entryCount(n int) string {
	if n == 1 {
		return "1 entry"
	}
	return fmt.Sprint(n, " entries")
}

func bounds(r kv.Range) string {
	if len(r.End) == 0 {
		return "from " + quoted(r.Start) + " on"
	}
	return "from " + quoted(r.Start) + " up to " + quoted(r.End)
}

func operation(e kv.Entry) string {
	if e.Kind == kv.Delete {
		return "delete " + quoted(e.Key)
	}
	return "put " + quoted(e.Key)
}

func logEntry(e kv.Entry) string {
	switch e.Kind {
	case kv.DeleteRange:
		return "delete " + bounds(kv.Range{Start: e.Key, End: e.Value})
	case kv.Put:
		return operation(e) + " = " + quoted(e.Value) + expiry(e.Expiry)
	}
	return operation(e)
}

func expiry(t kv.Time) string {
	if t == kv.Never {
		return ""
	}
	return ", expires " + instant(t)
}

func instant(t kv.Time) string { return t.Time().UTC().Format(time.RFC3339Nano) }
