package compaction

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/winnow/winnow/kv"
)

var errUnreadable = errors.New("unreadable")

// numbered shows so many entries through one buffer. Every third has expired.
type numbered struct {
	count, badValue, badStep int
	at                       int
	entry                    kv.Entry
	err                      error
}

func numberedKey(i int) []byte { return fmt.Appendf(nil, "%08d", i) }

func (n *numbered) Seek([]byte, kv.Direction) *kv.Entry { return n.Step() }

func (n *numbered) Step() *kv.Entry {
	n.at++
	if n.at == n.badStep {
		n.err = errUnreadable
	}
	if n.at > n.count || n.err != nil {
		return nil
	}
	n.entry = kv.Entry{Kind: kv.Put, Key: append(n.entry.Key[:0], numberedKey(n.at)...), Expiry: kv.Time(1 + n.at%3*10)}
	return &n.entry
}

func (n *numbered) Value() ([]byte, error) {
	if n.at == n.badValue {
		return nil, errUnreadable
	}
	return n.entry.Key, nil
}

func (n *numbered) ValueLen() int { return len(n.entry.Key) }
func (n *numbered) Err() error    { return n.err }

func TestReadingAheadShowsEachEntryAndThenTheError(t *testing.T) {
	const many, now = 40_000, 5
	for name, test := range map[string]struct {
		source  numbered
		end     []byte
		want    int
		wantErr error
	}{
		"empty":                 {},
		"whole":                 {source: numbered{count: many}, want: many},
		"bounded":               {source: numbered{count: many, badStep: 30_002}, end: numberedKey(30_001), want: 30_000},
		"a bad first block":     {source: numbered{count: many, badStep: 1}, wantErr: errUnreadable},
		"a bad block":           {source: numbered{count: many, badStep: 30_001}, want: 30_000, wantErr: errUnreadable},
		"a bad value":           {source: numbered{count: many, badValue: 30_001}, want: 30_000, wantErr: errUnreadable},
		"a bad value, but dead": {source: numbered{count: many, badValue: 30_000}, want: many},
	} {
		c, seen := readAhead(&test.source, test.end, now), 0
		for entry := c.Seek(nil, kv.Forward); entry != nil; entry = c.Step() {
			seen++
			value, _ := c.Value()
			if !bytes.Equal(entry.Key, numberedKey(seen)) || entry.Live(now) != (seen%3 > 0) || entry.Live(now) && !bytes.Equal(value, entry.Key) {
				t.Fatalf("%s: entry %d is %+v", name, seen, entry)
			}
		}
		c.stop()
		if seen != test.want || !errors.Is(c.Err(), test.wantErr) {
			t.Errorf("%s: %d entries and then %v, want %d and %v", name, seen, c.Err(), test.want, test.wantErr)
		}
	}
}

func TestReadingAheadIsBounded(t *testing.T) {
	source := &numbered{count: 1 << 30}
	c := readAhead(source, nil, 0)
	c.Seek(nil, kv.Forward)
	c.stop()
	if most := aheadBatches * batchBytes / 16; source.at > most {
		t.Errorf("%d entries were read for one, want at most %d", source.at, most)
	}
}
