package memtable

import (
	"bytes"

	"github.com/winnow/winnow/kv"
)

// A directory finds a key's leaf among adjacent ones, several times as fast as the tree does.
type directory struct {
	prefix []byte // of all the cuts
	fences kv.Fences
	cuts   int
	leaves []*leaf
}

func newDirectory(cuts [][]byte) *directory {
	var bounds kv.Range
	if len(cuts) > 0 {
		bounds = kv.Range{Start: cuts[0], End: cuts[len(cuts)-1]}
	}
	return &directory{prefix: bounds.Start[:kv.SharedPrefix(bounds.Start, bounds.End)], fences: kv.AppendFences(nil, bounds, cuts), cuts: len(cuts)}
}

func directoryOf(leaves []*leaf) *directory {
	cuts := make([][]byte, len(leaves)-1)
	for i := range cuts {
		cuts[i] = leaves[i].End
	}
	d := newDirectory(cuts)
	d.leaves = leaves
	return d
}

// place returns how many of the cuts are not above key.
func (d *directory) place(key []byte) int {
	switch bytes.Compare(key[:min(len(key), len(d.prefix))], d.prefix) {
	case -1:
		return 0
	case 1:
		return d.cuts
	}
	return d.fences.Find(key)
}

// leafOf returns the leaf that holds key. A leaf that has been split leads on to
// its parts, so the directory of all is made again only once that has cost as much.
func (o *order) leafOf(key []byte) *leaf {
	if o.all == nil || o.detours > 4*len(o.all.leaves) {
		leaves := make([]*leaf, 0, o.leaves.Len())
		o.leaves.Ascend(func(l node) bool {
			leaves = append(leaves, l.leaf)
			return true
		})
		o.all, o.detours = directoryOf(leaves), 0
	}
	l := o.all.leaves[o.all.place(key)]
	for ; l.parts != nil; o.detours++ {
		l = l.parts.leaves[l.parts.place(key)]
	}
	return l
}
