// Package otelstorage is a storage extension for the OpenTelemetry Collector. It keeps
// exporters' persistent queues, and other components' state, in Winnow stores.
package otelstorage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"
	"go.uber.org/zap/zapio"

	"github.com/winnow/winnow"
)

// NewFactory returns the factory of the extension, whose type is winnow_storage.
func NewFactory() extension.Factory {
	return extension.NewFactory(component.MustNewType("winnow_storage"), defaultConfig, create, component.StabilityLevelAlpha)
}

func create(_ context.Context, settings extension.Settings, config component.Config) (extension.Extension, error) {
	return &storageExtension{config: config.(*Config), logger: settings.Logger}, nil
}

type storageExtension struct {
	component.ShutdownFunc // does nothing, since each component closes its own clients
	config                 *Config
	logger                 *zap.Logger
}

var _ storage.Extension = (*storageExtension)(nil)

func (e *storageExtension) Start(context.Context, component.Host) error {
	if !e.config.CreateDirectory {
		return nil
	}
	mode, err := e.config.permissions()
	if err != nil {
		return err
	}
	return os.MkdirAll(e.config.Directory, mode)
}

// A Collector has a client for each signal of each exporter, so each takes little memory.
// A queue reads an item once, and gains nothing from a cache.
const (
	memtableBytes = 16 << 20
	cacheBytes    = 1 << 20
)

func (e *storageExtension) GetClient(_ context.Context, kind component.Kind, id component.ID, name string) (storage.Client, error) {
	dir := filepath.Join(e.config.Directory, directoryName(kind, id, name))
	warnings := &zapio.Writer{Log: e.logger.With(zap.String("directory", dir)), Level: zap.WarnLevel}
	s, err := openStore(dir, kind == component.KindExporter, winnow.Options{
		MaxDiskBytes:  e.config.MaxSize,
		NoSync:        !e.config.FSync,
		MemtableBytes: memtableBytes,
		CacheBytes:    cacheBytes,
		Logger:        slog.New(slog.NewTextHandler(warnings, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return nil, err
	}
	return &client{store: s}, nil
}

var unsafeInNames = regexp.MustCompile(`[^a-z0-9_]+`)

// directoryName gives each client a name of its own. The words are for people. The hash tells
// apart clients whose words are the same, as when they differ only in case or far from the start.
func directoryName(kind component.Kind, id component.ID, name string) string {
	const maxWordBytes = 100
	parts := []string{strings.ToLower(kind.String()), id.Type().String(), id.Name(), name}
	words := unsafeInNames.ReplaceAllString(strings.ToLower(strings.Join(parts, " ")), "_")
	hash := sha256.Sum256([]byte(strings.Join(parts, "\x00"))) // only the last part can hold that byte
	return fmt.Sprintf("%.*s-%x", maxWordBytes, strings.TrimRight(words, "_"), hash[:8])
}
