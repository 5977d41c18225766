package winnow_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	check(t, err)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportingTheStoreCompilesFiveLibraries(t *testing.T) {
	got := goList(t, "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", ".")
	slices.Sort(got)
	want := []string{
		"github.com/cespare/xxhash/v2", "github.com/gofrs/flock", "github.com/golang/snappy", "github.com/google/btree", "golang.org/x/sys",
	}
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestImportsPointOneWay(t *testing.T) {
	const module = "github.com/winnow/winnow/"
	layers := []string{
		"internal/stripe", "internal/blocked", "kv", "internal/radix", "internal/cache", "vfs", "wal", "memtable", "sstable", "internal/clock", "internal/manifest", "internal/blob", "compaction",
		"internal/disk", "internal/version", "internal/read", "internal/txn", "internal/draft", "internal/backup", "internal/repair", "internal/engine",
	}
	for _, line := range goList(t, "-deps", "-f", `{{if .Module}}{{if .Module.Main}}{{.ImportPath}} {{join .Imports " "}}{{end}}{{end}}`, ".") {
		paths := strings.Fields(strings.ReplaceAll(line, module, ""))
		for _, imported := range paths[1:] {
			if layer := slices.Index(layers, paths[0]); layer >= 0 && slices.Index(layers, imported) > layer ||
				imported == "github.com/google/btree" && paths[0] != "memtable" {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
}
