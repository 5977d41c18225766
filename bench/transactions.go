package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
)

// A bank is a synced store of accounts. Each one's value is its balance, which may
// be negative, so transfers give the same balances in whatever order they commit.
type bank struct {
	*session
	ledger []atomic.Int64 // what each balance must be in the end
}

const balanceBytes = 8

func appendBalance(dst []byte, balance int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(balance))
}

// banking times a job on a new bank, and then audits it.
func banking(accounts, writers int, makeJob func(*bank) job) timing {
	adjust := func(setup *Setup) { setup.Sync, setup.Transactions = true, writers }
	return func(s *session, ctx context.Context, name string) error {
		return s.aside(s.driver, s.counters(accounts), adjust, func(s *session) error {
			b := &bank{s, make([]atomic.Int64, s.Workload.Keys)}
			if err := errors.Join(b.openAccounts(), s.wearInLogs(ctx)); err != nil {
				return err
			}
			j := makeJob(b)
			j.goroutines, j.batch, j.live = writers, 2, true
			if err := s.measureSynced(ctx, name, j); err != nil {
				return err
			}
			return b.audit()
		})
	}
}

func (b *bank) openAccounts() error {
	var keys [][]byte
	for account := range b.keys.count {
		keys = append(keys, b.keys.stored(nil, account))
	}
	for batch := range slices.Chunk(keys, 10_000) {
		if err := b.engine.PutBatch(batch, slices.Repeat([][]byte{appendBalance(nil, 0)}, len(batch))); err != nil {
			return err
		}
	}
	return nil
}

// addPair adds two different accounts as one operation. Steps holds an amount.
func (b *bank) addPair(script *Script, rng *rand.Rand) (from, to *atomic.Int64, amount int64) {
	accounts := b.keys.count
	first := rng.Uint64N(accounts)
	second := (first + 1 + rng.Uint64N(accounts-1)) % accounts
	amount = 1 + rng.Int64N(255)
	b.addStored(script, OpPut, first, int(amount))
	b.addStored(script, OpPut, second, int(amount))
	script.joined++
	return &b.ledger[first], &b.ledger[second], amount
}

// transfers each read two balances and write both, in one transaction.
func (b *bank) transfers() job {
	return job{call: (*worker).transfer, next: func(script *Script, rng *rand.Rand) {
		from, to, amount := b.addPair(script, rng)
		from.Add(-amount)
		to.Add(amount)
	}}
}

func (w *worker) transfer(from, to int) error {
	amount := int64(w.script.Ops[from].Steps)
	changes := [2]int64{-amount, amount}
	return w.engine.(Transactor).Update(func(tx Tx) error {
		for i, key := range w.keys[from:to] {
			value, found, err := tx.AppendValue(w.scratch[i][:0], key)
			if err != nil {
				return err
			}
			if !found || len(value) != balanceBytes {
				return fmt.Errorf("%w: the account %q has no balance", ErrWrongAnswer, key)
			}
			balance := int64(binary.BigEndian.Uint64(value)) + changes[i]
			w.scratch[i] = appendBalance(value[:0], balance)
			if err := tx.Put(key, w.scratch[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// blindWrites each set two balances in one batch: a transfer's writes without its reads.
func (b *bank) blindWrites() job {
	return job{call: (*worker).setBalances, next: func(script *Script, rng *rand.Rand) {
		first, second, amount := b.addPair(script, rng)
		first.Store(amount)
		second.Store(amount)
	}}
}

func (w *worker) setBalances(from, to int) error {
	for i, op := range w.script.Ops[from:to] {
		w.scratch[i] = appendBalance(w.scratch[i][:0], int64(op.Steps))
	}
	return w.engine.PutBatch(w.keys[from:to], w.scratch[:])
}

// audit reopens the store, and holds every account to the ledger.
func (b *bank) audit() error {
	if err := b.reopenStore(); err != nil {
		return err
	}
	return b.withReader(0, func(reader Reader) error {
		for account := range b.keys.count {
			want := b.ledger[account].Load()
			value, _, err := reader.Get(b.keys.stored(nil, account))
			if err != nil {
				return err
			}
			if !slices.Equal(value, appendBalance(nil, want)) {
				return fmt.Errorf("%w: account %d should hold %d, but its value is %x", ErrWrongAnswer, account, want, value)
			}
		}
		return nil
	})
}

// readsInTransactions makes the lookups of a job in transactions of lookupBatch each.
func readsInTransactions(makeJob func(*session) job) func(*session) job {
	return func(s *session) job {
		j := makeJob(s)
		j.batch, j.call, j.live, j.check = lookupBatch, (*worker).readInTransaction, true, s.checkTransactionFindsLoaded
		return j
	}
}

func (w *worker) readInTransaction(from, to int) error {
	err := w.engine.(Transactor).Update(func(tx Tx) (err error) {
		for i := from; i < to; i++ {
			op := w.script.Ops[i]
			if op.Kind == OpMiss {
				w.found[i], err = tx.Has(w.keys[i])
			} else {
				w.scratch[0], w.found[i], err = tx.AppendValue(w.scratch[0][:0], w.keys[i])
				w.found[i] = w.found[i] && w.script.Values.matches(op.Slot, w.scratch[0])
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return w.checkFound(from, to)
}

// checkTransactionFindsLoaded catches a transaction that calls every key absent.
func (s *session) checkTransactionFindsLoaded(Reader) error {
	key := s.keys.stored(nil, s.drawLoaded())
	var found bool
	err := s.engine.(Transactor).Update(func(tx Tx) (err error) {
		found, err = tx.Has(key)
		return err
	})
	if err == nil && !found {
		return fmt.Errorf("%w: %q was stored, but a transaction misses it", ErrWrongAnswer, key)
	}
	return err
}
