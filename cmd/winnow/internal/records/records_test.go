package records

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/winnow/winnow/cmd/winnow/internal/recipe"
)

type result struct {
	header, label                string
	keys, values, texts, rejects []string
	times                        []int64
	expiries                     []time.Time
}

func fields(names ...string) recipe.Recipe { return recipe.Recipe{Fields: names} }

func readAll(src io.Reader, opts Options) (result, error) {
	opts.WantTexts, opts.WantValues = true, opts.Value != ""
	return collect(ReadFiles(context.Background(), []File{regular(src)}, opts))
}

// regular is a file whose reads reach the parser as they are, with nothing reading ahead.
func regular(src io.Reader) File {
	return File{Regular: true, Open: func() (io.ReadCloser, error) { return io.NopCloser(src), nil }}
}

func collect(batches iter.Seq2[*Batch, error]) (r result, _ error) {
	add := func(to []string, from [][]byte) []string {
		for _, b := range from {
			to = append(to, string(b))
		}
		return to
	}
	for b, err := range batches {
		if err != nil {
			return r, err
		}
		r.header += string(b.Header)
		r.keys, r.values, r.texts = add(r.keys, b.Keys), add(r.values, b.Values), add(r.texts, b.Texts)
		r.expiries, r.times = append(r.expiries, b.Expiries...), append(r.times, b.Times...)
		r.label += string(b.Label)
		for _, reject := range b.Rejects {
			r.rejects = append(r.rejects, string(reject.Text))
		}
	}
	return r, nil
}

// savings returns text as editors and systems save it.
func savings(text string) map[string]string {
	utf16 := func(order unicode.Endianness) string {
		s, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return s
	}
	return map[string]string{
		"clean":           text,
		"BOM":             "\ufeff" + text,
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(text, "\n", "\r"),
		"no last newline": strings.TrimSuffix(text, "\n"),
		"CR CR LF":        strings.ReplaceAll(text, "\n", "\r\r\n"),
		"empty rows":      "\n" + strings.ReplaceAll(text, "\n", "\n\n"),
	}
}

func TestSavedFilesGiveTheCleanResult(t *testing.T) {
	table := Options{Format: CSV, Key: fields("user_id"), Value: "name"}
	keys, values := []string{"007", " é "}, []string{"Ann", "B, b"}
	const rows = "Ann,007\n\"B, b\", é \n"
	for _, c := range []struct {
		name, text string
		opts       Options
		values     []string
	}{
		{"lines", "007\n é \n", Options{}, nil},
		{"csv", "name,user_id\n" + rows, table, values},
		{"header case and spaces", " Name ,User ID \n" + rows, table, values},
		{"title", "Users, 5\" wide\n,\nname,user_id\n" + rows, table, values},
		{"title that is the key's name", "User ID,\n,\nname,user_id\n" + rows, table, values},
		{"comments", "# from: a, b\n# to: c, d\nname,user_id\n" + rows, table, values},
		{"semicolons", "sep=;\nname;user_id\nAnn;007\nB, b; é \n;\n", table, values},
		{"a space after each comma", "user_id, name\n007, Ann\n é , \"B, b\"\n", table, values},
		{"all quoted", "\"name\",\"user_id\"\n\"Ann\",\"007\"\n\"B, b\",\" é \"\n", table, values},
		{"trailing separators", "name,user_id,\nAnn,007\n   \n\"B, b\", é ,,\n", table, values},
		{"tsv", "name\tuser_id\nAnn\t007\nB, b\t é \n", Options{Format: TSV, Key: fields("user_id"), Value: "name"}, values},
		{"details above", "Exported,2026-11-01\nBy,ann@example.com\nname,user_id\n" + rows, table, values},
		{"a title with a comma", "Users, May\nname,user_id\n" + rows, table, values},
		{"joined", "name,user_id\nAnn,007\nNAME,User ID\n\"B, b\", é \n", table, values},
		{"joined, with titles", "Users,\nname,user_id\nAnn,007\nUsers,\nname,user_id\n\"B, b\", é \n", table, values},
		{"joined, with a mark", "name,user_id\nAnn,007\n\ufeffname,user_id\n\"B, b\", é \n", table, values},
		{"joined, and laid out otherwise", "name,user_id\nAnn,007\nuser_id;name\n é ;B, b\n", table, values},
		{"joined lines", "007\n\ufeff é \n", Options{}, nil},
		{"NaN", `{"id":"007","n":"Ann","x":[NaN,-Infinity]}` + "\n" + `{"\u0069d":" é ","n":"B, b"}` + "\n", Options{Format: JSONL, Key: fields("id"), Value: "n"}, values},
		{"no header", rows, Options{Format: CSV, NoHeader: true, Key: fields("2"), Value: "1"}, values},
		{"jsonl", `{"u":{"id":"007"},"n":"Ann"}` + "\n" + `{"n":"B, b","u.id":" \u00e9 "}` + "\n", Options{Format: JSONL, Key: fields("u.id"), Value: "n"}, values},
	} {
		for saving, text := range savings(c.text) {
			for _, src := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
				got, err := readAll(src, c.opts)
				if err != nil || !slices.Equal(got.keys, keys) || !slices.Equal(got.values, c.values) {
					t.Errorf("%s, %s: keys %q, values %q, error %v", c.name, saving, got.keys, got.values, err)
				}
			}
		}
	}
}

