//go:build unix && !linux && !darwin

package vfs

import "errors"

func renameExclusive(_, _ place) error { return errors.ErrUnsupported }
