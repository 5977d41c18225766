//go:build !linux

package blocked

func preferHugePages([]Block) {}
func moveToHugePages([]Block) {}
