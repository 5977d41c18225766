//go:build !race

package winnow

const raceEnabled = false
