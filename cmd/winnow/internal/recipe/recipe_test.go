package recipe

import (
	"bytes"
	"reflect"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

func TestKeys(t *testing.T) {
	loose, pair := Recipe{Fold: true, Trim: true}, Recipe{Fields: []string{"a", "b"}}
	for _, c := range []struct {
		recipe Recipe
		parts  []string
		want   string
	}{
		{Recipe{}, []string{" A\t\\"}, " A\t\\"},
		{Recipe{Fold: true}, []string{" Ann@X.COM["}, " ann@x.com["},
		{Recipe{Trim: true}, []string{"\u200b A b\u00a0\t"}, "A b"},
		{loose, []string{"E\u0300VE "}, "ève"},
		{loose, []string{"STRAẞE\u00a0ΟΔΟΣ οδος"}, "strasse οδοσ οδοσ"},
		{loose, []string{"A\xff"}, "a\xff"},
		{pair, []string{"a\tb", "c"}, `a\tb` + "\tc"},
		{pair, []string{"a", `b\t` + "\n"}, "a\t" + `b\\t\n`},
	} {
		var parts [][]byte
		for _, part := range c.parts {
			parts = append(parts, []byte(part))
		}
		if got := c.recipe.AppendKey([]byte("e"), parts...); string(got) != "e"+c.want {
			t.Errorf("%q made %q, want %q", c.parts, got[1:], c.want)
		}
	}
}

// A stored key that is listed, and then looked up, is folded twice.
func TestFoldingTwiceChangesNothing(t *testing.T) {
	r := Recipe{Fold: true}
	for c := range rune(0x20000) {
		if !unicode.IsLetter(c) || unicode.Is(unicode.Han, c) {
			continue
		}
		once := r.AppendKey(nil, utf8.AppendRune(nil, c))
		if twice := r.AppendKey(nil, once); !bytes.Equal(once, twice) {
			t.Errorf("%U folds to %+q, and then to %+q", c, once, twice)
		}
	}
}

func FuzzPartsComeApartAsTheyWereJoined(f *testing.F) {
	f.Add([]byte("a\t\\"), []byte(`\t`))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		r := Recipe{Fields: []string{"a", "b"}}
		parts, err := r.Split(nil, r.AppendKey(nil, a, b))
		if err != nil || !bytes.Equal(parts[0], a) || !bytes.Equal(parts[1], b) {
			t.Errorf("%q and %q came apart as %q, error %v", a, b, parts, err)
		}
	})
}

// Stores hold this label, so it must never change.
const goldenLabel = `{"winnow_keys":1,"fields":["user","ad"],"fold":true,"trim":true,"time":"ts","window_ns":1000000000}`

func TestLabel(t *testing.T) {
	want := Recipe{Fields: []string{"user", "ad"}, Fold: true, Trim: true, Time: "ts", Window: time.Second}
	got, err := FromLabel([]byte(goldenLabel))
	if err != nil || !reflect.DeepEqual(got, want) || string(want.Label()) != goldenLabel {
		t.Errorf("read %+v with error %v, and wrote %s", got, err, want.Label())
	}
	if got, err := FromLabel([]byte("another program's")); err != nil || got.Label() != nil {
		t.Errorf("read %+v with error %v", got, err)
	}
	if _, err := FromLabel([]byte(`{"winnow_keys":2}`)); err == nil {
		t.Error("a later version was read")
	}
}

func FuzzFromLabel(f *testing.F) {
	f.Add([]byte(goldenLabel))
	f.Fuzz(func(t *testing.T, text []byte) {
		first, err := FromLabel(text)
		if err != nil {
			return
		}
		if again, err := FromLabel(first.Label()); err != nil || !again.Matches(&first) {
			t.Errorf("%+v became %+v, error %v", first, again, err)
		}
	})
}
