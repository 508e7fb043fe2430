package state

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/driver"
)

// keyCell is all that a Keyed step keeps for a key in a window, beside its state.
type keyCell struct {
	// extras is nil until the key has a timer or a sorted map, which most never do.
	extras   *cellExtras
	hasState bool
	// dirty says that the cell is listed in Store.changed, and saved that it has a saved entry.
	dirty, saved bool
	place        cellPlace
	// lastDue is 0, or while rows are being grouped by key, 1 more than the index of the key's last.
	lastDue int32
}

type cellExtras struct {
	// timers are sorted by kind and tag. They start in firstTimer, which saves an allocation.
	timers     []timer
	firstTimer [1]timer
	// maps is nil or has one place for each of the step's sorted maps.
	maps []*mapData
}

func (c *keyCell) timers() []timer {
	if c.extras == nil {
		return nil
	}
	return c.extras.timers
}

func (c *keyCell) maps() []*mapData {
	if c.extras == nil {
		return nil
	}
	return c.extras.maps
}

func (c *keyCell) withExtras() *cellExtras {
	if c.extras == nil {
		c.extras = new(cellExtras)
		c.extras.timers = c.extras.firstTimer[:0]
	}
	return c.extras
}

func (c *keyCell) empty() bool {
	if c.hasState || len(c.timers()) > 0 {
		return false
	}
	for _, data := range c.maps() {
		if data != nil && data.len() > 0 {
			return false
		}
	}
	return true
}

// windowTable holds one window's keys, so that they expire together.
type windowTable struct {
	window driver.Window
	// cells is nil while none is in memory.
	cells *index.Table
	// expired tables are still pointed at by queued references, and have nothing for them.
	expired bool
	// spilled says that cells may be on disk, and needsVisit that they cannot just be deleted there.
	spilled, needsVisit bool
}

func (t *windowTable) inMemory() bool { return t.cells != nil }

type cellRef struct {
	table *windowTable
	slot  int32
}

func (r cellRef) key() mem.Pointer { return r.table.cells.Key(r.slot) }
func (r cellRef) cell() *keyCell   { return (*keyCell)(r.table.cells.Value(r.slot)) }
func (r cellRef) remove()          { r.table.cells.Delete(r.slot) }

// Store holds the state and timers of one Keyed operator. Its exported methods, which are all that code in the step
// may call, concern the current key.
type Store struct {
	*spec
	ctx *op.Context
	// entries has one for each of the step's sorted maps.
	entries []*Entries

	// current is the key that user code is called for, and key and cell are its parts.
	current cellRef
	key     mem.Pointer
	cell    *keyCell
	// canHold says that the current element has come as it arrived, and held that it is to come again.
	canHold, held bool
	// due are the stamps of the rows that are being released, and dueRows those among them that ProcessDue has.
	due     *driver.Stamps
	dueRows []int32
	// postponed is the work for [Store.CatchUp], which is taken only while gathering.
	gathering bool
	postponed []func()
	// reaching is the watermark that the timers are firing for, and paused says that the runner wants Advance to end before that.
	reaching driver.Time
	paused   bool
	commits  Commits

	tables   map[driver.Window]*windowTable
	recent   *windowTable
	expiries timeline.Queue[*windowTable]

	eventTimers, clockTimers timeline.Queue[timerRef]
	liveTimers               int

	// changed lists the cells touched since the last save, if the run is durable.
	changed []cellRef
	disk    diskState
	// decoded is room for a key that is read from an entry, and savedForm for a state that is kept [InMemory].
	decoded, savedForm mem.Pointer
}

func (s *Store) durable() bool { return s.ctx.Env().Durable }

func (s *Store) stateOf(cell *keyCell) mem.Pointer { return mem.Add(mem.Pointer(cell), s.stateAt) }

// decodeKey reads a key, and adds it to a table if it is new.
func (s *Store) decodeKey(table *windowTable, r *wire.Reader) cellRef {
	r.Value(s.pair.Key, s.decoded)
	return cellRef{table, table.cells.Insert(s.decoded)}
}

func (s *Store) table(w driver.Window) *windowTable {
	if s.recent != nil && s.recent.window == w {
		return s.recent
	}
	s.recent = s.tables[w]
	if s.recent == nil {
		s.recent = &windowTable{window: w}
		s.tables[w] = s.recent
		// A row that is due after its window's expiry still gets a table, which lasts until it is due.
		s.expiries.Add(max(graph.Expiry(w, s.lateness), s.ctx.Due()), s.recent)
	}
	if !s.recent.inMemory() {
		s.recent.cells = s.cells.NewTable()
	}
	return s.recent
}

// visit makes a key current, and fetches its cell if that is on disk.
func (s *Store) visit(ref cellRef) {
	s.current, s.key, s.cell = ref, ref.key(), ref.cell()
	if ref.table.spilled && s.cell.place == notLookedUp {
		s.fetch()
	}
}

// enter makes a key current for a call of user code, which may change it.
func (s *Store) enter(ref cellRef) {
	s.visit(ref)
	if s.durable() && !s.cell.dirty {
		s.cell.dirty = true
		s.changed = append(s.changed, ref)
	}
}

// leave frees a cell that holds nothing, unless the next save has to see it.
func (s *Store) leave() {
	if s.cell.hasState || !s.cell.empty() {
		return
	}
	if s.cell.place == staleOnDisk {
		s.dropDiskCopy()
	}
	if !s.cell.dirty {
		s.current.remove()
	}
}

// dropTable forgets a window.
func (s *Store) dropTable(table *windowTable) {
	delete(s.tables, table.window)
	s.recent, table.expired = nil, true
	if !s.durable() {
		table.cells = nil
	}
}

// wipe empties the cell of an expiring window.
func (s *Store) wipe() {
	if extras := s.cell.extras; extras != nil {
		s.liveTimers -= len(extras.timers)
		extras.timers = nil
	}
	s.Clear()
	for i, data := range s.cell.maps() {
		if data != nil {
			s.entries[i].Clear()
		}
	}
}
