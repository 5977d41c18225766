//go:build !linux

package bloom

func preferHugePages([]Line) {}
