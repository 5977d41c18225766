//go:build !linux

package bloom

func preferHugePages([]Line) {}
func moveToHugePages([]Line) {}
