package debezium

import (
	"cmp"
	"time"
)

// Place says where an event stands among those of its table. A number that the event does not give is 0.
type Place struct {
	// Log is the position in the log of Postgres or MySQL. Commit is when Postgres committed the change, in milliseconds.
	Log, Commit int64
	// Read is when the connector read the change, in nanoseconds.
	Read int64
	// Version, and then Sequence, order the events that nothing above tells apart.
	Version, Sequence int64
	// Table is a checksum of the source table's name. The events of several may be routed to one topic.
	Table    uint32
	Snapshot bool
}

// compare orders two events of one row.
func (p *Place) compare(q *Place) int {
	switch {
	case q.Snapshot && !p.Snapshot:
		return -q.compare(p)
	case p.Snapshot:
		// A change that was in flight during a snapshot has an earlier position, and is newer all the same.
		if p.Read != 0 && q.Read != 0 && p.Read != q.Read {
			if !q.Snapshot && p.behind(q) {
				return -1
			}
			return cmp.Compare(p.Read, q.Read)
		}
	case p.behind(q):
		return -1
	case q.behind(p):
		return 1
	case p.Log != 0 && q.Log != 0 && p.Log != q.Log:
		return cmp.Compare(p.Commit, q.Commit)
	}
	return cmp.Or(cmp.Compare(p.Version, q.Version), cmp.Compare(p.Sequence, q.Sequence))
}

// behind reports whether p is earlier in the log. A lower position that was committed well after q is
// in another log, such as that of a restored database.
func (p *Place) behind(q *Place) bool {
	return p.Log != 0 && p.Log < q.Log && (q.Commit == 0 || p.Commit <= q.Commit+time.Minute.Milliseconds())
}

func (p *Place) sameTable(q *Place) bool { return p.Table == q.Table || p.Table == 0 || q.Table == 0 }
