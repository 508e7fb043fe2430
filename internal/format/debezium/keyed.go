package debezium

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk"
)

// How long a change waits for the row whose large values it keeps. The halves of a change of key
// may be in two partitions, one of which lags.
const patience, movePatience = time.Minute, time.Hour

// Table describes a table that has a key.
type Table[K, T any] struct {
	// Copy sets a column of a row to what another has.
	Copy func(to, from *T, column string)
	// Name describes the row of a key, for errors.
	Name   func(key K) string
	Reject Reject[K, T]
	// OnlyLast lets Keyed leave out a row that has no event time and is replaced within its tick.
	OnlyLast bool
	// Retention, unless it is 0, is how long a key is kept after its last change.
	Retention time.Duration
}

// version orders the upserts that are put out for a key.
type version struct{ Version, Sequence int64 }

func (v version) less(w version) bool {
	return v.Version < w.Version || v.Version == w.Version && v.Sequence < w.Sequence
}

// raise makes v at least w, and greater than it was.
func (v *version) raise(w version) {
	v.Sequence++
	if v.less(w) {
		*v = w
	}
}

// image is a row, with where its values come from.
type image[T any] struct {
	Row T
	At  Place
	// Kept are the columns whose values are from an event before At.
	Kept []keptValue
	// Moved is the position at which the row took its key. The key's earlier events are about another row.
	Moved int64
}

type keptValue struct {
	Column string
	From   Place
}

// entry outlives its row, so that an older event cannot bring that back.
type entry[T any] struct {
	Image image[T]
	Live  bool
	// Move is that of the last change, and Left that of the last delete.
	Move, Left int64
	Version    version
	Expires    sdk.Time
}

// departure is a deleted row, which may turn up under another key.
type departure[K, T any] struct {
	Image image[T]
	Known bool
	Heir  *K
	// At is the place of the delete, and Before the move of the key's delete before it.
	At      Place
	Before  int64
	Expires sdk.Time
}

// parked is a change that waits for an earlier one.
type parked[K, T any] struct {
	Change   Change[K, T]
	Deadline sdk.Time
}

// Keyed returns changes as upserts of whole rows, whose Place.Version and Place.Sequence follow the log. A truncation comes
// out once for each key that it deletes. Changes may come again and in any order. One whose unchanged values
// are never seen fails the run, unless opts have dead letters.
func Keyed[K, T any](in sdk.PCollection[Change[K, T]], t Table[K, T], opts ...sdk.Option) sdk.PCollection[Change[K, T]] {
	p := graph.Collection(in).Pipeline()
	keys, values := p.KeyType(reflect.TypeFor[K]()), p.KeyType(reflect.TypeFor[T]())
	rows := state.NewMap(p, "rows", keys.Go(), reflect.TypeFor[entry[T]](), nil)
	gone := state.NewMap(p, "deleted", reflect.TypeFor[int64](), reflect.TypeFor[departure[K, T]](), nil)
	early := state.NewMap(p, "early", reflect.TypeFor[turn](), reflect.TypeFor[parked[K, T]](), nil)
	expiry := state.NewMap(p, "expiry", reflect.TypeFor[sdk.KV[sdk.Time, K]](), reflect.TypeFor[bool](), nil)
	arriving := state.NewMap(p, "arriving", keys.Go(), reflect.TypeFor[Place](), nil)
	opts = graph.With(opts, rows, gone, early, arriving, expiry)
	if !in.Bounded() && t.Retention == 0 {
		opts = append(opts, sdk.Note("state grows without bound: it keeps every key, deleted ones too"))
	}
	return follow(in, true, t.Reject, func(p *pass[K, T]) error {
		m := &mirror[K, T]{p, t, keys, values, rows.Of(p.ctx), gone.Of(p.ctx), early.Of(p.ctx), arriving.Of(p.ctx), expiry.Of(p.ctx), map[uint64]*cached[K, T]{}, nil}
		p.eachDue(func(c *Change[K, T]) {
			if !m.try(c) {
				m.park(c)
			}
		})
		err := m.retry()
		m.flush()
		m.forget()
		return err
	}, opts)
}

