package vfs

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Mem is a filesystem in memory. It knows what has been synced, so
// [Mem.Crash] can show what a power cut would leave. Relative names start at
// its root.
type Mem struct {
	mu       sync.Mutex // guards everything below, and every node
	unlocked sync.Cond
	root     *node
	unsynced []change // to directories, oldest first
	handles  int
	pinOpen  bool
}

// A node is a file or, if it has entries, a directory.
type node struct {
	entries       map[string]*node
	syncedEntries map[string]*node

	content
	synced content

	opens   int
	locked  bool
	sharers int
}

// An entry is a place in a directory.
type entry struct {
	dir  *node
	name string
}

// A change takes one name away, gives a node one name, or does both at once.
type change struct {
	from, to entry
	node     *node
}

// NewMem returns an empty filesystem.
func NewMem() *Mem {
	m := &Mem{root: newDir()}
	m.unlocked.L = &m.mu
	return m
}

func newDir() *node {
	return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}}
}

func (n *node) isDir() bool { return n.entries != nil }

// PinOpenFiles makes m refuse to remove, move or replace an open file, as
// Windows does.
func (m *Mem) PinOpenFiles() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pinOpen = true
}

// Handles returns how many files and locks have yet to be closed.
func (m *Mem) Handles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.handles
}

// Create implements [FS].
func (m *Mem) Create(name string, _ Use) (Writer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := new(node)
	if err := m.add(name, n); err != nil {
		return nil, pathError("create", name, err)
	}
	return m.open(name, n), nil
}

// Open implements [FS].
func (m *Mem) Open(name string) (Reader, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.file(name)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return m.open(name, n), nil
}

// Remove implements [FS].
func (m *Mem) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	at, n, err := m.existing(name)
	switch {
	case err != nil:
	case len(n.entries) > 0:
		err = syscall.ENOTEMPTY
	case m.pinned(n):
		err = fs.ErrPermission
	default:
		m.apply(change{from: at})
	}
	return pathError("remove", name, err)
}

// Rename implements [FS].
func (m *Mem) Rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	source, n, err := m.existing(from)
	if err != nil {
		return pathError("rename", from, err)
	}
	target, replaced, err := m.find(to)
	switch {
	case err != nil:
	case replaced != nil && (replaced.isDir() || n.isDir()):
		err = fs.ErrExist
	case strings.HasPrefix(rooted(to), rooted(from)+"/"):
		err = fs.ErrInvalid
	case m.pinned(n) || m.pinned(replaced):
		err = fs.ErrPermission
	default:
		m.apply(change{from: source, to: target, node: n})
	}
	return pathError("rename", to, err)
}

// Link implements [FS].
func (m *Mem) Link(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.file(from)
	if err != nil {
		return pathError("link", from, err)
	}
	return pathError("link", to, m.add(to, n))
}

// Mkdir implements [FS].
func (m *Mem) Mkdir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return pathError("mkdir", dir, m.add(dir, newDir()))
}

// List implements [FS].
func (m *Mem) List(dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.directory(dir)
	if err != nil {
		return nil, pathError("list", dir, err)
	}
	return slices.Sorted(maps.Keys(n.entries)), nil
}

// SyncDir implements [FS].
func (m *Mem) SyncDir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.directory(dir)
	if err != nil {
		return pathError("sync", dir, err)
	}
	m.syncChanges(n)
	return nil
}

// Lock implements [FS].
func (m *Mem) Lock(name string) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = m.add(name, new(node)) // the file may exist; any other failure shows below
	n, err := m.file(name)
	if err == nil && (n.locked || n.sharers > 0) {
		err = ErrLocked
	}
	if err != nil {
		return nil, pathError("lock", name, err)
	}
	n.locked = true
	f := m.open(name, n)
	f.unlock = func() { n.locked = false; m.unlocked.Broadcast() }
	return f, nil
}

// LockShared implements [FS].
func (m *Mem) LockShared(name string) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.file(name)
	if err != nil {
		return nil, pathError("lock", name, err)
	}
	for n.locked {
		m.unlocked.Wait()
	}
	n.sharers++
	f := m.open(name, n)
	f.unlock = func() { n.sharers-- }
	return f, nil
}

func (m *Mem) pinned(n *node) bool { return m.pinOpen && n != nil && n.opens > 0 }

// add gives n a name that is not yet taken.
func (m *Mem) add(name string, n *node) error {
	at, taken, err := m.find(name)
	if err != nil {
		return err
	}
	if taken != nil {
		return fs.ErrExist
	}
	m.apply(change{to: at, node: n})
	return nil
}

func (m *Mem) apply(c change) {
	c.applyTo(func(dir *node) map[string]*node { return dir.entries })
	m.unsynced = append(m.unsynced, c)
}

// applyTo makes the change in one version of the directories' entries.
func (c change) applyTo(entries func(dir *node) map[string]*node) {
	if c.from.dir != nil {
		delete(entries(c.from.dir), c.from.name)
	}
	if c.to.dir != nil {
		entries(c.to.dir)[c.to.name] = c.node
	}
}

// find returns the place that name stands for, and what is there, if anything.
func (m *Mem) find(name string) (entry, *node, error) {
	at, n := entry{}, m.root
	for part := range strings.SplitSeq(rooted(name), "/") {
		switch {
		case part == "":
		case n == nil:
			return entry{}, nil, fs.ErrNotExist
		case !n.isDir():
			return entry{}, nil, syscall.ENOTDIR
		default:
			at, n = entry{n, part}, n.entries[part]
		}
	}
	return at, n, nil
}

func (m *Mem) existing(name string) (entry, *node, error) {
	at, n, err := m.find(name)
	if err == nil && n == nil {
		err = fs.ErrNotExist
	}
	return at, n, err
}

func (m *Mem) file(name string) (*node, error) {
	_, n, err := m.existing(name)
	if err == nil && n.isDir() {
		err = syscall.EISDIR
	}
	return n, err
}

func (m *Mem) directory(name string) (*node, error) {
	_, n, err := m.existing(name)
	if err == nil && !n.isDir() {
		err = syscall.ENOTDIR
	}
	return n, err
}

func rooted(name string) string {
	return path.Join("/", filepath.ToSlash(name[len(filepath.VolumeName(name)):]))
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
