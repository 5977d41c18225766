package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
)

var errLost = errors.New("the copy was made, but some writes may be missing from it")

func newRepairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair DIR TO",
		Short: "Copy what can be saved of a damaged store to a new directory",
		Long: `Repair builds a store in TO, which must not exist, from what is still sound in DIR,
and reports what was lost. It changes nothing in DIR. It exits with 1 if anything was
lost, and TO then holds the rest.`,
		Example: `  winnow repair db db-repaired`,
		Args:    argCount(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var report *winnow.RepairReport
			err := waitFor(cmd, "Repairing", func() (err error) {
				report, err = winnow.RepairContext(cmd.Context(), args[0], args[1], nil)
				return err
			})
			if err != nil {
				return err
			}
			err = printReport(cmd, report, report.String())
			if len(report.Lost) > 0 {
				return errors.Join(err, errLost)
			}
			return err
		},
	}
	addJSONFlag(cmd)
	return cmd
}
