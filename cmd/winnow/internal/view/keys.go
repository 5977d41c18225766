package view

import (
	"bytes"
	"slices"
	"sort"
	"strconv"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/kv"
)

// pageKeyBytes is the page's budget for the bytes that keys do not share.
const pageKeyBytes = 2 << 20

// A keyList gathers the stored keys that the page shows. The page lists each once,
// in order and without what it shares with the one before, so a long prefix costs nothing.
type keyList []*keyRef

// A keyRef marshals as its key's place in the finished list.
type keyRef struct {
	key   []byte
	index int
}

func (r *keyRef) MarshalJSON() ([]byte, error) {
	return strconv.AppendInt(nil, int64(r.index), 10), nil
}

type listedKey struct {
	Shared int     `json:"shared"`
	Rest   []byte  `json:"rest"`
	Cut    bool    `json:"cut,omitzero"` // Rest lacks the key's end
	At     float64 `json:"at"`           // the key's place on the axis
}

func (l *keyList) add(key []byte) *keyRef {
	ref := &keyRef{key: key}
	*l = append(*l, ref)
	return ref
}

// addRange gives nil for an end that is no bound.
func (l *keyList) addRange(r kv.Range) (bounds [2]*keyRef) {
	bounds[0] = l.add(r.Start)
	if len(r.End) > 0 {
		bounds[1] = l.add(r.End)
	}
	return bounds
}

// finish returns the list. If it is over budget the longest keys are cut, but
// never so far that two look alike.
func (l keyList) finish(place func(key []byte) float64) (list []listedKey) {
	slices.SortFunc(l, func(a, b *keyRef) int { return bytes.Compare(a.key, b.key) })
	var last []byte
	for _, ref := range l {
		if len(list) == 0 || !bytes.Equal(ref.key, last) {
			shared := kv.SharedPrefix(last, ref.key)
			list = append(list, listedKey{Shared: shared, Rest: ref.key[shared:], At: place(ref.key)})
		}
		ref.index, last = len(list)-1, ref.key
	}

	// kept is how much of a Rest stays: what the next key shares of it, and a tail.
	kept := func(i, tail int) int {
		if i+1 < len(list) {
			tail += max(list[i+1].Shared-list[i].Shared, 0)
		}
		return min(len(list[i].Rest), tail)
	}
	overBudget := func(tail int) bool {
		total := 0
		for i := range list {
			total += kept(i, tail)
		}
		return total > pageKeyBytes
	}
	const leastTail = 16
	tail := max(sort.Search(winnow.MaxKeyBytes+2, overBudget)-1, leastTail)
	for i := range list {
		n := kept(i, tail)
		list[i].Rest, list[i].Cut = list[i].Rest[:n], n < len(list[i].Rest)
	}
	return list
}
