package winnow_test

import (
	"errors"
	"testing"

	"github.com/winnow/winnow"
)

// errorList cannot be compared, so errors.Is does not find it in itself.
type errorList []error

func (errorList) Error() string     { return "several errors" }
func (l errorList) Unwrap() []error { return l }

func TestACallersOwnErrorKeepsItsType(t *testing.T) {
	db, own := openInMemory(t, winnow.Options{}), errorList{&winnow.CorruptError{Err: errors.New("met elsewhere")}}
	for name, err := range map[string]error{
		"Update": db.Update(func(*winnow.Tx) error { return own }),
		"Ingest": db.Ingest(t.Context(), func(*winnow.Loader) error { return own }),
	} {
		_, isOwn := errors.AsType[errorList](err)
		_, isDamage := errors.AsType[*winnow.CorruptError](err)
		if !isOwn || !isDamage {
			t.Errorf("%s returned %#v", name, err)
		}
	}
}