// mirror is a pass over a table that has a key.
type mirror[K, T any] struct {
	*pass[K, T]
	Table[K, T]
	keys, values *codec.Type
	// rows has the entry of each key, gone the departure of each move, and early the parked changes by turn.
	rows, gone, early *state.Entries
	// arriving has the place of each parked insert, which holds up the later changes of its key.
	arriving *state.Entries
	// expiry is a set of pairs of a time and the key that expires then.
	expiry *state.Entries
	// cache has the elements of used by the hashes of their keys.
	cache map[uint64]*cached[K, T]
	used  []*cached[K, T]
}

// departed returns the departure of a move, if there is one.
func (m *mirror[K, T]) departed(move int64) (d departure[K, T], ok bool) {
	if kept := m.gone.Get(mem.Pointer(&move)); kept != nil {
		return *(*departure[K, T])(kept), true
	}
	return d, false
}

func (m *mirror[K, T]) depart(move int64, d departure[K, T]) {
	*(*departure[K, T])(m.gone.Put(mem.Pointer(&move))) = d
}

// canonical returns the form of a row that shares no memory with it.
func (m *mirror[K, T]) canonical(row T) *T {
	m.values.Canonicalize(mem.Pointer(&row))
	return &row
}

// try reports false if the change has to wait for another.
func (m *mirror[K, T]) try(c *Change[K, T]) bool {
	if c.Op == Truncate {
		m.truncate(c)
		return true
	}
	key := mem.Pointer(&c.Key)
	insert := (*Place)(m.arriving.Get(key))
	if insert != nil && insert.compare(&c.Place) < 0 {
		return false
	}
	arrives := insert != nil && *insert == c.Place
	done := m.apply(c)
	if !done && c.Op == Insert {
		*(*Place)(m.arriving.Put(key)) = c.Place
	} else if arrives {
		m.arriving.Delete(key)
	}
	return done
}

// apply reports false if the change lacks values that are not known yet.
func (m *mirror[K, T]) apply(c *Change[K, T]) bool {
	own := m.find(&c.Key)
	e, known := own.entry, own.known
	if t := m.truncatedBy(&c.Place); t != nil || known && c.Place.compare(&e.Image.At) < 0 {
		m.passOn(*c, e.Version, known, t)
		return t != nil || c.Op == Delete || m.amend(c, own)
	}
	if !known {
		e.Version = m.Floor
	}
	next := image[T]{At: c.Place}
	if c.Op != Delete {
		var ok bool
		if next, ok = m.fill(c, &own.entry.Image, e.Live); !ok {
			return false
		}
	} else if c.Move != 0 && (e.Live || e.Move != c.Move) {
		m.depart(c.Move, departure[K, T]{Image: e.Image, Known: e.Live, At: c.Place, Before: e.Left, Expires: m.wakeAfter(movePatience)})
		e.Left = c.Move
	}
	e.Image, e.Live, e.Move = next, c.Op != Delete, c.Move
	m.put(own, c, e)
	return true
}

func (m *mirror[K, T]) emitAs(c Change[K, T], v version) {
	c.Place.Version, c.Place.Sequence, c.Unchanged = v.Version, v.Sequence, nil
	m.emit(c)
}

// fill returns the whole row of a change. Its unchanged values are those of the row that left
// another key at the same place, or else those of old.
func (m *mirror[K, T]) fill(c *Change[K, T], old *image[T], live bool) (next image[T], ok bool) {
	if len(c.Unchanged) == 0 {
		return image[T]{Row: m.keep(m.values, c.Row), At: c.Place}, true
	}
	return m.complete(c, old, live)
}

