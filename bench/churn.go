package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// ChurnConfig describes a store that is loaded and then overwritten, one unsynced
// Put at a time. Its keys are 16 random bytes, and its values do not compress, so
// that the live bytes are the same for every engine.
type ChurnConfig struct {
	Keys       int `json:"keys"`
	ValueBytes int `json:"value_bytes"`
	// Passes is how often every key is overwritten, in a new random order each time.
	Passes int    `json:"passes"`
	Seed   uint64 `json:"seed"`

	Dir string `json:"-"` // for the temporary store; the default is os.TempDir
}

// Validate reports what is wrong with the configuration.
func (c ChurnConfig) Validate() error {
	if c.Passes < 1 {
		return fmt.Errorf("the number of passes is %d; it must be at least 1", c.Passes)
	}
	return c.workload().Validate()
}

func (c ChurnConfig) workload() Workload {
	return Workload{Keys: c.Keys, KeyShape: RandomKeys, ValueShape: HalfValues, ValueBytes: c.ValueBytes, Seed: c.Seed}
}

// A ChurnResult is one engine's overwriting. The load before it is not counted.
type ChurnResult struct {
	Engine  string      `json:"engine"`
	Config  ChurnConfig `json:"config"`
	Machine Machine     `json:"machine"`
	// Elapsed runs from the first overwrite to the last. WrittenBytes and
	// PeakDiskBytes, which is sampled every 10 ms, go on until the store has settled.
	Elapsed       time.Duration `json:"elapsed"`
	WrittenBytes  int64         `json:"written_bytes"`
	PeakDiskBytes int64         `json:"peak_disk_bytes"`
	LiveBytes     int64         `json:"live_bytes"` // of the keys and values
}

// RunChurn loads a store and overwrites it. It fails unless every key ends with its last value.
func RunChurn(ctx context.Context, driver Driver, config ChurnConfig) (*ChurnResult, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	s, err := newSession(driver, Config{Dir: config.Dir, Workload: config.workload()})
	if err != nil {
		return nil, err
	}
	c := &churn{ChurnConfig: config, session: s, noise: make([]byte, churnNoiseBytes+config.ValueBytes)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(c.noise) // it cannot fail
	result := &ChurnResult{
		Engine: driver.Name, Config: config, Machine: s.result.Machine, LiveBytes: int64(config.Keys) * int64(len(s.keys.stored(nil, 0))+config.ValueBytes),
	}
	err = s.open()
	if err == nil {
		err = c.run(ctx, result)
	}
	err = errors.Join(err, s.remove())
	if err != nil {
		return nil, fmt.Errorf("%s, churn: %w", driver.Name, err)
	}
	return result, nil
}

// churnNoiseBytes is where values come from. It is far more than any engine compresses at once.
const churnNoiseBytes = 1 << 20

type churn struct {
	ChurnConfig
	session *session
	noise   []byte
}

func (c *churn) value(key []byte, pass int) []byte {
	return c.noise[mix(Digest(key)+uint64(pass))%churnNoiseBytes:][:c.ValueBytes]
}

func (c *churn) run(ctx context.Context, result *ChurnResult) error {
	engine := c.session.engine
	if err := errors.Join(c.writeAll(ctx, 0), engine.Settle(ctx)); err != nil {
		return err
	}
	watcher := watchDisk(c.session.setup.Dir)
	defer watcher.stop()
	start, before := time.Now(), processUsage()
	for pass := 1; pass <= c.Passes; pass++ {
		if err := c.writeAll(ctx, pass); err != nil {
			return err
		}
	}
	result.Elapsed = time.Since(start)
	if err := engine.Settle(ctx); err != nil {
		return err
	}
	result.WrittenBytes, result.PeakDiskBytes = processUsage().writtenBytes-before.writtenBytes, watcher.peak().disk
	return c.check()
}

// writeAll steps through the keys' numbers by a stride of the pass's own.
func (c *churn) writeAll(ctx context.Context, pass int) (err error) {
	keys := c.session.keys
	stride := mix(c.Seed+uint64(pass))%keys.count + 1
	for gcd(stride, keys.count) != 1 {
		stride++
	}
	var key []byte
	for i := uint64(0); i < keys.count && err == nil; i++ {
		key = keys.stored(key[:0], i*stride%keys.count)
		err = c.session.engine.Put(key, c.value(key, pass))
		if err == nil && i%1024 == 0 {
			err = ctx.Err()
		}
	}
	return err
}

func (c *churn) check() error {
	reader, err := c.session.engine.NewReader(0)
	if err != nil {
		return err
	}
	var seen, right int
	err = reader.Scan(nil, func(key, value []byte) bool {
		seen++
		if bytes.Equal(value, c.value(key, c.Passes)) {
			right++
		}
		return true
	})
	if err == nil && (seen != c.Keys || right != c.Keys) {
		err = fmt.Errorf("%w: of %d keys, %d are there and %d have their last value", ErrWrongAnswer, c.Keys, seen, right)
	}
	return errors.Join(err, reader.Close())
}
