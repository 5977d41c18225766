package records

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

func TestAmbiguousTableNamesTheFlagThatSettlesIt(t *testing.T) {
	byID, bySecond := Options{Format: CSV, Key: fields("id")}, Options{Format: CSV, NoHeader: true, Key: fields("2")}
	tabs := Options{Format: TSV, Key: fields("id")}
	skip := func(n int) func(*Options) { return func(o *Options) { o.Skip = &n } }
	divide := func(c byte) func(*Options) { return func(o *Options) { o.Separator = c } }
	noQuotes := func(o *Options) { o.NoQuotes = true }
	asRecord := func(o *Options) { o.NoHeader, o.Skip, o.Key = true, new(1), fields("1") }
	const strayQuotes = "id\tn\na\t\"x\nb\ty\nc\tz\"\nd\tw\n"
	for _, c := range []struct {
		text   string
		opts   Options
		flag   string
		settle func(*Options)
		keys   string
	}{
		{strayQuotes, tabs, "--no-quotes", noQuotes, "a b c d"},
		{strayQuotes, tabs, "--format csv --delimiter tab", func(o *Options) { o.Format, o.Separator = CSV, '\t' }, "a d"},
		{"id,n\na,\"x\" y\n", byID, "--no-quotes", noQuotes, "a"},
		{"id,n\na,\"x\nb,y\n", byID, "--no-quotes", noQuotes, "a b"},
		{"n,id\n1, \"a\"\n", byID, "--no-quotes", noQuotes, ` "a"`},
		{"x;a;1,25\ny;b;2,25\n", bySecond, "--delimiter", divide(';'), "a b"},
		{"x|a\n", bySecond, "--delimiter", divide('|'), "a"},
		{"id,x;id\n1,2;a\n", byID, "--delimiter", divide(';'), "a"},
		{"n:id\n1:a\n", byID, "--delimiter", divide(':'), "a"},
		{"Order,id\n\nid,n\na,1\n", byID, "--skip 2", skip(2), "a"},
		{"Order,id\nRows,2\nid,n\na,1\n", byID, "--skip 2", skip(2), "a"},
		{"Order,id\n\nid,2025,2026\na,1,2\n", byID, "--skip 2", skip(2), "a"},
		{"id,kind\na,id\n", byID, "--skip 0", skip(0), "a"},
		{"Users,May\nid,n\na,1\n", byID, "--skip 1", skip(1), "a"},
		{"\"Best of\nid,n\na,1\n", byID, "--skip", skip(1), "a"},
		{"id\na\nid\n", byID, "--no-header --key 1 --skip 1", asRecord, "a id"},
		{"id,n\na,1\nn,id,x\n", byID, "--no-header --skip 1", asRecord, "a n"},
		{"id\n\xfc\n", byID, "--encoding", func(o *Options) { o.Encoding = charmap.Windows1252 }, "ü"},
		{"\xfc,id\n1,a\n", byID, "--encoding", func(o *Options) { o.Encoding = charmap.Windows1252 }, "a"},
		{"i\x00d\x00\n\x00a\x00", byID, "--encoding", func(o *Options) { o.Encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM) }, "a"},
	} {
		for _, rejects := range []bool{false, true} {
			opts := c.opts
			opts.WantRejects = rejects
			got, err := readAll(strings.NewReader(c.text), opts)
			if rejects && err == nil && len(got.rejects) > 0 && c.flag == "--no-quotes" && len(got.keys) == 0 {
				continue // a bad record of one line can be passed over
			}
			if err == nil || !strings.Contains(err.Error(), c.flag) {
				t.Errorf("%q: keys %q, error %v; want %s", c.text, got.keys, err, c.flag)
			}
		}
		c.settle(&c.opts)
		got, err := readAll(strings.NewReader(c.text), c.opts)
		if err != nil || strings.Join(got.keys, " ") != c.keys {
			t.Errorf("%q with %s: keys %q, error %v", c.text, c.flag, got.keys, err)
		}
	}
}

