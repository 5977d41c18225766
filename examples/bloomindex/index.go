package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bloom"
)

const (
	fieldCount = 16
	// signatureBits is the least that a bloom.Filter has: one cache line.
	signatureBits = 512
)

// A record is stored as its fields, four bytes each, and then a body that is not indexed.
type record struct {
	fields [fieldCount]uint32
	body   []byte
}

func (r record) encode() (data []byte) {
	for _, value := range r.fields {
		data = binary.BigEndian.AppendUint32(data, value)
	}
	return append(data, r.body...)
}

// A condition asks that a field have a value.
type condition struct {
	field int
	value uint32
}

// digest takes in the field, so that the same value in another sets other bits.
func (c condition) digest() bloom.Digest {
	return bloom.DigestUint64(uint64(c.field)<<32 | uint64(c.value))
}

func meetsAll(encoded []byte, conditions []condition) bool {
	return !slices.ContainsFunc(conditions, func(c condition) bool { return binary.BigEndian.Uint32(encoded[4*c.field:]) != c.value })
}

// A table holds records numbered from 0. Each has a signature, a filter of its
// fields, which is stored with it and also kept in memory.
type table struct {
	db         *winnow.DB
	signatures []bloom.Filter
}

const recordPrefix, signaturePrefix = "record/", "signature/"

func keyOf(prefix string, id int) []byte {
	return binary.BigEndian.AppendUint64([]byte(prefix), uint64(id))
}

// loadTable reads the signatures, and no record.
func loadTable(db *winnow.DB) (*table, error) {
	t := &table{db: db}
	it := db.Scan(winnow.Prefix([]byte(signaturePrefix)))
	for _, stored := range it.All() {
		var signature bloom.Filter
		if err := signature.UnmarshalBinary(stored); err != nil {
			return nil, errors.Join(fmt.Errorf("signature %d: %w", len(t.signatures), err), it.Close())
		}
		t.signatures = append(t.signatures, signature)
	}
	return t, it.Close()
}

func (t *table) insert(r record) error {
	signature, err := bloom.NewFromBits(signatureBits, fieldCount)
	if err != nil {
		return err
	}
	for field, value := range r.fields {
		signature.AddDigest(condition{field, value}.digest())
	}
	stored, err := signature.MarshalBinary()
	if err != nil {
		return err
	}
	var both winnow.Batch
	both.Put(keyOf(recordPrefix, len(t.signatures)), r.encode())
	both.Put(keyOf(signaturePrefix, len(t.signatures)), stored)
	if err := t.db.Apply(&both); err != nil {
		return err
	}
	t.signatures = append(t.signatures, *signature)
	return nil
}

type answer struct {
	ids         []int
	recordsRead int
}

// search reads only the records whose signatures pass every condition. It checks
// each again, since a signature can only say "maybe".
func (t *table) search(conditions []condition) (a answer, err error) {
	var digests []bloom.Digest
	for _, c := range conditions {
		digests = append(digests, c.digest())
	}
	var encoded []byte
	for id := range t.signatures {
		if slices.ContainsFunc(digests, func(d bloom.Digest) bool { return !t.signatures[id].MayContainDigest(d) }) {
			continue
		}
		encoded, err = t.db.AppendValue(encoded[:0], keyOf(recordPrefix, id))
		if err != nil {
			return a, err
		}
		a.recordsRead++
		if meetsAll(encoded, conditions) {
			a.ids = append(a.ids, id)
		}
	}
	return a, nil
}

// scan answers the same question by reading every record.
func (t *table) scan(conditions []condition) (a answer, err error) {
	it := t.db.Scan(winnow.Prefix([]byte(recordPrefix)))
	for _, encoded := range it.All() {
		if meetsAll(encoded, conditions) {
			a.ids = append(a.ids, a.recordsRead)
		}
		a.recordsRead++
	}
	return a, it.Close()
}
