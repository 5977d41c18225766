package otelstorage

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/winnow/winnow"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startExtension(t *testing.T, edit func(*Config)) storage.Extension {
	t.Helper()
	factory := NewFactory()
	config := factory.CreateDefaultConfig().(*Config)
	config.Directory = t.TempDir()
	edit(config)
	must(t, config.Validate())
	settings := extension.Settings{ID: component.NewID(factory.Type())}
	settings.Logger = zap.NewNop()
	e, err := factory.Create(t.Context(), settings, config)
	must(t, err)
	must(t, e.Start(t.Context(), nil))
	t.Cleanup(func() { must(t, e.Shutdown(t.Context())) })
	return e.(storage.Extension)
}

func TestValidateNamesTheCause(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	must(t, os.WriteFile(file, nil, 0o600))
	for want, edit := range map[string]func(*Config){
		"directory is empty":   func(c *Config) { c.Directory, c.CreateDirectory = "", true },
		"set create_directory": func(c *Config) { c.Directory = filepath.Join(dir, "missing") },
		"is not a directory":   func(c *Config) { c.Directory = file },
		"max_size is -1 bytes": func(c *Config) { c.MaxSize = -1 },
		"max_size is 512":      func(c *Config) { c.MaxSize = 512 },
		`permissions is "rwx"`: func(c *Config) { c.DirectoryPermissions = "rwx" },
		`is "1777"`:            func(c *Config) { c.DirectoryPermissions = "1777" },
	} {
		config := defaultConfig().(*Config)
		config.Directory = dir
		edit(config)
		if err := config.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCreateDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	startExtension(t, func(c *Config) { c.Directory, c.CreateDirectory, c.DirectoryPermissions = dir, true, "0700" })
	info, err := os.Stat(dir)
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestWritesAreSyncedByDefault(t *testing.T) {
	for want, edit := range []func(*Config){func(c *Config) { c.FSync = false }, func(*Config) {}} {
		c, err := startExtension(t, edit).GetClient(t.Context(), component.KindExporter, component.MustNewID("otlp"), "")
		must(t, err)
		must(t, c.Set(t.Context(), "key", nil))
		if got := c.(*client).store.data.Stats().Syncs; got != uint64(want) {
			t.Errorf("%d syncs, want %d", got, want)
		}
		must(t, c.Close(t.Context()))
	}
}

func TestClientsAreKeptApart(t *testing.T) {
	e, ctx, long := startExtension(t, func(*Config) {}), t.Context(), strings.Repeat("n", 300)
	id := component.MustNewIDWithName
	owners := []struct {
		kind component.Kind
		id   component.ID
		name string
	}{
		{component.KindExporter, id("otlp", "a"), "b_c"},
		{component.KindReceiver, id("otlp", "a"), "b_c"},
		{component.KindExporter, id("otlp", "A"), "b_c"},
		{component.KindExporter, id("otlp", "a_b"), "c"},
		{component.KindExporter, id("otlp_a", "b"), "c"},
		{component.KindExporter, id("otlp", "a"), "../b/c"},
		{component.KindExporter, id("otlp", "a"), long + "1"},
		{component.KindExporter, id("otlp", "a"), long + "2"},
	}
	for _, reopened := range []bool{false, true} {
		for i, owner := range owners {
			c, err := e.GetClient(ctx, owner.kind, owner.id, owner.name)
			must(t, err)
			var want []byte
			if reopened {
				want = []byte{byte(i)}
			}
			expect(t, c, "key", want)
			must(t, c.Set(ctx, "key", []byte{byte(i)}))
			if _, err := e.GetClient(ctx, owner.kind, owner.id, owner.name); !errors.Is(err, winnow.ErrLocked) {
				t.Errorf("a second client of %v: %v", owner, err)
			}
			must(t, c.Close(ctx))
		}
	}
}

// Under another name, a client would not find what an earlier release stored.
func TestDirectoryNameIsStable(t *testing.T) {
	got := directoryName(component.KindExporter, component.MustNewIDWithName("otlp_http", "backend"), "logs")
	if want := "exporter_otlp_http_backend_logs-71bf30f8ea428b05"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
