package bench

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
)

// KeyShape is a kind of key.
type KeyShape string

// The key shapes. Counters and sorted keys are loaded in key order, rows a column
// at a time, and the others in random order.
const (
	RandomKeys  KeyShape = "random"  // 16 random bytes
	SortedKeys  KeyShape = "sorted"  // 16 bytes, spread as random ones are
	UUIDKeys    KeyShape = "uuid"    // a version 4 UUID as 36 characters
	CounterKeys KeyShape = "counter" // 8 bytes, big-endian
	PrefixKeys  KeyShape = "prefix"  // a shared 25-byte prefix and 16 hex digits
	URLKeys     KeyShape = "url"     // one of 500 long prefixes and 16 hex digits
	RowKeys     KeyShape = "rows"    // a row's 16 random bytes and a column's number in 4
)

// MaxRowCells is the most cells that a row may have.
const MaxRowCells = 1<<16 - 1

// ValueShape is a kind of value.
type ValueShape string

// The value shapes.
const (
	HalfValues  ValueShape = "half"  // random bytes and a copy of them, so they compress to half
	JSONValues  ValueShape = "json"  // event records, of about the size asked for
	NoiseValues ValueShape = "noise" // random bytes, which do not compress
)

const (
	// MaxValueBytes is the largest value for which the harness keeps its own
	// memory small. Beyond it, the harness holds 128 values.
	MaxValueBytes = 64 << 10
	// MaxLargeValueBytes is the largest value a workload may have.
	MaxLargeValueBytes = 1 << 20
)

// A Workload says what a store is loaded with. Equal workloads give equal data.
type Workload struct {
	Name       string     `json:"name"`
	Keys       int        `json:"keys"`
	KeyShape   KeyShape   `json:"key_shape,omitempty"`
	ValueShape ValueShape `json:"value_shape"`
	ValueBytes int        `json:"value_bytes"` // 0 is empty values
	// RowCells is how many of the keys share a row, for RowKeys. 0 is 1.
	RowCells int    `json:"row_cells,omitempty"`
	Seed     uint64 `json:"seed"`
	// KeyList, if set, takes the place of KeyShape: its first Keys keys are
	// loaded, in order. They must be distinct.
	KeyList [][]byte `json:"-"`
}

// Workloads returns the named workloads. The first four are the standard race;
// the next three look for cliffs, and the last three are of rows.
func Workloads() []Workload {
	return []Workload{
		{Name: "random", Keys: 4_000_000, KeyShape: RandomKeys, ValueShape: HalfValues, ValueBytes: 100},
		{Name: "url", Keys: 4_000_000, KeyShape: URLKeys, ValueShape: JSONValues, ValueBytes: 150},
		{Name: "uuid", Keys: 20_000_000, KeyShape: UUIDKeys, ValueShape: HalfValues},
		{Name: "prefix", Keys: 4_000_000, KeyShape: PrefixKeys, ValueShape: HalfValues, ValueBytes: 1000},
		{Name: "sequential", Keys: 4_000_000, KeyShape: CounterKeys, ValueShape: HalfValues, ValueBytes: 100},
		{Name: "tiny", Keys: 10_000, KeyShape: RandomKeys, ValueShape: HalfValues, ValueBytes: 100},
		{Name: "large", Keys: 20_000, KeyShape: RandomKeys, ValueShape: HalfValues, ValueBytes: MaxValueBytes},
		{Name: "rows-1", Keys: 4_000_000, KeyShape: RowKeys, RowCells: 1, ValueShape: HalfValues, ValueBytes: 100},
		{Name: "rows-8", Keys: 4_000_000, KeyShape: RowKeys, RowCells: 8, ValueShape: HalfValues, ValueBytes: 100},
		{Name: "rows-1000", Keys: 4_000_000, KeyShape: RowKeys, RowCells: 1000, ValueShape: HalfValues, ValueBytes: 100},
	}
}

// String describes the workload in a few words.
func (w Workload) String() string {
	keys := map[KeyShape]string{
		RandomKeys:  "random 16-byte keys",
		SortedKeys:  "16-byte keys in order",
		UUIDKeys:    "UUIDs",
		CounterKeys: "big-endian counters",
		PrefixKeys:  "keys that share a 25-byte prefix",
		URLKeys:     "URL-like keys",
		RowKeys:     "cells in rows of " + humanize.Comma(int64(max(w.RowCells, 1))),
		"":          "given keys",
	}[w.KeyShape]
	values := fmt.Sprintf("half-compressible %d-byte values", w.ValueBytes)
	switch {
	case w.ValueBytes == 0:
		values = "empty values"
	case w.ValueShape == NoiseValues:
		values = fmt.Sprintf("incompressible %d-byte values", w.ValueBytes)
	case w.ValueShape == JSONValues:
		values = fmt.Sprintf("JSON values of about %d bytes", w.ValueBytes)
	}
	return fmt.Sprintf("%s %s, %s", humanize.Comma(int64(w.Keys)), keys, values)
}

// Validate reports what is wrong with the workload.
func (w Workload) Validate() error {
	shapes := []KeyShape{RandomKeys, SortedKeys, UUIDKeys, CounterKeys, PrefixKeys, URLKeys, RowKeys}
	valueShapes := []ValueShape{HalfValues, JSONValues, NoiseValues}
	switch {
	case w.Keys < 1 || w.Keys > 2e9:
		return fmt.Errorf("the number of keys is %d; it must be from 1 to 2,000,000,000", w.Keys)
	case w.KeyList != nil && w.KeyShape != "":
		return errors.New("a workload takes a key shape or a list of keys, not both")
	case w.KeyList != nil && w.Keys > len(w.KeyList):
		return fmt.Errorf("%d keys were asked for, but only %d were given", w.Keys, len(w.KeyList))
	case w.KeyList == nil && !slices.Contains(shapes, w.KeyShape):
		return fmt.Errorf("key shape %q is unknown; choose from %v", w.KeyShape, shapes)
	case w.RowCells < 0 || w.RowCells > MaxRowCells:
		return fmt.Errorf("a row of %d cells is out of range; it must have from 1 to %d", w.RowCells, MaxRowCells)
	case w.ValueBytes < 0 || w.ValueBytes > MaxLargeValueBytes:
		return fmt.Errorf("the value size is %d bytes; it must be from 0 to %d", w.ValueBytes, MaxLargeValueBytes)
	case w.ValueBytes > 0 && !slices.Contains(valueShapes, w.ValueShape):
		return fmt.Errorf("value shape %q is unknown; choose from %v", w.ValueShape, valueShapes)
	}
	return nil
}
