package txn

import (
	"errors"
	"testing"

	"github.com/winnow/winnow/kv"
)

func TestAWritePastTheLimitSpoilsTheTransaction(t *testing.T) {
	var tx Tx
	entry := &kv.Entry{Kind: kv.Put, Key: []byte("key")}
	tx.Writes.Size = kv.MaxBatchBytes - entry.Size() // as if it had written so much
	if err := tx.Write(entry); err != nil {
		t.Fatalf("at the limit: %v", err)
	}
	held := len(tx.Writes.Data)
	err := tx.Write(entry)
	if !errors.Is(err, kv.ErrTooLarge) || !errors.Is(tx.Err, kv.ErrTooLarge) || len(tx.Writes.Data) != held {
		t.Errorf("past the limit: %v, and the transaction has the error %v", err, tx.Err)
	}
}
