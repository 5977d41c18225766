//go:build race

package winnow_test

const raceEnabled = true
