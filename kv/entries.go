package kv

// Entries are one call's, and are applied all or nothing. The zero value is ready.
type Entries struct {
	Data []byte // as [Entry.Append] writes them
	// Size bounds their length once expiries are filled in.
	Size int
	// Whether any is a put, has an expiry, is a range, or has a large value.
	Adds, Expires, Ranges, Large bool
}

// Size returns what the entry adds to [Entries.Size].
func (e *Entry) Size() int { return len(e.Key) + len(e.Value) + MaxEntryOverhead }

// Append adds an entry. The caller keeps Size.
func (es *Entries) Append(entry *Entry) {
	es.Data = entry.Append(es.Data)
	es.Adds = es.Adds || entry.Kind == Put || entry.Kind == PutFor
	es.Expires = es.Expires || entry.Expiry != Never
	es.Ranges = es.Ranges || entry.Kind == DeleteRange
	es.Large = es.Large || entry.IsLarge()
}

// Reset empties the entries, and keeps their memory.
func (es *Entries) Reset() { *es = Entries{Data: es.Data[:0]} }

// Each yields the entries, each good until the next.
func (es *Entries) Each(yield func(*Entry) bool) {
	var entry Entry
	for rest := es.Data; len(rest) > 0; {
		rest = rest[entry.Decode(rest):]
		if !yield(&entry) {
			return
		}
	}
}

// Start turns a PutFor into the Put that it is if it is applied at now.
func (e *Entry) Start(now Time) {
	if e.Kind == PutFor {
		e.Kind, e.Expiry = Put, min(now+e.Expiry, MaxTime)
	}
}
