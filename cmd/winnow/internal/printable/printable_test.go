package printable

import "testing"

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ in, key, text string }{
		{"plain é 日本 \"q\"", "plain é 日本 \"q\"", "plain é 日本 \"q\""},
		{"a\tb\nc", `a\tb\nc`, "a\tb\nc"},
		{"\x1b[2J\r\x00\xff", `\x1b[2J\r\x00\xff`, `\x1b[2J\r\x00\xff`},
		{"\u009b\u202e", `\u009b\u202e`, `\u009b\u202e`},
		{`a\x00`, `a\\x00`, `a\x00`},
	} {
		if got := Key([]byte(c.in)); got != c.key {
			t.Errorf("Key(%q) = %s, want %s", c.in, got, c.key)
		}
		if got := string(AppendText(nil, []byte(c.in))); got != c.text {
			t.Errorf("AppendText(%q) = %s, want %s", c.in, got, c.text)
		}
	}
}

func TestShortCutsBetweenCharacters(t *testing.T) {
	if got := Short([]byte("日本語"), 7); got != "日本…" {
		t.Errorf("got %s", got)
	}
}
