package records

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
)

// maxTimeBytes is room for nanoseconds and an offset, and some to spare.
const maxTimeBytes = 64

// parseEventTime reads RFC 3339 or Unix time, to the microsecond.
func parseEventTime(text []byte) (micros int64, err error) {
	text = bytes.TrimSpace(text)
	parse := parseUnixTime
	if len(text) > 10 && text[4] == '-' {
		parse = parseRFC3339
	}
	if len(text) <= maxTimeBytes {
		if micros, ok := parse(text); ok {
			return micros, nil
		}
	}
	return 0, fmt.Errorf("the time %.40q is neither RFC 3339 with its zone, as 2026-11-01T09:30:00Z is, nor Unix time, as 1793525400 is", text)
}

func parseRFC3339(text []byte) (micros int64, ok bool) {
	var t time.Time
	if text[10] == 'T' && t.UnmarshalText(text) == nil {
		return t.UnixMicro(), true
	}
	// The standard allows small letters and a space for the T. Databases shorten the offset.
	upper := bytes.ToUpper(text)
	if len(upper) > 10 && upper[10] == ' ' {
		upper[10] = 'T'
	}
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse("2006-01-02T15:04:05"+zone, string(upper)); err == nil {
			return t.UnixMicro(), true
		}
	}
	return 0, false
}

// parseUnixTime takes up to 10 digits for seconds, and 13, 16 and 19 for milli-, micro-
// and nanoseconds, as every time from 2001 to 2262 has. Other lengths are more likely
// dates such as 20261101093000.
func parseUnixTime(text []byte) (micros int64, ok bool) {
	unsigned, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(unsigned, []byte("."))
	n, err := strconv.ParseUint(string(whole), 10, 63)
	if err != nil || len(bytes.TrimLeft(fraction, "0123456789")) > 0 || isCompactDate(whole) {
		return 0, false
	}
	var unit int64
	switch digits := len(whole); {
	case digits <= 10:
		unit = 1e6
	case digits == 13:
		unit = 1e3
	case digits == 16:
		unit = 1
	case digits == 19:
		n, unit, fraction = n/1000, 1, nil
	default:
		return 0, false
	}
	micros = int64(n) * unit
	for _, digit := range fraction {
		unit /= 10
		micros += int64(digit-'0') * unit
	}
	if negative {
		return -micros, true
	}
	return micros, true
}

// isCompactDate reports whether digits read as a date such as 20261101, which as
// Unix time would be in August 1970.
func isCompactDate(digits []byte) bool {
	if len(digits) != 8 || string(digits[:2]) != "20" {
		return false
	}
	_, err := time.Parse("20060102", string(digits))
	return err == nil
}
