// Winnow is the command line of the Winnow key-value store: it loads, queries,
// deduplicates, backs up, measures and explains. Run "winnow --help", or see
// docs/cli.md.
package main

import (
	"os"

	"github.com/winnow/winnow/cmd/winnow/internal/cli"
)

func main() { os.Exit(cli.Main()) }
