package main

import (
	"bytes"
	"fmt"
	"os"

	"github.com/winnow/winnow/bench"
)

// readKeys returns the distinct lines of a file, in the order they first come.
func readKeys(path string) (keys [][]byte, err error) {
	// Each engine's process reads it for itself.
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s must be a regular file", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{"": true}
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		key := bytes.TrimRight(line, "\r\n")
		if !seen[string(key)] {
			seen[string(key)] = true
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no keys", path)
	}
	return keys, nil
}

// inputWorkload has all the keys of a file, and the standard values.
func inputWorkload(path string) (bench.Workload, error) {
	keys, err := readKeys(path)
	return bench.Workload{Name: "input", Keys: len(keys), KeyList: keys, ValueShape: bench.HalfValues, ValueBytes: 100}, err
}
