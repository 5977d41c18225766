package records

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// expiry is a time in a dump. It is written as in RFC 3339, but its year may
// have five digits: a store holds such times, and time.Time refuses to marshal them.
type expiry struct{ at time.Time }

var longYear = regexp.MustCompile(`^[1-9]\d{4}`)

// IsZero reports whether the key never expires.
func (e expiry) IsZero() bool { return e.at.IsZero() }

func (e expiry) MarshalText() ([]byte, error) {
	return e.at.UTC().AppendFormat(nil, time.RFC3339Nano), nil
}

func (e *expiry) UnmarshalText(text []byte) error {
	// The calendar repeats every 400 years, so a year of four digits can stand in.
	parsable, yearsAhead := string(text), 0
	if digits := longYear.Find(text); digits != nil {
		year, _ := strconv.Atoi(string(digits)) // five digits always parse
		standIn := 2000 + year%400
		parsable, yearsAhead = fmt.Sprintf("%d%s", standIn, text[len(digits):]), year-standIn
	}
	at, err := time.Parse(time.RFC3339, parsable)
	if err != nil {
		return fmt.Errorf("the expiry %.40q is not a time such as 2030-01-31T12:00:00Z", text)
	}
	e.at = at.UTC().AddDate(yearsAhead, 0, 0)
	if e.at.IsZero() {
		// The first instant of the year 1 would mean never. The store rounds this back down to it.
		e.at = e.at.Add(time.Nanosecond)
	}
	return nil
}