func TestEncodings(t *testing.T) {
	opts := Options{Format: CSV, Key: fields("id"), Encoding: japanese.ShiftJIS}
	for saving, text := range savings("id\né\n") {
		if !strings.HasPrefix(saving, "UTF") && saving != "BOM" {
			continue
		}
		if got, err := readAll(strings.NewReader(text), opts); err != nil || !slices.Equal(got.keys, []string{"é"}) {
			t.Errorf("%s did not name the encoding: keys %q, error %v", saving, got.keys, err)
		}
	}
	if got, err := readAll(strings.NewReader("id\n\x82\xa0\n\xff\n"), opts); err == nil || !slices.Equal(got.keys, []string{"あ"}) {
		t.Errorf("keys %q, error %v", got.keys, err)
	}
}

func TestHeaderIsFoundAmongRowsFarDown(t *testing.T) {
	for _, name := range []string{"user", "почта", "état"} {
		rows := strings.Repeat("1,"+name+"\n", 2*maxTitleLines)
		text := name + ",role\n" + rows + "Role, " + strings.ToUpper(name) + "\nx, 2\n"
		got, err := readAll(strings.NewReader(text), Options{Format: CSV, Key: fields(name)})
		if err != nil || len(got.keys) != 2*maxTitleLines+1 || got.texts[2*maxTitleLines] != "2,x" {
			t.Errorf("%s: %q, error %v", name, got.texts, err)
		}
	}
}

func readTables(t *testing.T, opts Options, texts ...string) (result, error) {
	var files []File
	for _, text := range texts {
		files = append(files, regular(strings.NewReader(text)))
	}
	return collect(ReadFiles(t.Context(), files, opts))
}

func TestLaterTablesArePrintedUnderTheFirstHeader(t *testing.T) {
	opts := Options{Format: CSV, Key: fields("id"), WantTexts: true}
	got, err := readTables(t, opts, "", "id,n\n1,a", "N;ID\nb,\"c\";2\n\"d\";3\n", "id, n\n4, e\n", "id,n\n")
	if want := []string{"1,a", `2,"b,""c"""`, `3,"d"`, "4,e"}; err != nil || got.header != "id,n" || !slices.Equal(got.texts, want) {
		t.Errorf("%q, then %q, error %v", got.header, got.texts, err)
	}
	other := []string{"id,n\n1,a\n", "x,id,n\n0,2,b\n"}
	if _, err := readTables(t, opts, other...); err == nil || !strings.Contains(err.Error(), "cannot be printed under") {
		t.Errorf("other columns: %v", err)
	}
	opts.WantTexts = false
	if got, err := readTables(t, opts, other...); err != nil || !slices.Equal(got.keys, []string{"1", "2"}) {
		t.Errorf("other columns, not printed: keys %q, error %v", got.keys, err)
	}
}

func TestRejectsAreKeptAsTheyCame(t *testing.T) {
	opts := Options{Format: CSV, Key: fields("id"), WantRejects: true, MaxKeyBytes: 3}
	opts.Key.Trim = true
	bad := []string{"2", "3,a,b", " ,\"c\r\nd\"", `4,"e"f`, "long,g"}
	got, err := readAll(strings.NewReader("id,n\n1,a\n"+strings.Join(bad, "\n")+"\n5,b\n"), opts)
	if err != nil || !slices.Equal(got.keys, []string{"1", "5"}) || !slices.Equal(got.rejects, bad) {
		t.Errorf("keys %q, rejects %q, error %v", got.keys, got.rejects, err)
	}
}

// FuzzRow holds a row's cells to those of package csv, wherever that reads it.
func FuzzRow(f *testing.F) {
	f.Add(`a,"b,""c""",, d,""`)
	f.Fuzz(func(t *testing.T, text string) {
		var r row
		err := r.split([]byte(text), dialect{separator: ',', quoting: strictQuotes}, maxColumns, nil)
		want, csvErr := csv.NewReader(strings.NewReader(text)).Read()
		if csvErr != nil || strings.ContainsAny(text, "\r\n") {
			return
		}
		var got []string
		for i := range r.cells {
			got = append(got, string(r.content(i)))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	})
}
