package bloom

import (
	"bytes"
	"errors"
	"testing"
)

func FuzzUnmarshalText(f *testing.F) {
	for _, k := range kinds {
		text := must(must(k.make(1, 0.1)).MarshalText())
		f.Add(text)
		f.Add(text[:len(text)-1])
		f.Add(append([]byte("\r\n"), text...))
	}
	f.Add([]byte(""))
	f.Add([]byte("{}"))
	f.Add([]byte("="))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, k := range kinds {
			filter := must(k.make(1, 0.5))
			want := must(filter.MarshalText())
			err := filter.UnmarshalText(text)
			if err == nil {
				want = bytes.Join(bytes.Fields(text), nil) // base64 may be broken into lines
			} else if !errors.Is(err, ErrCorrupt) {
				t.Fatalf("%s: %v", k.name, err)
			}
			if !bytes.Equal(must(filter.MarshalText()), want) {
				t.Fatalf("%s: after %v it holds something else", k.name, err)
			}
		}
	})
}

func FuzzUnmarshalDigest(f *testing.F) {
	for _, seed := range []string{"", "8 bytes!", "0123456789abcDEF", "0123456789abcdeg", "0123456789abcdef01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var d Digest
		if d.UnmarshalText(data) == nil && !bytes.EqualFold(must(d.MarshalText()), data) {
			t.Errorf("the text %q became %v", data, d)
		}
		if d.UnmarshalBinary(data) == nil && !bytes.Equal(must(d.MarshalBinary()), data) {
			t.Errorf("the bytes %q became %v", data, d)
		}
	})
}
