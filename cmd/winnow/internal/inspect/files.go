package inspect

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/winnow/winnow/cmd/winnow/internal/printable"
	"github.com/winnow/winnow/internal/blob"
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
			if e.Apart {
				return fmt.Sprintf("%s (shared %d) = %s%s", operation(e.Entry), e.SharedBytes, pointer(e.Pointer()), expiry(e.Expiry))
			}
			return fmt.Sprintf("%s (shared %d, value %d)%s", operation(e.Entry), e.SharedBytes, e.ValueBytes, expiry(e.Expiry))
		})
	case sstable.ValuesSection:
		codec := "plain"
		if s.Compressed {
			codec = "through Snappy"
		}
		return fmt.Sprintf("block %d, %d bytes %s", s.Index, s.Items, codec), nil
	case sstable.FilterPage:
		return fmt.Sprintf("%d of the filter's %d blocks", s.Items, t.FilterBlocks), nil
	case sstable.PrefixFilterPage:
		return fmt.Sprintf("%d of the filter's %d blocks", s.Items, t.PrefixFilter.Blocks), nil
	case sstable.IndexPartition:
		return fmt.Sprintf("finds %d of the %d blocks", s.Items, t.Blocks), nil
	case sstable.PropertiesSection:
		details = []string{
			"bounds " + bounds(t.Bounds),
			fmt.Sprintf("entries %d, tombstones %d, expiring %d", t.Entries, t.Tombstones, t.Expiring),
			fmt.Sprintf("filter: %.1f bits per key, %.3f%% false positives", float64(8*t.FilterBytes())/float64(max(t.Entries, 1)), 100*t.PredictedRate()),
		}
		if f := t.PrefixFilter; f.Rule.Exists() {
			details = append(details, fmt.Sprintf("prefix filter: rule %v, prefixes %d, %.1f bits per prefix",
				f.Rule, f.Prefixes, float64(8*f.Bytes())/float64(max(f.Prefixes, 1))))
		}
		details = append(details, p.details(len(t.ValueFiles), func(i int) string {
			return fmt.Sprintf("points to %d bytes of value file %d", t.ValueFiles[i].Bytes, t.ValueFiles[i].File)
		})...)
		return "", append(details, p.details(len(t.RangeTombstones), func(i int) string { return "deleted range " + bounds(t.RangeTombstones[i]) })...)
	case sstable.Footer:
		return fmt.Sprintf("table %d, and where its properties are", t.Number), nil
	}
	return fmt.Sprintf("version %d", s.Items), nil
}

// valueFile shows a former log as a log. Any other has no parts of its own.
func (p *printer) valueFile() error {
	file, err := os.Open(p.name)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	wasLog, err := blob.WasLog(file, p.name)
	if err != nil {
		return err
	}
	if wasLog {
		return p.log("value file")
	}
	magic := make([]byte, kv.MagicBytes)
	if _, err := file.ReadAt(magic, 0); err != nil {
		return err
	}
	p.begin("value file")
	p.print(stamp(magic))
	p.print(part{Offset: kv.MagicBytes, Bytes: p.size - kv.MagicBytes, Kind: "values",
		Note: "not checked here; their places and checksums are in the tables, and verify reads both"})
	return nil
}

func (p *printer) log(kind string) error {
	number, parts, err := wal.Layout(vfs.OS, p.name)
	if err != nil {
		return err
	}
	p.begin(kind)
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
	p.print(stamp(data[:kv.MagicBytes]))

	details := []string{fmt.Sprintf("next file number %d; %d bytes ever flushed, %d ever compacted", m.NextNumber, m.FlushedBytes, m.CompactedBytes)}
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
	details = append(details, p.details(len(m.ValueFiles), func(i int) string {
		return fmt.Sprintf("value file %s, %d bytes", m.ValueFiles[i].Name(), m.ValueFiles[i].Size)
	})...)
	for _, c := range m.Compactions {
		first := slices.IndexFunc(m.Runs, func(run manifest.Run) bool { return run.ID == c.Runs[0] })
		details = append(details, fmt.Sprintf("a compaction of levels %d to %d has come to %s", first, first+len(c.Runs)-1, quoted(c.From)))
	}
	p.print(part{Offset: kv.MagicBytes, Bytes: p.size - kv.MagicBytes, Checksum: lastChecksum(data), Kind: "files", Details: details})
	return nil
}

func stamp(magic []byte) part {
	return part{Bytes: kv.MagicBytes, Checksum: lastChecksum(magic), Kind: "stamp",
		Note: fmt.Sprintf("%s, version %d", magic[:8], binary.LittleEndian.Uint32(magic[8:]))}
}

func lastChecksum(data []byte) string {
	return checksum(binary.LittleEndian.Uint32(data[len(data)-kv.ChecksumBytes:]))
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
	switch {
	case e.Kind == kv.DeleteRange:
		return "delete " + bounds(kv.Range{Start: e.Key, End: e.Value})
	case e.Apart:
		return operation(e) + " = " + pointer(e.Pointer()) + expiry(e.Expiry)
	case e.Kind == kv.Put:
		return operation(e) + " = " + quoted(e.Value) + expiry(e.Expiry)
	}
	return operation(e)
}

func pointer(p kv.Pointer) string {
	text := fmt.Sprintf("%d bytes at %d of file %d", p.Size, p.Offset, p.File)
	if p.Stored < p.Size {
		text += fmt.Sprintf(", compressed to %d", p.Stored)
	}
	return text
}

func expiry(t kv.Time) string {
	if t == kv.Never {
		return ""
	}
	return ", expires " + instant(t)
}

func instant(t kv.Time) string { return t.Time().UTC().Format(time.RFC3339Nano) }
