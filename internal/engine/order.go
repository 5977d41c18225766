package engine

// keepOrder deals the live memtable's new records out to its B-tree, behind the
// writer, whenever the memtable says that it has a backlog.
func (e *Engine) keepOrder() {
	for {
		select {
		case <-e.ctx.Done():
			return
		case <-e.backlog:
		}
		if v, err := e.versions.Pin(); err == nil {
			v.Memtables[0].CatchUp()
			e.versions.Unpin(v)
		}
	}
}
