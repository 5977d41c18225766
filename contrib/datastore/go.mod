module github.com/winnow/winnow/contrib/datastore

go 1.26.0

require (
	github.com/ipfs/go-datastore v0.9.2
	github.com/winnow/winnow v0.0.0-20270104191618-7ab641306e24
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/gofrs/flock v0.13.2 // indirect
	github.com/golang/snappy v1.0.0 // indirect
	github.com/google/btree v1.1.3 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/ipfs/go-detect-race v0.0.1 // indirect
	golang.org/x/sys v0.50.0 // indirect
)
