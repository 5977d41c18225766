package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
)

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup DIR TO",
		Short: "Make a backup of a store, even a live one, or bring it up to date",
		Long: `Backup makes TO a store of its own bytes. If TO holds an earlier backup of this store,
it copies only what is new, and then removes what is no longer needed. It verifies what it
copies, and a run that fails leaves the earlier backup whole. To restore, use a copy of TO.`,
		Example: `  winnow backup db /mnt/backup/db`,
		Args:    argCount(2, 2),
		RunE:    runBackup,
	}
	addJSONFlag(cmd)
	return cmd
}

func runBackup(cmd *cobra.Command, args []string) error {
	var last winnow.BackupProgress
	err := readFewKeys(args[0], func(db *winnow.DB) error {
		bar := startProgress(cmd.ErrOrStderr(), "Copying", db.Stats().DiskBytes, unitBytes)
		defer bar.stop()
		return db.BackupWithProgress(cmd.Context(), args[1], func(p winnow.BackupProgress) {
			bar.SetTotal(p.NewBytes).SetCurrent(p.CopiedBytes)
			last = p
		})
	})
	if err != nil {
		return err
	}
	return printReport(cmd, last, fmt.Sprintf("copied %s, kept %s", size(last.CopiedBytes), size(last.KeptBytes)))
}
