package bench

import (
	"fmt"
	"slices"
)

// maxSteadySpread is the greatest Spread of a figure whose median bears a ratio.
const maxSteadySpread = 0.2

// A Ratio is one figure over another.
type Ratio struct {
	Value float64 // of their medians
	// Low and High are the least and the most that any two of their rounds give.
	Low, High float64
	// Steady is set if neither figure's rounds spread by more than a fifth.
	// Otherwise Value may be far from the truth.
	Steady bool
}

// Compare returns a over b.
func Compare(a, b *Figure) Ratio {
	return Ratio{
		Value:  a.Value / b.Value,
		Low:    slices.Min(a.Rounds) / slices.Max(b.Rounds),
		High:   slices.Max(a.Rounds) / slices.Min(b.Rounds),
		Steady: max(a.Spread(), b.Spread()) <= maxSteadySpread,
	}
}

// String gives the ratio if it is steady, and otherwise only its bounds.
func (r Ratio) String() string {
	if r.Steady {
		return formatTimes(r.Value)
	}
	return formatTimes(r.Low) + " to " + formatTimes(r.High)
}

func formatTimes(ratio float64) string {
	switch {
	case ratio >= 10:
		return fmt.Sprintf("%.1fx", ratio)
	case ratio < 0.1:
		return fmt.Sprintf("%.2gx", ratio)
	}
	return fmt.Sprintf("%.2fx", ratio)
}