// complete is apart from fill so that the usual change allocates nothing.
func (m *mirror[K, T]) complete(c *Change[K, T], old *image[T], live bool) (next image[T], ok bool) {
	next = image[T]{Row: *m.canonical(c.Row), At: c.Place, Moved: old.Moved}
	if d, moved := m.departed(c.Move); moved {
		old, live, next.Moved, d.Heir = &d.Image, d.Known, c.Place.Log, new(c.Key)
		m.keys.Canonicalize(mem.Pointer(d.Heir))
		m.depart(c.Move, d)
	} else if c.Op == Insert && c.Place.Log != old.At.Log {
		live = false // The key's last row is another, whose truncation has not come yet.
	}
	for i := 0; live && i < len(c.Unchanged); i++ {
		kept := keptValue{c.Unchanged[i], old.At}
		if at := slices.IndexFunc(old.Kept, func(k keptValue) bool { return k.Column == kept.Column }); at >= 0 {
			kept = old.Kept[at]
		}
		m.Copy(&next.Row, &old.Row, kept.Column)
		next.Kept = append(next.Kept, kept)
	}
	return next, live
}

// passOn emits a change that has been overtaken, with a version that cannot win. A versioned table needs it for its own time.
func (m *mirror[K, T]) passOn(c Change[K, T], latest version, known bool, t *held[K, T]) {
	if len(c.Unchanged) > 0 || !known && c.Op == Delete {
		return
	}
	v := version{c.Place.Version, c.Place.Sequence}
	if !known {
		latest = m.Floor
	}
	if !v.less(latest) {
		v = version{math.MinInt64, math.MinInt64}
	}
	m.emitAs(c, v)
	if !known {
		deleted, own := t.Change, m.turn
		deleted.Key, m.turn = c.Key, t.Turn
		m.emitAs(deleted, m.Floor)
		m.turn = own
	}
}

// amend hands the values of a change that has been overtaken to the later rows that kept older ones. It follows
// the change's row from key to key, each of which may since have been given to another.
func (m *mirror[K, T]) amend(c *Change[K, T], holder *cached[K, T]) bool {
	since := c.Place
	for move := m.leftAfter(&holder.entry, &since); move != 0; move = m.leftAfter(&holder.entry, &since) {
		d, _ := m.departed(move)
		if d.Known && c.Place.compare(&d.Image.At) < 0 {
			if !m.revise(&d.Image, c, since.Log) {
				return true
			}
		} else if d.Image, d.Known = m.fill(c, &d.Image, d.Known); !d.Known {
			return false
		}
		m.depart(move, d)
		if d.Heir == nil {
			return true
		}
		holder, since = m.find(d.Heir), d.At
	}
	if e := holder.entry; e.Live && m.revise(&e.Image, c, since.Log) {
		m.put(holder, &Change[K, T]{Op: Update, Key: holder.key, Row: e.Image.Row, Place: e.Image.At}, e)
	}
	return true
}

// leftAfter returns the move of a key's first delete after a place, or 0.
func (m *mirror[K, T]) leftAfter(e *entry[T], at *Place) (move int64) {
	var later Place
	for next := e.Left; ; {
		d, ok := m.departed(next)
		if !ok || d.At.compare(at) <= 0 || move != 0 && d.At.compare(&later) >= 0 {
			return move
		}
		move, next, later = next, d.Before, d.At
	}
}

// revise reports whether an earlier change has a newer value for a column that a row has kept. The change's row had
// the key at the position since.
func (m *mirror[K, T]) revise(later *image[T], c *Change[K, T], since int64) (changed bool) {
	if since < later.Moved {
		return false
	}
	if len(later.Kept) > 0 {
		// The row has been emitted, so it is copied before it is changed.
		m.values.Detach(mem.Pointer(&later.Row))
		later.Kept = slices.Clone(later.Kept)
	}
	for i, kept := range later.Kept {
		if !slices.Contains(c.Unchanged, kept.Column) && kept.From.compare(&c.Place) < 0 {
			m.Copy(&later.Row, m.canonical(c.Row), kept.Column)
			later.Kept[i].From, changed = c.Place, true
		}
	}
	return changed
}