func TestKeysAndTextsStayExact(t *testing.T) {
	long := strings.Repeat("x", 2*ordinaryBytes)
	for _, c := range []struct {
		text, header string
		opts         Options
		keys, texts  []string
	}{
		{"\t\n\xff\x00\na\rb\n" + long, "", Options{}, []string{"\t", "\xff\x00", "a\rb", long}, []string{"\t", "\xff\x00", "a\rb", long}},
		{"00fF\n", "", Options{HexKeys: true}, []string{"\x00\xff"}, []string{"00fF"}},
		{"t\n\"a\nb\",id\n\"x\r\n\ny\",\"1\"\"\"\r\n", "\"a\nb\",id", Options{Format: CSV, Key: fields("id")}, []string{`1"`}, []string{"\"x\r\n\ny\",\"1\"\"\""}},
		{"ID,id\n1,2\n", "ID,id", Options{Format: CSV, Key: fields("id")}, []string{"2"}, []string{"1,2"}},
		{"word,n\nword,15\n", "word,n", Options{Format: CSV, Key: fields("word")}, []string{"word"}, []string{"word,15"}},
		{"id,n\r\n\"a\r\nb\rc\",5\" disk\r\n", "id,n", Options{Format: CSV, Key: fields("id")}, []string{"a\r\nb\rc"}, []string{"\"a\r\nb\rc\",5\" disk"}},
		{"id\tn\n1\t\"a\nb\"\n", "id\tn", Options{Format: TSV, Key: fields("n")}, []string{"a\nb"}, []string{"1\t\"a\nb\""}},
		{"id\n", "id", Options{Format: CSV, Key: fields("id")}, nil, nil},
		{"", "", Options{Format: CSV, Key: fields("id")}, nil, nil},
		{"id\tn\n5\" disk\t\"a\" b\n", "id\tn", Options{Format: TSV, Key: fields("id")}, []string{`5" disk`}, []string{"5\" disk\t\"a\" b"}},
		{`{"id": 9007199254740993123}` + "\n" + `{"id":1.0}`, "", Options{Format: JSONL, Key: fields("id")}, []string{"9007199254740993123", "1.0"}, []string{`{"id": 9007199254740993123}`, `{"id":1.0}`}},
		{`{"@a*":"\ud83d\ude00\ufffd"}`, "", Options{Format: JSONL, Key: fields("@a*")}, []string{"😀\ufffd"}, []string{`{"@a*":"\ud83d\ude00\ufffd"}`}},
	} {
		got, err := readAll(strings.NewReader(c.text), c.opts)
		if err != nil || got.header != c.header || !slices.Equal(got.keys, c.keys) || !slices.Equal(got.texts, c.texts) {
			t.Errorf("%.50q: header %q, keys %.50q, texts %.50q, error %v", c.text, got.header, got.keys, got.texts, err)
		}
	}
}

