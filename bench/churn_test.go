package bench

import (
	"errors"
	"testing"

	"github.com/winnow/winnow"
)

// forgetful drops every write after its first so many.
type forgetful struct {
	Engine
	left int
}

func (f *forgetful) Put(key, value []byte) error {
	f.left--
	if f.left < 0 {
		return nil
	}
	return f.Engine.Put(key, value)
}

func TestChurnMeasuresTheDiskAndCatchesALostOverwrite(t *testing.T) {
	config := ChurnConfig{Keys: 3000, ValueBytes: 100, Passes: 2, Dir: small(t).Dir}
	driver := Winnow(winnow.Options{MemtableBytes: 64 << 10})
	result, err := RunChurn(t.Context(), driver, config)
	if err != nil || result.LiveBytes != 3000*116 || result.PeakDiskBytes < result.LiveBytes {
		t.Errorf("got %+v, %v", result, err)
	}
	open := driver.Open
	driver.Open = func(setup Setup) (Engine, error) {
		engine, err := open(setup)
		return &forgetful{engine, 3*config.Keys - 1}, err
	}
	if _, err := RunChurn(t.Context(), driver, config); !errors.Is(err, ErrWrongAnswer) {
		t.Errorf("got %v", err)
	}
}
