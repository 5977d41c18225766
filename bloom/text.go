package bloom

import (
	"encoding/base64"
	"fmt"
)

// The text form is the stored form in base64. It is what encoding/json and
// encoding/xml use. A zero filter has no stored form, and its text is empty, so
// that a struct with an unused filter can be encoded.
//
// Every MarshalText and MarshalBinary takes its receiver by value. An encoder
// cannot call a pointer's method on a map's element or on a field of a struct
// passed by value, and would write such a filter as {}.
var textEncoding = base64.StdEncoding.Strict()

func marshalText(f storable) ([]byte, error) {
	if f.Bits() == 0 {
		return []byte{}, nil
	}
	stored, err := marshal(f)
	if err != nil {
		return nil, err
	}
	return textEncoding.AppendEncode(nil, stored), nil
}

func unmarshalText(text []byte, f storable) error {
	if len(text) == 0 {
		f.setZero()
		return nil
	}
	stored, err := textEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return unmarshal(stored, f)
}
