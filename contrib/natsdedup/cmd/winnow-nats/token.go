package main

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

func tokenPath(serverDir string) string { return filepath.Join(serverDir, "token") }

// savedToken returns the embedded server's token. It is empty if there is none,
// or if other users may have read it.
func savedToken(serverDir string) string {
	info, err := os.Stat(tokenPath(serverDir))
	if err != nil {
		return ""
	}
	// Windows reports every file as open to all.
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return ""
	}
	data, err := os.ReadFile(tokenPath(serverDir))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(data))
}

// ensureToken keeps the saved token, so that clients outlast a restart, or else
// saves a new one. The caller holds the directory's lock.
func ensureToken(serverDir string) (string, error) {
	// The events in the directory are as secret as the token.
	if err := os.Chmod(serverDir, 0o700); err != nil {
		return "", err
	}
	token := savedToken(serverDir)
	if token != "" {
		return token, nil
	}
	// Writing over an old file would keep its mode.
	err := os.Remove(tokenPath(serverDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	token = rand.Text()
	return token, os.WriteFile(tokenPath(serverDir), []byte(token+"\n"), 0o600)
}
