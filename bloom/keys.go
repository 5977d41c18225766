package bloom

import "unsafe"

// Hashing a short key takes less time than the calls between hash and probe,
// so these paths take keys, and have kernels that do both in one call.

// bytesOf views key as bytes, which must not be changed.
func bytesOf(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }

// The assembly falls back on these two for a long key, and for an array with
// other than one line a key.

func addKeyPortable(a *Array, key []byte) {
	mustBeMade(a.Lines)
	a.Add(Hash(key))
}

func probeKeyPortable(a *Array, key []byte) bool {
	return len(a.Lines) > 0 && a.MayContain(Hash(key))
}