func (m *mirror[K, T]) truncate(c *Change[K, T]) {
	first := len(m.Truncations) == 0
	if !m.noteTruncation(c) {
		return
	}
	if own := (version{c.Place.Version, c.Place.Sequence}); first || m.Floor.less(own) {
		m.Floor = own
	}
	m.flush()
	key := new(K)
	for cursor := m.rows.First(); cursor.Key != nil; cursor.Step(mem.Pointer(key)) {
		*key = *(*K)(cursor.Key)
		e := *(*entry[T])(cursor.Value)
		if at := &e.Image.At; !at.sameTable(&c.Place) || at.compare(&c.Place) > 0 {
			continue
		}
		e.Version.raise(m.Floor)
		if e.Live {
			c.Key = *key
			m.emitAs(*c, e.Version)
		}
		m.Floor = e.Version
		m.rows.Delete(mem.Pointer(key))
	}
}

func (m *mirror[K, T]) park(c *Change[K, T]) {
	wait := patience
	if c.Op == Insert {
		wait = movePatience
	}
	*(*parked[K, T])(m.early.Put(mem.Pointer(&m.turn))) = parked[K, T]{*c, m.wakeAfter(wait)}
}

// retry applies the parked changes that can now be, and refuses those that have waited long enough.
func (m *mirror[K, T]) retry() error {
	var at turn
	for progress := true; progress; {
		progress = false
		for cursor := m.early.First(); cursor.Key != nil; cursor.Step(mem.Pointer(&at)) {
			at, m.turn = *(*turn)(cursor.Key), *(*turn)(cursor.Key)
			if m.try(new((*parked[K, T])(cursor.Value).Change)) {
				m.early.Delete(mem.Pointer(&at))
				progress = true
			}
		}
	}
	// A change that follows a parked one of its key waits as long as that does.
	behind := map[uint64]bool{}
	for cursor := m.early.First(); cursor.Key != nil; cursor.Step(mem.Pointer(&at)) {
		at = *(*turn)(cursor.Key)
		p := *(*parked[K, T])(cursor.Value)
		c := &p.Change
		if key := m.keys.Hash(mem.Pointer(&c.Key), 0); p.Deadline > m.now || behind[key] {
			behind[key] = true
			continue
		}
		m.early.Delete(mem.Pointer(&at))
		m.arriving.Delete(mem.Pointer(&c.Key))
		m.turn = at
		if m.apply(c) {
			continue // It was only held up.
		}
		if err := m.Reject((*sdk.Context)(m.ctx), *c, fmt.Errorf("a change of %s leaves out the large value of %q, and no earlier event has given it; "+
			"read the events from the snapshot on, or set REPLICA IDENTITY FULL on the source's table", m.Name(c.Key), c.Unchanged[0])); err != nil {
			return err
		}
	}
	return nil
}

// forget drops the deleted rows and the keys whose time is up.
func (m *mirror[K, T]) forget() {
	for first := m.gone.First(); first.Key != nil && (*departure[K, T])(first.Value).Expires <= m.now; first = m.gone.First() {
		m.gone.Delete(first.Key)
	}
	for first := m.expiry.First(); first.Key != nil; first = m.expiry.First() {
		due := *(*sdk.KV[sdk.Time, K])(first.Key)
		if due.Key > m.now || m.ctx.Draining() {
			break
		}
		if e := (*entry[T])(m.rows.Get(mem.Pointer(&due.Value))); e != nil && e.Expires == due.Key {
			m.rows.Delete(mem.Pointer(&due.Value))
		}
		m.expiry.Delete(mem.Pointer(&due))
	}
}
