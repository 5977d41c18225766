package lifetime

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for s, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "3d": 72 * time.Hour, "0.5d": 12 * time.Hour,
		"": 0, "d": 0, "3": 0, "0s": 0, "0d": 0, "-1h": 0, "-1d": 0, "1d2h": 0, "NaNd": 0, "Infd": 0, "200000d": 0, "1e-20d": 0,
	} {
		got, err := Parse(s)
		if got != want || (err == nil) != (want > 0) {
			t.Errorf("Parse(%q) = %v, %v; want %v", s, got, err, want)
		}
	}
}
