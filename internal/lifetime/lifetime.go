// Package lifetime reads a length of time as the commands' flags take it.
package lifetime

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

var errInvalid = errors.New("expected a time above zero and under 290 years, such as 90s, 1h30m or 30d")

// Parse accepts what [time.ParseDuration] does, or a number of days such as
// "30d" or "1.5d". The result is above zero.
func Parse(s string) (time.Duration, error) {
	parse := time.ParseDuration
	if strings.HasSuffix(s, "d") {
		parse = parseDays
	}
	d, err := parse(s)
	if err != nil || d <= 0 {
		return 0, errInvalid
	}
	return d, nil
}

func parseDays(s string) (time.Duration, error) {
	days, err := strconv.ParseFloat(strings.TrimSuffix(s, "d"), 64)
	nanoseconds := days * float64(24*time.Hour)
	fits := nanoseconds > 0 && nanoseconds < math.MaxInt64 // false for NaN too
	if err != nil || !fits {
		return 0, errInvalid
	}
	return time.Duration(nanoseconds), nil
}