func TestAKeyDoesNotDependOnOtherRecords(t *testing.T) {
	named, numbered := Options{Format: CSV, Key: fields("name")}, Options{Format: CSV, NoHeader: true, Key: fields("2")}
	semicolons := numbered
	semicolons.Separator = ';'
	const refused = ""
	for _, c := range []struct {
		header, row string
		opts        Options
		keys        map[string]string // by what comes before the row
	}{
		{"id, name\n", "1, Ann", named, map[string]string{"": "Ann", "2,Bob\n": "Ann", "2, Bob\n": "Ann"}},
		{"id, name\n", `1," Ann"`, named, map[string]string{"": " Ann", "2, Bob\n": " Ann"}},
		{"id,name\n", "1, Ann", named, map[string]string{"": " Ann", "2,Bob\n": " Ann", "2, Bob\n": " Ann"}},
		{"", "1, Ann", numbered, map[string]string{"": " Ann", "2,Bob\n": " Ann", "2, Bob\n": " Ann"}},
		{"", "1,5;Ann", numbered, map[string]string{"": refused, "2,Bob\n": "5;Ann", "2;Bob\n": "Ann"}},
		{"", "1,Ann", numbered, map[string]string{"": "Ann", "2;Bob\n": refused}},
		{"", `1;"Ann, B"`, numbered, map[string]string{"": "Ann, B", "2;Bob\n": "Ann, B"}},
		{"", "1,5;Ann", semicolons, map[string]string{"": "Ann", "2;Bob\n": "Ann"}},
	} {
		for before, want := range c.keys {
			text := c.header + before + c.row
			got, err := readAll(strings.NewReader(text), c.opts)
			switch {
			case want == refused:
				if err == nil || !strings.Contains(err.Error(), "--delimiter") {
					t.Errorf("%q: error %v", text, err)
				}
			case err != nil || got.keys[len(got.keys)-1] != want:
				t.Errorf("%q: keys %q, error %v", text, got.keys, err)
			}
		}
	}
}

