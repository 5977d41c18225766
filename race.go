//go:build race

package winnow

const raceEnabled = true
