package vfs

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Mem is a filesystem in memory. It knows what has been synced, so
// [Mem.Crash] can show what a power cut would leave. Relative names start at
// its root.
type Mem struct {
	memFS

	mu       sync.Mutex // guards everything below, and every node
	unlocked sync.Cond
	root     *node
	unsynced []change // to directories, oldest first
	handles  int
	pinOpen  bool

	capacityBytes int64
	usedPages     int64
}

// A node is a file or, if it has entries, a directory.
type node struct {
	entries       map[string]*node
	syncedEntries map[string]*node

	content
	synced content

	links   int // how many names it has
	opens   int
	locked  bool
	sharers int
	pins    map[uint64]int // how many hold each number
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
	m := &Mem{root: newDir(), capacityBytes: noCapacity}
	m.mem = m
	m.root.links = 1
	m.unlocked.L = &m.mu
	return m
}

func newDir() *node {
	return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}}
}

func (n *node) isDir() bool { return n.entries != nil }

// contains reports whether dir is n or lies below it.
func (n *node) contains(dir *node) bool {
	for _, child := range n.entries {
		if child.contains(dir) {
			return true
		}
	}
	return n == dir
}

// PinOpenFiles makes m refuse to remove, move or replace an open file, as
// Windows does. Like [OS] there, Rename first gives a reader a moment to finish.
func (m *Mem) PinOpenFiles() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pinOpen = true
}

// Handles returns how many files, locks, pins and directories have yet to be closed.
func (m *Mem) Handles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.handles
}

// Create implements [FS].
func (m memFS) Create(name string, _ Use) (Writer, error) {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	n := new(node)
	if err := m.add(name, n); err != nil {
		return nil, pathError("create", name, err)
	}
	return m.mem.open(name, n), nil
}

// Open implements [FS].
func (m memFS) Open(name string) (Reader, error) {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	n, err := m.file(name)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return m.mem.open(name, n), nil
}

// Remove implements [FS].
func (m memFS) Remove(name string) error {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	at, n, err := m.existing(name)
	switch {
	case err != nil:
	case len(n.entries) > 0:
		err = syscall.ENOTEMPTY
	case m.mem.busy(n):
		err = fs.ErrPermission
	default:
		m.mem.apply(change{from: at})
	}
	return pathError("remove", name, err)
}

// Rename implements [FS].
func (m memFS) Rename(from, to string) error {
	err := m.rename(from, to)
	for pause := time.Millisecond; errors.Is(err, fs.ErrPermission) && pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		err = m.rename(from, to)
	}
	return err
}

func (m memFS) rename(from, to string) error {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	source, n, err := m.existing(from)
	if err != nil {
		return pathError("rename", from, err)
	}
	target, replaced, err := m.find(to)
	switch {
	case err != nil:
	case replaced != nil && (replaced.isDir() || n.isDir()):
		err = fs.ErrExist
	case n.contains(target.dir):
		err = fs.ErrInvalid
	case m.mem.busy(n) || m.mem.busy(replaced):
		err = fs.ErrPermission
	default:
		m.mem.apply(change{from: source, to: target, node: n})
	}
	return pathError("rename", to, err)
}

// Link implements [FS].
func (m memFS) Link(from, to string) error {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	n, err := m.file(from)
	if err != nil {
		return pathError("link", from, err)
	}
	return pathError("link", to, m.add(to, n))
}

// Mkdir implements [FS].
func (m memFS) Mkdir(dir string) error {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	return pathError("mkdir", dir, m.add(dir, newDir()))
}

// List implements [FS].
func (m memFS) List(dir string) ([]string, error) {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	n, err := m.directory(dir)
	if err != nil {
		return nil, pathError("list", dir, err)
	}
	return slices.Sorted(maps.Keys(n.entries)), nil
}

// SyncDir implements [FS].
func (m memFS) SyncDir(dir string) error {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	n, err := m.directory(dir)
	if err != nil {
		return pathError("sync", dir, err)
	}
	m.mem.syncChanges(n)
	return nil
}

// SyncFile implements [FileSyncer].
func (m memFS) SyncFile(name string) error {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	n, err := m.file(name)
	if err != nil {
		return pathError("sync", name, err)
	}
	n.synced = n.content
	return nil
}

// busy reports whether PinOpenFiles keeps n in its place.
func (m *Mem) busy(n *node) bool { return m.pinOpen && n != nil && n.opens > 0 }

// add gives n a name that is not yet taken.
func (m memFS) add(name string, n *node) error {
	at, taken, err := m.find(name)
	if err != nil {
		return err
	}
	if taken != nil {
		return fs.ErrExist
	}
	m.mem.apply(change{to: at, node: n})
	return nil
}

func (m *Mem) apply(c change) {
	if c.node != nil {
		c.node.links++
	}
	m.unlink(c.from)
	m.unlink(c.to)
	c.applyTo(func(dir *node) map[string]*node { return dir.entries })
	m.unsynced = append(m.unsynced, c)
}

// unlink takes a name from the node that has it, if one does.
func (m *Mem) unlink(at entry) {
	if at.dir == nil || at.dir.entries[at.name] == nil {
		return
	}
	n := at.dir.entries[at.name]
	delete(at.dir.entries, at.name)
	n.links--
	m.reclaim(n)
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

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
