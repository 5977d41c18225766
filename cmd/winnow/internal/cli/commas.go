package cli

import (
	"errors"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

var (
	commaInNumber = regexp.MustCompile(`\d,\d`)
	// In a list a comma is suspect only where it may mark thousands: the whole
	// list reads as one number, or an item is a group such as 000.
	thousandsInList = regexp.MustCompile(`^\d{1,3}(,\d{3})+$|\d,0\d\d\b`)
)

// refuseCommas makes a flag say what is wrong with a number such as 1,000,000,
// which a list would take for three numbers. Flags that take text are left alone.
func refuseCommas(flag *pflag.Flag) {
	const advice = "write numbers without commas, as in 1000000 or 1.5"
	switch kind := flag.Value.Type(); {
	case kind == "bool", strings.HasPrefix(kind, "string"):
	case strings.HasSuffix(kind, "Slice"):
		flag.Value = commaGuard{flag.Value, thousandsInList, advice + "; if you meant a list, repeat the flag for each item"}
	default:
		flag.Value = commaGuard{flag.Value, commaInNumber, advice}
	}
}

type commaGuard struct {
	pflag.Value
	refused *regexp.Regexp
	advice  string
}

func (g commaGuard) Set(arg string) error {
	if g.refused.MatchString(arg) {
		return errors.New(g.advice)
	}
	return g.Value.Set(arg)
}
