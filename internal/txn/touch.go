package txn

import "github.com/winnow/winnow/kv"

// Touch writes entry, which is a put without a value, with the value that its key has now.
// Of a value that is stored apart it writes only the pointer.
func (tx *Tx) Touch(entry *kv.Entry) (found bool, err error) {
	var own kv.Entry
	if found, decided := tx.findOwn(entry.Key, &own); found {
		entry.Value, entry.Apart = own.Value, own.Apart
	} else if decided {
		return false, nil
	} else if found, err := tx.takeStored(entry); !found || err != nil {
		return false, err
	}
	err = tx.Write(entry)
	return err == nil, err
}

// takeStored gives entry the value that the snapshot has for its key, or a pointer into a file that it then holds.
func (tx *Tx) takeStored(entry *kv.Entry) (found bool, _ error) {
	if err := tx.noteKey(entry.Key); err != nil {
		return false, err
	}
	stored, info, err := tx.Snapshot.GetStored(entry.Key)
	tx.reads.expiry = earlier(tx.reads.expiry, info.Expiry)
	entry.Value, entry.Apart = stored, info.Apart
	if !entry.Apart {
		return info.Found, err
	}
	values, file := tx.Snapshot.Values(), entry.Pointer().File
	if values.Hold(file) {
		tx.held = append(tx.held, file)
		return true, nil
	}
	entry.Value, err = values.AppendValue(nil, entry)
	entry.Apart = false
	return true, err
}
