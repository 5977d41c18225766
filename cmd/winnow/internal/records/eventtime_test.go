package records

import (
	"testing"
	"time"
)

func TestEventTimes(t *testing.T) {
	at := time.Date(2026, 11, 1, 9, 30, 0, 0, time.UTC).UnixMicro()
	for text, want := range map[string]int64{
		"2026-11-01T09:30:00Z": at, "2026-11-01t09:30:00z": at, " 2026-11-01 10:30:00+01:00": at,
		"2026-11-01 09:30:00.25+00": at + 250_000, "2026-11-01T04:30:00-0500": at,
		"1793525400": at, "1793525400.25": at + 250_000, "1793525400250": at + 250_000, "1793525400000.5": at + 500,
		"1793525400000001": at + 1, "1793525400000001999": at + 1, "0": 0, "-1.5": -1_500_000,
	} {
		if got, err := parseEventTime([]byte(text)); err != nil || got != want {
			t.Errorf("%q is %d with error %v, want %d", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "2026-11-01", "2026-11-01 09:30:00", "01/11/2026 09:30", "20261101", "20261101093000",
		"1.79353E+09", "1793525400,5", "2026-02-30T00:00:00Z", "null", "9999999999999999999",
	} {
		if got, err := parseEventTime([]byte(text)); err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}

func FuzzEventTime(f *testing.F) {
	f.Add([]byte("2026-11-01 09:30:00.25+00"))
	f.Add([]byte("1793525400.25"))
	f.Fuzz(func(t *testing.T, text []byte) {
		micros, err := parseEventTime(text)
		if year := time.UnixMicro(micros).UTC().Year(); err == nil && (year < -1 || year > 10000) {
			t.Errorf("it is in the year %d", year)
		}
	})
}
