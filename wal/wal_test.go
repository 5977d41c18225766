package wal

import (
	"bytes"
	"errors"
	"testing"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// writeChain follows a script: a letter is a record, '!' a sync, and '|' a seal
// and a new log. It returns each log's bytes.
func writeChain(t *testing.T, script string) (logs [][]byte) {
	t.Helper()
	for number, steps := range bytes.Split([]byte(script), []byte("|")) {
		fsys := vfs.NewMem()
		w, err := Create(fsys, "/log", uint64(number), vfs.UnsyncedLog)
		for _, step := range steps {
			if step == '!' {
				err = errors.Join(err, w.Sync(), w.Mark())
			} else {
				entry := kv.Entry{Kind: kv.Put, Key: []byte{step}, Value: []byte("-value")}
				err = errors.Join(err, w.Append(entry.Append(make([]byte, FrameBytes))))
			}
		}
		if number < bytes.Count([]byte(script), []byte("|")) {
			err = errors.Join(err, w.Seal())
		}
		data, readErr := vfs.ReadFrom(fsys, "/log", 0)
		if err := errors.Join(err, readErr, w.Close()); err != nil {
			t.Fatal(err)
		}
		logs = append(logs, data)
	}
	return logs
}

func replayChain(logs [][]byte) (keys string, err error) {
	fsys := vfs.NewMem()
	var chain []File
	for number, data := range logs {
		chain = append(chain, File{"/" + string(rune('0'+number)), uint64(number)})
		if err := vfs.WriteFile(fsys, chain[number].Name, bytes.NewReader(data)); err != nil {
			return "", err
		}
	}
	err = Replay(fsys, chain, func(r Record) {
		for entry := range r.Each {
			keys += string(entry.Key)
		}
	})
	return keys, err
}

func TestABadRecordIsATornTailUnlessALaterOneVouchesForIt(t *testing.T) {
	for script, want := range map[string]string{
		"abc": "a", "a!bc": "a", "ab|c": "a", // nothing shows that b was synced
		"ab!": "damage", "abc!d": "damage", "ab|c!": "damage",
	} {
		logs := writeChain(t, script)
		if got, err := replayChain(logs); err != nil || len(got) < 2 {
			t.Errorf("%s, whole: got %q, %v", script, got, err)
		}
		logs[0][bytes.Index(logs[0], []byte("b-value"))] ^= 1
		got, err := replayChain(logs)
		if errors.Is(err, kv.ErrCorrupt) {
			got = "damage"
		}
		if got != want {
			t.Errorf("%s: got %q, %v; want %q", script, got, err, want)
		}
	}
}

func TestRecordsOfAnotherLogDoNotPass(t *testing.T) {
	ours, theirs := writeChain(t, "a")[0], writeChain(t, "ab!c")[0]
	if got, err := replayChain([][]byte{append(ours, theirs[len(ours):]...)}); got != "a" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
