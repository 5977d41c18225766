package otelstorage

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"syscall"
	"time"

	"github.com/winnow/winnow"
)

// An overflow is a second, small Winnow store, of changes that a client's data had no room for.
// They are newer than all of the data, which takes no other write until they have moved there.
type overflow struct {
	db     *winnow.DB
	empty  bool
	logger *slog.Logger

	// unsaved are newer still. They are a queue's, on a volume with no room even for the
	// overflow. Losing them would repeat items, whereas refusing them would drop items.
	unsaved changes
	refusal error // why they are not saved
	retryAt time.Time
}

// A change is kept under one of these prefixes, and then its key.
const (
	deletePrefix = "d"
	setPrefix    = "s"
)

func openOverflow(dir string, options winnow.Options) (*overflow, error) {
	// Were it not synced, a power loss could bring back a change that had moved and been overwritten.
	options.NoSync = false
	options.MemtableBytes, options.CacheBytes = 64<<10, 256<<10
	db, err := winnow.Open(dir, &options)
	if err != nil {
		return nil, err
	}
	it := db.Scan(winnow.Range{})
	empty := !it.First()
	if err := it.Close(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &overflow{db: db, empty: empty, logger: options.Logger}, nil
}

func (o *overflow) close() error {
	o.retryAt = time.Time{}
	err := o.retry()
	o.unsaved = nil
	return errors.Join(err, o.db.Close())
}

// get reports whether a change of key is held. The value is nil if that deletes it.
func (o *overflow) get(key string) (value []byte, held bool, err error) {
	if o.empty {
		return nil, false, nil
	}
	value, held = o.unsaved[key]
	if held {
		return bytes.Clone(value), true, nil
	}
	value, err = o.db.Get([]byte(setPrefix + key))
	if !errors.Is(err, winnow.ErrNotFound) {
		return value, err == nil, err
	}
	held, err = o.db.Has([]byte(deletePrefix + key))
	return nil, held, err
}

// walk calls visit for each key that is set, until that fails.
func (o *overflow) walk(visit func(key string, value []byte) error) error {
	for key, value := range o.unsaved {
		if value == nil {
			continue
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return scan(o.db, winnow.Prefix([]byte(setPrefix)), func(key string, value []byte) error {
		if _, newer := o.unsaved[key]; newer {
			return nil
		}
		return visit(key, value)
	})
}

// add holds all the changes or none. If mayDelay, they wait in memory when there is no room.
func (o *overflow) add(c changes, mayDelay bool) error {
	o.empty = false
	err := o.retry()
	if err == nil {
		err = o.save(c)
	}
	if !mayDelay || !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	if o.unsaved == nil {
		o.logger.Warn("no room is left, so the queue's progress is kept in memory until there is", "error", err)
		o.unsaved = changes{}
	}
	for key, value := range c {
		o.unsaved[key] = bytes.Clone(value)
	}
	return nil
}

// retry saves the unsaved changes. It tries once a second at most, since they may be many.
func (o *overflow) retry() error {
	if o.unsaved == nil {
		return nil
	}
	if time.Now().Before(o.retryAt) {
		return o.refusal
	}
	err := o.save(o.unsaved)
	if err == nil {
		o.unsaved = nil
	}
	return err
}

func (o *overflow) save(c changes) error {
	var batch winnow.Batch
	for key, value := range c {
		if value == nil {
			batch.Delete([]byte(setPrefix + key))
			batch.Put([]byte(deletePrefix+key), nil)
		} else {
			batch.Delete([]byte(deletePrefix + key))
			batch.Put([]byte(setPrefix+key), value)
		}
	}
	o.refusal = o.db.Apply(&batch)
	o.retryAt = time.Now().Add(time.Second)
	return o.refusal
}

// moveTo moves changes to data until one does not fit. Deletes go first, since they make room.
func (o *overflow) moveTo(data *winnow.DB) error {
	if o.empty {
		return nil
	}
	notSaved := o.retry()
	err := o.move(deletePrefix, data, func(key, _ []byte) error { return data.Delete(key) })
	if err == nil {
		err = o.move(setPrefix, data, func(key, value []byte) error { return data.Put(key, value) })
	}
	err = cmp.Or(err, notSaved)
	o.empty = err == nil
	return err
}

// move lets changes go only once data has them on the disk. After a crash in between, they are written again.
func (o *overflow) move(prefix string, data *winnow.DB, write func(key, value []byte) error) error {
	return scan(o.db, winnow.Prefix([]byte(prefix)), func(key string, value []byte) error {
		if err := write([]byte(key), value); err != nil {
			return err
		}
		if err := data.Sync(); err != nil {
			return err
		}
		return o.db.Delete([]byte(prefix + key))
	})
}