func TestBadRecordComesAfterTheGoodOnes(t *testing.T) {
	defer func(n int) { maxRecordBytes = n }(maxRecordBytes)
	maxRecordBytes = 1 << 20
	table, object := Options{Format: CSV, Key: fields("id")}, Options{Format: JSONL, Key: fields("id")}
	for _, c := range []struct {
		text string
		opts Options
		good int
		want string
	}{
		{"a\n\nlong\n", Options{MaxKeyBytes: 3}, 1, "line 3: the key is too large"},
		{"a\n" + strings.Repeat("x", 2<<20), Options{}, 1, "line 2: the record is longer than 1 MiB"},
		{"0g\n", Options{HexKeys: true}, 0, "line 1: the key is not hexadecimal"},
		{"\x1f\x8b\x08\x00", Options{}, 0, "gzip"},
		{"id,n\n1,\"a\nb\"\n2\n", table, 1, "line 4: the row has 1 cells and the header 2"},
		{"id,n\n1,a,b\n", table, 0, "line 2: the row has 3 cells"},
		{"id,n\n1,a\n,b\n", table, 1, `line 3: the key's column, "id", is empty`},
		{"id,n\n1,a\n2,\"b\n3,c\n", table, 1, "line 3: a quoted cell is not closed"},
		{"id,n\n1,\"" + strings.Repeat("x\n", 1<<20), table, 0, "line 2: the record is longer than 1 MiB"},
		{"a,b\n1,2\n", table, 0, `line 1: no header has a column "id"; the input begins "a,b"`},
		{"a,b\n1,2\nid,3\n4,5\n", table, 0, "no header has a column"},
		{"id,id\n1,2\n", table, 0, "columns 1 and 2 are both named"},
		{"id,n\n", Options{Format: CSV, Key: fields("id"), Value: "v"}, 0, `no column "v", only ["id" "n"]`},
		{"1\n", Options{Format: CSV, NoHeader: true, Key: fields("2")}, 0, "line 1: the row has no column 2"},
		{"{\"id\":1}\n{\"id\":2", object, 1, "line 2: expected one JSON object a line: unexpected end"},
		{`[{"id":1}]`, object, 0, "a JSON array"},
		{"{\n  \"id\": 1\n}", object, 0, "objects of several lines"},
		{`{"id":1}{"id":2}`, object, 0, `unexpected "{\"id\":2}" at byte 9`},
		{`{"id":1,"id":2}`, object, 0, `the field "id" twice`},
		{`{"id":""}`, object, 0, `the key's field, "id", is empty`},
		{`{"id":NaN}`, object, 0, `field "id" is NaN`},
		{`{"id":1,"a":` + strings.Repeat("[", 1<<19), object, 0, "nested more than"},
		{"{\"id\":1}\n{\"id\":2,\"n\":\"\xe9\"}", object, 1, "line 2: the text is not UTF-8"},
		{`{"ID":1}`, object, 0, `no field "id", only ["ID"]`},
		{`{"id":null}`, object, 0, `field "id" is null`},
		{`{"id":"\ud800"}`, object, 0, "half a character"},
		{`{"id":"\ud800\u0041"}`, object, 0, "half a character"},
	} {
		got, err := readAll(strings.NewReader(c.text), c.opts)
		if err == nil || !strings.Contains(err.Error(), c.want) || len(got.keys) != c.good {
			t.Errorf("%.40q: %d records, then %v; want %d, then %s", c.text, len(got.keys), err, c.good, c.want)
		}
	}
}

func TestFailedReadYieldsNoHalfRecord(t *testing.T) {
	broken := errors.New("broken")
	got, err := readAll(io.MultiReader(strings.NewReader("a\nhal"), iotest.ErrReader(broken)), Options{})
	if !errors.Is(err, broken) || !slices.Equal(got.keys, []string{"a"}) {
		t.Errorf("keys %q, error %v", got.keys, err)
	}
}

func TestSlowPipeIsAnsweredAtOnceAndCanBeCancelled(t *testing.T) {
	for format, text := range map[Format]string{Lines: "a\n", CSV: "id\na\n\"b\n", JSONL: "{\"id\":\"a\"}\n{"} {
		ctx, cancel := context.WithCancel(t.Context())
		r, w := io.Pipe()
		go func() { _, _ = io.WriteString(w, text) }()
		var last error
		for b, err := range Read(ctx, r, Options{Format: format, Key: fields("id")}) {
			last = err
			if err == nil && len(b.Keys) > 0 {
				cancel()
			}
		}
		if !errors.Is(last, context.Canceled) {
			t.Errorf("%s: ended with %v", format, last)
		}
		cancel()
		_ = w.Close()
	}
}

func TestBatchesAreReusedWithoutMixingRecords(t *testing.T) {
	var want []string
	for i := range 300_000 {
		want = append(want, fmt.Sprint("key", i))
	}
	got, err := collect(Read(t.Context(), strings.NewReader(strings.Join(want, "\n")), Options{}))
	if err != nil || !slices.Equal(got.keys, want) {
		t.Errorf("%d keys, error %v", len(got.keys), err)
	}
}

