//go:build exercise

package exercises

// AppendRecord appends one record to a log. The layout is yours to choose, and
// the function checksum is there to help. A record may be empty.
func AppendRecord(log, record []byte) []byte {
	panic("write AppendRecord in exercises/log.go")
}

// Replay returns a log's records, up to the first that is not whole and right.
// A crash may have cut the log anywhere, or left zeros or wrong bytes in it.
func Replay(log []byte) [][]byte {
	panic("write Replay in exercises/log.go")
}
