package bloom_test

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"encoding/json"
	"encoding/xml"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/winnow/winnow/bloom"
)

type codec struct {
	name   string
	encode func(any) ([]byte, error)
	decode func([]byte, any) error
}

var codecs = []codec{
	{"json", json.Marshal, json.Unmarshal},
	{"xml", xml.Marshal, xml.Unmarshal},
	{"indented xml", func(v any) ([]byte, error) { return xml.MarshalIndent(v, "", "\t") }, xml.Unmarshal},
	{"gob", func(v any) ([]byte, error) {
		var stream bytes.Buffer
		err := gob.NewEncoder(&stream).Encode(v)
		return stream.Bytes(), err
	}, func(data []byte, v any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(v) }},
}

// A holder has a T in every place that an encoder treats differently.
type holder[T any] struct {
	XMLName    xml.Name `xml:"holder" json:"-"`
	Value      T
	Pointer    *T
	Nil        *T
	Attribute  T    `xml:",attr"`
	Array      [1]T `xml:"-"` // encoding/xml decodes neither arrays nor maps
	Slice      []T
	Pointers   []*T
	Map        map[string]T  `xml:"-"`
	PointerMap map[string]*T `xml:"-"`
}

// roundTrip puts value through every encoder, and gives each copy to check.
func roundTrip[T any](t *testing.T, value *T, check func(*testing.T, *T)) {
	in := holder[T]{
		Value: *value, Pointer: value, Attribute: *value, Array: [1]T{*value}, Slice: []T{*value}, Pointers: []*T{value},
		Map: map[string]T{"k": *value}, PointerMap: map[string]*T{"k": value},
	}
	for _, c := range codecs {
		for how, source := range map[string]any{"addressable": &in, "by value": in} {
			t.Run(c.name+"/"+how, func(t *testing.T) {
				data, err := c.encode(source)
				succeed(t, err)
				var out holder[T]
				succeed(t, c.decode(data, &out))
				if out.Nil != nil || len(out.Slice) != 1 || len(out.Pointers) != 1 {
					t.Fatalf("decoded %+v", out)
				}
				copies := []*T{&out.Value, out.Pointer, &out.Attribute, &out.Slice[0], out.Pointers[0]}
				if c.name == "json" || c.name == "gob" {
					copies = append(copies, &out.Array[0], new(out.Map["k"]), out.PointerMap["k"])
				}
				for _, decoded := range copies {
					check(t, decoded)
				}
			})
		}
	}
	t.Run("text", func(t *testing.T) {
		decoded := new(T)
		from, marshals := any(*value).(encoding.TextMarshaler)
		to, unmarshals := any(decoded).(encoding.TextUnmarshaler)
		if !marshals || !unmarshals {
			t.Fatal("it has no text form")
		}
		text, err := from.MarshalText()
		succeed(t, err)
		succeed(t, to.UnmarshalText(text))
		check(t, decoded)
	})
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type filterOf[T any] interface {
	*T
	encoding.BinaryMarshaler
	TestAndAddString(string) bool
}

func filterRoundTrips[T any, F filterOf[T]](f F, err error) func(*testing.T) {
	return func(t *testing.T) {
		succeed(t, err)
		f.TestAndAddString("wheat")
		want, err := f.MarshalBinary()
		succeed(t, err)
		roundTrip(t, f, func(t *testing.T, decoded *T) {
			got, err := F(decoded).MarshalBinary()
			succeed(t, err)
			if !bytes.Equal(got, want) || !F(decoded).TestAndAddString("wheat") || F(decoded).TestAndAddString("chaff") {
				t.Error("the copy differs")
			}
		})
		t.Run("a zero filter stays zero", func(t *testing.T) { zeroRoundTrips(t, *f) })
		t.Run("an object is no filter", func(t *testing.T) {
			if json.Unmarshal([]byte(`{}`), new(T)) == nil {
				t.Error("{} was taken for a filter")
			}
		})
		t.Run("MarshalBinary needs a filter", func(t *testing.T) {
			if _, err := F(new(T)).MarshalBinary(); err == nil {
				t.Error("a zero filter was stored")
			}
			defer func() {
				if _, ok := recover().(runtime.Error); !ok {
					t.Error("a nil pointer did not panic")
				}
			}()
			_, _ = F(nil).MarshalBinary()
		})
	}
}

// zeroRoundTrips decodes over a filter that is in use, which must become zero too.
func zeroRoundTrips[T any](t *testing.T, used T) {
	for _, c := range codecs {
		in, out := holder[T]{Pointer: new(T), Slice: make([]T, 1)}, holder[T]{Value: used, Attribute: used}
		if c.name == "gob" { // it leaves out a zero field, and asks anything else for its stored form
			type unused struct {
				Name string
				Seen T
			}
			data, err := c.encode(&unused{Name: "Ada"})
			succeed(t, err)
			succeed(t, c.decode(data, new(unused)))
			continue
		}
		data, err := c.encode(in)
		succeed(t, err)
		succeed(t, c.decode(data, &out))
		out.XMLName = in.XMLName
		if !reflect.DeepEqual(in, out) {
			t.Errorf("%s: %s became %+v", c.name, data, out)
		}
	}
}

func TestEveryKindRoundTripsInEveryEncoder(t *testing.T) {
	t.Run("plain", filterRoundTrips(bloom.New(100, 0.01)))
	t.Run("concurrent", filterRoundTrips(bloom.NewConcurrent(100, 0.01)))
	t.Run("growing", filterRoundTrips(bloom.NewGrowing(100, 0.01)))
	t.Run("windowed", filterRoundTrips(bloom.NewWindowed(100, 0.01, time.Hour, nil)))
	t.Run("counting", filterRoundTrips(bloom.NewCounting(100, 0.01)))
}

func TestADigestRoundTripsInEveryEncoder(t *testing.T) {
	want := bloom.DigestString("wheat")
	roundTrip(t, &want, func(t *testing.T, got *bloom.Digest) {
		if *got != want {
			t.Errorf("got %v, want %v", *got, want)
		}
	})
}
