package otelstorage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"go.opentelemetry.io/collector/extension/xextension/storage"
)

// A client runs one call at a time, which makes each a transaction.
//
// Only Walk heeds its context. The persistent queue drops an item on any error,
// so a request that is cancelled must not fail a call.
type client struct {
	mu    sync.Mutex
	store *store
}

var (
	_ storage.Client = (*client)(nil)
	_ storage.Walker = (*client)(nil)
)

func (c *client) Get(ctx context.Context, key string) ([]byte, error) {
	op := storage.GetOperation(key)
	err := c.Batch(ctx, op)
	return op.Value, err
}

func (c *client) Set(ctx context.Context, key string, value []byte) error {
	return c.Batch(ctx, storage.SetOperation(key, value))
}

func (c *client) Delete(ctx context.Context, key string) error {
	return c.Batch(ctx, storage.DeleteOperation(key))
}

func (c *client) Batch(_ context.Context, ops ...*storage.Operation) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.run(ops)
}

// run answers each Get as of its place among ops, and then writes all or nothing.
func (c *client) run(ops []*storage.Operation) error {
	writes := changes{}
	for _, op := range ops {
		switch op.Type {
		case storage.Get:
			value, err := c.read(op.Key, writes)
			if err != nil {
				return err
			}
			op.Value = value
		case storage.Set:
			writes[op.Key] = notNil(op.Value)
		case storage.Delete:
			writes[op.Key] = nil
		default:
			return fmt.Errorf("the operation on key %q has the unknown type %d", op.Key, op.Type)
		}
	}
	return c.store.write(writes)
}

func (c *client) read(key string, earlier changes) ([]byte, error) {
	if value, written := earlier[key]; written {
		return bytes.Clone(value), nil
	}
	return c.store.get(key)
}

func notNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

func (c *client) Walk(ctx context.Context, visit storage.WalkFunc) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var collected []*storage.Operation
	err := c.store.walk(func(key string, value []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		// An operation may hold on to the value, and the iterator reuses its memory.
		ops, err := visit(key, notNil(bytes.Clone(value)))
		collected = append(collected, ops...)
		return err
	})
	if err != nil && !errors.Is(err, storage.SkipAll) {
		return err
	}
	return c.run(collected)
}

func (c *client) Close(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.store.close()
}
