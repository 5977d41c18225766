package bench

import (
	"bytes"
	"fmt"
)

// OpKind is what an Op does, and what answer it expects.
type OpKind uint8

// The kinds of Op.
const (
	OpMiss   OpKind = iota // the key must be absent
	OpHit                  // the key must have its value
	OpPut                  // store the key's value
	OpModify               // no longer sent: a read and its update come as an OpHit and an OpPut
	OpDelete               // delete the key
	OpSeek                 // a scan from the key must meet it first, then take Steps steps
	OpFirst                // a scan from the store's start must meet the key first

	// Only a PrefixReader is sent these. Their key is a row's prefix.
	OpNoRow // no key may have the prefix
	OpRow   // a scan of the prefix must give Slot cells, whose columns count up from 0
)

// An Op is one operation of a Script. It holds no pointers, so C can read it.
type Op struct {
	Start, End uint32 // of its key, in Script.Keys
	Slot       uint16 // of its key's value
	Kind       OpKind
	Steps      uint8
}

// A Script is a list of operations, made before the clock starts.
type Script struct {
	Ops    []Op
	Keys   []byte
	Values *Values

	// joined counts the Ops that are timed as part of the one before them.
	joined int
}

// Key returns op's key.
func (s *Script) Key(op Op) []byte { return s.Keys[op.Start:op.End] }

// add records an operation on the key that was just appended to s.Keys, giving keys.
func (s *Script) add(kind OpKind, keys []byte, steps int) {
	op := Op{Start: uint32(len(s.Keys)), End: uint32(len(keys)), Kind: kind, Steps: uint8(steps)}
	s.Keys = keys
	op.Slot = slotOf(Digest(s.Key(op)))
	s.Ops = append(s.Ops, op)
}

// last returns the Op that was added last.
func (s *Script) last() *Op { return &s.Ops[len(s.Ops)-1] }

// WrongAnswer returns the error for an Op that did not get what it expects.
func (s *Script) WrongAnswer(op Op) error {
	problem := "a scan for %q gave a wrong key or value, or ended early"
	switch op.Kind {
	case OpMiss:
		problem = "%q was found, but is not stored"
	case OpNoRow:
		problem = "the row %q was found, but is not stored"
	case OpHit:
		problem = "%q was stored, but is missing or has another value"
	}
	return fmt.Errorf("%w: "+problem, ErrWrongAnswer, s.Key(op))
}

// A Tally sums up a set of entries, in any order.
type Tally struct {
	Entries     uint64
	KeyDigests  uint64 // the sum of each key's Digest
	WrongValues uint64
}

// A Player runs the timed loops and checks their answers. A Reader that is also
// a Player takes the place of the harness's own, so that an engine written in C
// is not charged a cgo call for each operation.
type Player interface {
	// Play runs ops, which are some of s.Ops, up to the first wrong answer.
	Play(s *Script, ops []Op) error
	// ScanAll reads every key and value in the store.
	ScanAll(values *Values, backward bool) (Tally, error)
}

// player is the Player for engines written in Go.
type player struct {
	engine Engine
	reader Reader
	rows   PrefixReader // the reader, if it is one
	// These are step and stepInRow, bound once so that a scan allocates nothing.
	visit, visitCell func(key, value []byte) bool

	// The scan in progress.
	values  *Values
	first   []byte // the key it must meet first, or its row
	want    uint64 // entries
	tally   Tally
	lastKey uint64 // a Digest
}

func newPlayer(engine Engine, reader Reader) Player {
	own, ok := reader.(Player)
	if ok {
		return own
	}
	p := &player{engine: engine, reader: reader}
	p.rows, _ = reader.(PrefixReader)
	p.visit, p.visitCell = p.step, p.stepInRow
	return p
}

func (p *player) Play(s *Script, ops []Op) error {
	for _, op := range ops {
		var right bool
		var err error
		switch op.Kind {
		case OpMiss: // kept apart, as the loop's own cost shows only in misses
			var found bool
			found, err = p.reader.Has(s.Key(op))
			right = !found
		case OpNoRow:
			var found bool
			found, err = p.rows.HasPrefix(s.Key(op))
			right = !found
		default:
			right, err = p.do(s, op)
		}
		if err != nil {
			return err
		}
		if !right {
			return s.WrongAnswer(op)
		}
	}
	return nil
}

func (p *player) do(s *Script, op Op) (right bool, err error) {
	key := s.Key(op)
	switch op.Kind {
	case OpHit:
		value, found, err := p.reader.Get(key)
		return found && s.Values.matches(op.Slot, value), err
	case OpRow:
		return p.scanRow(s, op)
	case OpPut:
		return true, p.engine.Put(key, s.Values.at(op.Slot))
	case OpDelete:
		return true, p.engine.Delete(key)
	}
	p.values, p.first, p.want, p.tally = s.Values, key, uint64(op.Steps)+1, Tally{}
	if op.Kind == OpFirst {
		key = nil
	}
	err = p.reader.Scan(key, p.visit)
	if err != nil || p.tally.WrongValues > 0 || p.tally.Entries == 0 {
		return false, err
	}
	if p.tally.Entries < p.want {
		return p.endedAtLastKey()
	}
	return true, nil
}

func (p *player) step(key, value []byte) bool {
	p.lastKey = Digest(key)
	if !p.values.matches(slotOf(p.lastKey), value) || p.tally.Entries == 0 && !bytes.Equal(key, p.first) {
		p.tally.WrongValues++
	}
	p.tally.Entries++
	return p.tally.Entries < p.want
}

func (p *player) endedAtLastKey() (right bool, err error) {
	err = p.reader.ScanBackward(func(key, _ []byte) bool {
		right = Digest(key) == p.lastKey
		return false
	})
	return right, err
}

func (p *player) ScanAll(values *Values, backward bool) (tally Tally, err error) {
	visit := func(key, value []byte) bool {
		digest := Digest(key)
		tally.Entries++
		tally.KeyDigests += digest
		if !values.matches(slotOf(digest), value) {
			tally.WrongValues++
		}
		return true
	}
	if backward {
		err = p.reader.ScanBackward(visit)
	} else {
		err = p.reader.Scan(nil, visit)
	}
	return tally, err
}