func TestDumpRoundTripsAndEveryCutIsNoticed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	want := result{
		label:    "\xfflabel",
		keys:     []string{"", "\xff\x00", "<é>\n\u2028\ufffd"},
		values:   []string{"\xc3", "", "\x00\"\\"},
		expiries: []time.Time{{}, time.UnixMilli(random.Int64N(1 << 42)), time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)},
	}
	var dump bytes.Buffer
	w, err := NewDumpWriter(&dump, []byte(want.label))
	for i, key := range want.keys {
		err = errors.Join(err, w.Write([]byte(key), []byte(want.values[i]), want.expiries[i]))
	}
	if err := errors.Join(err, w.Finish()); err != nil {
		t.Fatal(err)
	}
	text := dump.String()
	got, err := readAll(strings.NewReader(text), Options{Format: Dump})
	if err != nil || got.label != want.label || !slices.Equal(got.keys, want.keys) || !slices.Equal(got.values, want.values) ||
		!slices.EqualFunc(got.expiries, want.expiries, time.Time.Equal) {
		t.Errorf("got %+v, error %v", got, err)
	}
	for n := range len(text) - 1 {
		if _, err := readAll(strings.NewReader(text[:n]), Options{Format: Dump}); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("cut at %d: %v", n, err)
		}
	}
	lines := strings.SplitAfter(text, "\n")
	for want, text := range map[string]string{
		"holds 2 records, but 3": lines[0] + strings.Join(lines[2:], ""),
		"more after the end":     text + text,
		"has version 3":          `{"winnow_dump":3}`,
		`needs either "label"`:   `{"winnow_dump":2}`,
		`needs either "value"`:   lines[0] + `{"key":"a"}`,
	} {
		if _, err := readAll(strings.NewReader(text), Options{Format: Dump}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// FuzzRead checks that no input panics, and that printing records under their
// header and reading them again gives the same keys.
func FuzzRead(f *testing.F) {
	formats := []Format{Lines, CSV, TSV, JSONL, Dump}
	for i, seed := range []string{"a\r\nb", "t\nn;id\n\"a\nb\";1\n", "id\tn\n1\t\"\n", `{"id":1}`, `{"winnow_dump":1}`} {
		f.Add(seed, uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, format uint8) {
		opts := Options{Format: formats[int(format)%len(formats)], Key: fields("id")}
		first, err := readAll(strings.NewReader(text), opts)
		if err != nil || opts.Format == Dump || strings.ContainsAny(first.header+strings.Join(first.texts, ""), "\r"+byteOrderMark) {
			return // at a record's ends these would be read as no part of it
		}
		opts.Skip = new(0)
		again, err := readAll(strings.NewReader("\n"+first.header+"\n"+strings.Join(first.texts, "\n")), opts)
		if err != nil && strings.Contains(err.Error(), "--") {
			return // rows that were laid out anew may be ambiguous
		}
		if err != nil || !slices.Equal(again.keys, first.keys) {
			t.Errorf("keys %q became %q, error %v", first.keys, again.keys, err)
		}
	})
}

// FuzzReadInPieces checks that where reads end changes neither records nor errors.
func FuzzReadInPieces(f *testing.F) {
	formats := []Format{Lines, CSV, TSV, JSONL}
	for i, seed := range []string{"a\rb\r", "id,n\r\n1,\"a\r\nb\"\r\n\r\n2\r3,c", "id\tn\n1\t\"\n2\t\"", "{\"id\":1}\r\n{"} {
		f.Add(seed, uint8(i), i%2 == 1, false)
	}
	f.Fuzz(func(t *testing.T, text string, format uint8, rejects, noHeader bool) {
		opts := Options{Format: formats[int(format)%len(formats)], Key: fields("id"), WantRejects: rejects, NoHeader: noHeader}
		if noHeader {
			opts.Key = fields("2")
		}
		whole, wholeErr := readAll(strings.NewReader(text), opts)
		if wholeErr != nil && strings.HasPrefix(wholeErr.Error(), "the input is") {
			return // a packed file is known by its first read
		}
		pieces, piecesErr := readAll(iotest.OneByteReader(strings.NewReader(text)), opts)
		if !reflect.DeepEqual(whole, pieces) || fmt.Sprint(wholeErr) != fmt.Sprint(piecesErr) {
			t.Errorf("whole: %+v, %v\nin pieces: %+v, %v", whole, wholeErr, pieces, piecesErr)
		}
	})
}
