package bloom

import "unsafe"

// bytesOf views key as bytes, which must not be changed.
func bytesOf(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }
