package reliability

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// The anomalies are those that Hermitage (github.com/ept/hermitage) tests databases for.
//
// A script's line names a transaction, which begins at its first line, or else the store.
// Then comes a call, and what it must return. The store starts with a=1 and b=2.
var anomalies = map[string]string{
	"G0, write cycles": `
		T put a T; U put a U; T put b T; T commit
		db scan a z a=T,b=T
		U put b U; U commit
		db scan a z a=U,b=U`,
	"G1a, aborted reads": `
		T put a T; U get a 1; db get a 1; T close; U get a 1; U commit; db get a 1`,
	"G1b, intermediate reads": `
		T put a draft; U get a 1; T put a final; T commit; U get a 1; U commit; db get a final`,
	"G1c, circular information flow": `
		T put a T; U put b U; T get b 2; U get a 1; T commit; U conflict
		db scan a z a=T,b=2`,
	"OTV, observed transaction vanishes": `
		T put a T; T put b T; U put a U; T commit
		V get a T; U put b U; V get b T; U commit; V get b T; V get a T; V commit`,
	"PMP, predicate-many-preceders": `
		T scan c z none; U put c U; U commit; T scan a z a=1,b=2; T commit`,
	"PMP with a write": `
		T scan a z a=1,b=2; T put a 2; T put b 3
		U scan a z a=1,b=2; U delete b; T commit; U conflict
		db scan a z a=2,b=3`,
	"P4, lost update": `
		T get a 1; U get a 1; T put a 2; U put a 2; T commit; U conflict`,
	"P4 against a plain write": `
		T get a 1; db put a 5; T put a 2; T conflict; db get a 5`,
	"G-single, read skew": `
		T get a 1; U get a 1; U get b 2; U put a 0; U put b 3; U commit; T get b 2; T commit`,
	"G-single through a range": `
		T scan a b a=1; U put a 0; U put b 3; U commit; T scan b z b=2; T commit`,
	"G-single with a write": `
		T get a 1; U put a 0; U put b 3; U commit; T scan b z b=2; T delete b; T conflict; db get b 3`,
	"G2-item, write skew": `
		T get a 1; T get b 2; U get a 1; U get b 2; T delete a; U delete b; T commit; U conflict
		db scan a z b=2`,
	"G2-item over absent keys": `
		T get c none; U get d none; T put d T; U put c U; T commit; U conflict`,
	"G2, write skew through a range": `
		T scan c z none; U scan c z none; T put c T; U put d U; T commit; U conflict
		db scan c z c=T`,
	"G2 through a prefix that the filters rule out": `
		T scan c d none; U scan c d none; T put c1 T; U put c2 U; T commit; U conflict`,
	"G2 through ranges that cross": `
		T scan a b a=1; U scan b c b=2; T put b1 1; U put a2 2; T commit; U conflict`,
	"G2 with a transaction that only reads": `
		T scan a z a=1,b=2; U get b 2; U put b 7; U commit
		V scan a z a=1,b=7; V commit; T put a 0; T conflict`,
}

func TestHermitageAnomaliesAreImpossible(t *testing.T) {
	for name, script := range anomalies {
		for between, work := range map[string]func(*winnow.DB) error{
			"nothing":     func(*winnow.DB) error { return nil },
			"flushes":     (*winnow.DB).Flush,
			"compactions": func(db *winnow.DB) error { return db.Compact(t.Context(), winnow.Range{}) },
		} {
			t.Run(name+" with "+between+" between", func(t *testing.T) { play(t, "db put a 1; db put b 2;"+script, work) })
		}
	}
}

func play(t *testing.T, script string, between func(*winnow.DB) error) {
	opts := tiny(vfs.NewMem())
	opts.PrefixFilter = winnow.FirstBytes(1)
	db := open(t, storeDir, opts)
	actors := map[string]writer{"db": db}
	for line := range strings.FieldsFuncSeq(script, func(r rune) bool { return r == ';' || r == '\n' }) {
		words := strings.Fields(line)
		if actors[words[0]] == nil {
			actors[words[0]] = begin(t, db)
		}
		if err := act(actors[words[0]], words[1], words[2:]); err != nil {
			t.Fatalf("%s: %v", words, err)
		}
		succeed(t, between(db))
	}
}

func act(w writer, call string, args []string) (err error) {
	var found []string
	switch call {
	case "put":
		return w.Put([]byte(args[0]), []byte(args[1]))
	case "delete":
		return w.Delete([]byte(args[0]))
	case "close":
		return w.Close()
	case "commit":
		return w.(*winnow.Tx).Commit()
	case "conflict":
		err = w.(*winnow.Tx).Commit()
		if errors.Is(err, winnow.ErrConflict) {
			return nil
		}
		return errors.Join(errors.New("there was no conflict"), err)
	case "get":
		value, err := w.Get([]byte(args[0]))
		if err == nil {
			found = append(found, string(value))
		} else if !errors.Is(err, winnow.ErrNotFound) {
			return err
		}
	case "scan":
		it := w.Scan(winnow.Range{Start: []byte(args[0]), End: []byte(args[1])})
		for key, value := range it.All() {
			found = append(found, fmt.Sprintf("%s=%s", key, value))
		}
		err = it.Close()
	}
	if found == nil {
		found = []string{"none"}
	}
	if err == nil && strings.Join(found, ",") != args[len(args)-1] {
		return fmt.Errorf("it found %s", found)
	}
	return err
}
