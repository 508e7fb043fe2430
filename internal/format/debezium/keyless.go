package debezium

import (
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk"
)

// Identity stands for the key in a table that has none.
type Identity struct {
	// Values holds the columns that are read, and Image is a hash of all.
	Values string
	Image  uint64
}

// copyID tells apart the copies of a row.
type copyID struct {
	Identity Identity
	Serial   int64
}

type rowCopy[T any] struct {
	Row T
	At  Place
}

// eventID is the same for an event that comes again.
type eventID struct {
	Table     uint32
	Log, Read int64
	Image     uint64
	Op        Op
}

// sighting counts the events of one eventID. Postgres logs the rows of a COPY together, so equal rows can share a position.
type sighting struct {
	Copies int
	Reads  []int64
}

// Keyless returns the inserts and deletes of a table without a key, with deletes for a truncation, and without the events
// that come again. A delete has the row that was inserted, whose metadata are not those of the deleting event.
func Keyless[T any](in sdk.PCollection[Change[Identity, T]], reject Reject[Identity, T], opts ...sdk.Option) sdk.PCollection[Change[Identity, T]] {
	type change = Change[Identity, T]
	p := in.Pipeline()
	copies, events := sdk.NewSortedMap[copyID, rowCopy[T]](p, "rows"), sdk.NewSortedMap[eventID, sighting](p, "events")
	values := graph.Collection(in).Pipeline().KeyType(reflect.TypeFor[T]())
	opts = graph.With(opts, copies, events)
	if !in.Bounded() {
		opts = append(opts, sdk.Note("state grows without bound: it keeps every row, and the position of every event"))
	}
	return follow(in, false, reject, func(p *pass[Identity, T]) error {
		rows, seen := copies.Of((*sdk.Context)(p.ctx)), events.Of((*sdk.Context)(p.ctx))
		p.eachDue(func(c *change) {
			switch {
			case c.Op == Truncate:
				truncateCopies(p, c, rows, seen)
			case p.truncatedBy(&c.Place) != nil || repeats(c, seen):
			case c.Op == Insert:
				p.Serial++
				rows.Put(copyID{c.Key, p.Serial}, rowCopy[T]{p.keep(values, c.Row), c.Place})
				p.emit(*c)
			default:
				takeCopy(rows, c)
				p.emit(*c)
			}
		})
		return nil
	}, opts)
}

// takeCopy removes a copy of a deleted row, and gives the change that copy. One of the same image is best, but
// the images of a row differ once the source's table has gained a column.
func takeCopy[T any](rows *sdk.Entries[copyID, rowCopy[T]], c *Change[Identity, T]) {
	for _, exact := range []bool{true, false} {
		from := c.Key
		if !exact {
			from.Image = 0
		}
		for id, held := range rows.From(copyID{Identity: from}) {
			if id.Identity.Values != from.Values || exact && id.Identity.Image != from.Image {
				break
			}
			rows.Delete(id)
			c.Row = held.Row
			return
		}
	}
}

// truncateCopies deletes the rows from before a truncation, and forgets their events.
func truncateCopies[T any](p *pass[Identity, T], c *Change[Identity, T], rows *sdk.Entries[copyID, rowCopy[T]], seen *sdk.Entries[eventID, sighting]) {
	if !p.noteTruncation(c) {
		return
	}
	for id, held := range rows.All() {
		if held.At.sameTable(&c.Place) && held.At.compare(&c.Place) <= 0 {
			rows.Delete(id)
			p.emit(Change[Identity, T]{Op: Delete, Row: held.Row})
		}
	}
	for id := range seen.From(eventID{Table: c.Place.Table, Log: math.MinInt64}) {
		if c.Place.Snapshot || id.Table != c.Place.Table || id.Log >= c.Place.Log {
			break
		}
		seen.Delete(id)
	}
}

// repeats records an event, and reports whether it has come before.
func repeats[T any](c *Change[Identity, T], seen *sdk.Entries[eventID, sighting]) bool {
	at := &c.Place
	id := eventID{Table: at.Table, Log: at.Log, Image: c.Key.Image, Op: c.Op}
	if at.Snapshot {
		id.Read = at.Read
	}
	// The rows of a snapshot share a position, so only a time in nanoseconds tells equal ones apart.
	if at.Log == 0 || at.Snapshot && at.Read%int64(time.Millisecond) == 0 {
		return false
	}
	s, known := seen.Get(id)
	if known && (c.Op != Insert || at.Commit == 0 || at.Read%int64(time.Millisecond) == 0 || slices.Contains(s.Reads, at.Read)) {
		return true
	}
	// The connector reads the rows of one position at once, and takes longer than this to restart.
	const together = int64(time.Second)
	nth := 1
	for _, read := range s.Reads {
		if max(read-at.Read, at.Read-read) < together {
			nth++
		}
	}
	seen.Put(id, sighting{max(s.Copies, nth), append(slices.Clip(s.Reads), at.Read)})
	return nth <= s.Copies
}
