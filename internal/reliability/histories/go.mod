module github.com/winnow/winnow/internal/reliability/histories

go 1.26.0

require (
	github.com/anishathalye/porcupine v1.3.1
	github.com/winnow/winnow v0.0.0
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/gofrs/flock v0.13.2 // indirect
	github.com/golang/snappy v1.0.0 // indirect
	github.com/google/btree v1.1.3 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/winnow/winnow => ../../..
