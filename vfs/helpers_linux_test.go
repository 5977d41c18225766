package vfs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// The user and group that a service might run as.
const serviceUser, serviceGroup = 54321, 54322

func runOrSkip(t *testing.T, command ...string) {
	t.Helper()
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Skipf("cannot run %q here: %v: %s", command, err, out)
	}
}

// sharedTempDir returns a temporary directory that other users can reach.
func sharedTempDir(t *testing.T) string {
	dir := t.TempDir()
	succeed(t, os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755))
	return dir
}

// mount returns a new volume, made with these arguments to mount(8), or skips the test.
func mount(t *testing.T, args ...string) string {
	dir := sharedTempDir(t)
	runOrSkip(t, append(append([]string{"mount"}, args...), dir)...)
	t.Cleanup(func() { succeed(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

func mountExt4(t *testing.T) string {
	image := filepath.Join(t.TempDir(), "image")
	runOrSkip(t, "mkfs.ext4", "-q", "-b", "4096", image, "256M")
	return mount(t, "-o", "loop", image)
}

// childPath is set in a process that child started, to the path it was given.
var childPath = os.Getenv("VFS_TEST_CHILD_PATH")

// child returns a command that runs the current test again, with childPath set.
func child(t *testing.T, path string) *exec.Cmd {
	// Another user can run this name without reaching the binary's directory.
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), "VFS_TEST_CHILD_PATH="+path)
	cmd.Dir = "/"
	return cmd
}

// runAsService runs the current test again as serviceUser, or skips it.
func runAsService(t *testing.T, path string) {
	t.Helper()
	cmd := child(t, path)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: serviceUser, Gid: serviceGroup}}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Skipf("cannot become another user: %v", err)
	}
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}
