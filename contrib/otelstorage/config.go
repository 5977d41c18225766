package otelstorage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"go.opentelemetry.io/collector/component"
)

// Config configures the extension. Its keys mean what those of file_storage do.
type Config struct {
	// Directory holds a directory for each client.
	Directory string `mapstructure:"directory"`
	// CreateDirectory makes Directory at the start, if it is missing.
	CreateDirectory bool `mapstructure:"create_directory"`
	// DirectoryPermissions, in octal, are those of a Directory that is made, less the umask.
	DirectoryPermissions string `mapstructure:"directory_permissions"`
	// MaxSize caps the disk of each client, in bytes. Zero is no cap.
	MaxSize int64 `mapstructure:"max_size"`
	// FSync makes each write survive power loss. Without it, a write still survives a killed process.
	FSync bool `mapstructure:"fsync"`

	_ struct{} // so that fields can be added
}

const minMaxSize = 1 << 20

func defaultConfig() component.Config {
	directory := "/var/lib/otelcol/winnow_storage"
	if runtime.GOOS == "windows" {
		directory = filepath.Join(os.Getenv("ProgramData"), "Otelcol", "WinnowStorage")
	}
	return &Config{Directory: directory, DirectoryPermissions: "0750", FSync: true}
}

// Validate reports everything that is wrong with the configuration.
func (c *Config) Validate() error {
	_, err := c.permissions()
	return errors.Join(c.checkDirectory(), c.checkMaxSize(), err)
}

func (c *Config) checkDirectory() error {
	info, err := os.Stat(c.Directory)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case c.Directory == "":
		return errors.New("directory is empty; it must be a path")
	case missing && c.CreateDirectory:
		return nil
	case missing:
		return fmt.Errorf("directory %q does not exist; make it, or set create_directory", c.Directory)
	case err != nil:
		return fmt.Errorf("directory: %w", err)
	case !info.IsDir():
		return fmt.Errorf("directory %q is not a directory", c.Directory)
	}
	return nil
}

func (c *Config) checkMaxSize() error {
	if c.MaxSize != 0 && c.MaxSize < minMaxSize {
		return fmt.Errorf("max_size is %d bytes; it must be at least %d, or 0 for no cap", c.MaxSize, minMaxSize)
	}
	return nil
}

func (c *Config) permissions() (fs.FileMode, error) {
	const permissionBits = 9
	mode, err := strconv.ParseUint(c.DirectoryPermissions, 8, permissionBits)
	if err != nil {
		return 0, fmt.Errorf("directory_permissions is %q; it must be octal, and at most 0777", c.DirectoryPermissions)
	}
	return fs.FileMode(mode), nil
}
