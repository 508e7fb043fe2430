package pgio

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/table"
)

// A piece is what a slot's source emits: some edits of one table in one transaction or snapshot, or a signal.
type piece struct {
	Kind pieceKind
	// Number orders the pieces of a slot.
	Number uint64
	// Request is the place among the slot's requests, in a piece of edits.
	Request int
	Columns []column
	Edits   []edit
}

type pieceKind int8

const (
	editsPiece pieceKind = iota
	// snapshotStarts voids all earlier pieces, which are of a snapshot that was interrupted.
	snapshotStarts
	// wholeSoFar says that the pieces up to its Number are of transactions that have been read to their end.
	wholeSoFar
)

// edit is a change as the log has it, which may lack the old row and the large values of the new one.
type edit struct {
	Kind editKind
	// The keys and the row are packed cells. A table that has no key has its whole row for one.
	OldKey, Key, Row string
}

type editKind int8

const (
	inserted editKind = iota
	updated
	deleted
	truncated
)

// A packed cell is a varint, which is one of these or else firstLength more than the length of the text that follows.
const (
	nullCell = iota
	unchangedCell
	firstLength
)

func pack(packed, cell []byte) []byte {
	if cell == nil {
		return append(packed, nullCell)
	}
	return append(binary.AppendUvarint(packed, uint64(len(cell))+firstLength), cell...)
}

// cutCell returns the first packed cell, its text, and the rest.
func cutCell(packed string) (cell, text, rest string) {
	header, size := binary.Uvarint([]byte(packed[:min(len(packed), binary.MaxVarintLen64)]))
	end := size + max(int(header)-firstLength, 0)
	return packed[:end], packed[size:end], packed[end:]
}

func unpack(packed string, cells [][]byte) {
	memory := make([]byte, 0, len(packed))
	for i := range cells {
		var cell, text string
		cell, text, packed = cutCell(packed)
		if cell[0] == nullCell {
			cells[i] = nil
		} else {
			memory = append(memory, text...)
			cells[i] = memory[len(memory)-len(text):]
		}
	}
}

// fillIn gives each unchanged cell of a row the value that it has in the old one.
func fillIn(row, old string) string {
	filled := make([]byte, 0, max(len(row), len(old)))
	for row != "" {
		var cell, oldCell string
		cell, _, row = cutCell(row)
		oldCell, _, old = cutCell(old)
		if cell[0] == unchangedCell {
			cell = oldCell
		}
		filled = append(filled, cell...)
	}
	return string(filled)
}

// rowChanges are deletes and inserts of whole, packed rows.
type rowChanges struct {
	Columns []column
	Rows    []table.Change[string]
}

// pieceOrder has the time first, so that a source that has lost its state comes after its former self.
type pieceOrder struct {
	Due    sdk.Time
	Number uint64
}

func (o pieceOrder) before(other pieceOrder) bool {
	return cmp.Or(cmp.Compare(o.Due, other.Due), cmp.Compare(o.Number, other.Number)) < 0
}

type mirrorState struct {
	// Start is that of the last snapshot, and Whole the last wholeSoFar.
	Start, Whole pieceOrder
	Started      bool
	Columns      []column
}

type heldRow struct {
	Row string
	// Copies is more than 1 only in a table that has no key.
	Copies int64
}

// mirrorTask keeps the rows of one table, to turn edits into changes. Pieces wait for the end of their tick, and so may come in any order.
type mirrorTask struct {
	table   tableName
	tick    time.Duration
	waiting *sdk.SortedMap[pieceOrder, piece]
	rows    *sdk.SortedMap[string, heldRow]
}

func mirror(pieces sdk.PCollection[piece], request int, name tableName) sdk.PCollection[rowChanges] {
	p := pieces.Pipeline()
	// The slot follows from the table, so that tables spread over the workers, and stay where they are as others are added.
	task := sdk.Slot(checksum([][]byte{[]byte(name.name)}) % 1024)
	own := sdk.ParDo(pieces, func(_ *sdk.Context, in piece, out *sdk.Emitter[sdk.KV[sdk.Slot, piece]]) error {
		if in.Kind != editsPiece || in.Request == request {
			out.Emit(sdk.KV[sdk.Slot, piece]{Key: task, Value: in})
		}
		return nil
	}, sdk.Named("Select"))
	m := &mirrorTask{name, p.Tick(), sdk.NewSortedMap[pieceOrder, piece](p, "waiting"), sdk.NewSortedMap[string, heldRow](p, "rows")}
	return sdk.Keyed(own, m.keep, m.applyTick, m.waiting, m.rows, sdk.Named("Mirror"), sdk.StateMeaning("the table "+name.String()))
}

func (m *mirrorTask) keep(ctx *sdk.Context, key *sdk.Key[sdk.Slot, mirrorState], in piece, _ *sdk.Emitter[rowChanges]) error {
	state, order := key.State(), pieceOrder{ctx.Due(), in.Number}
	switch in.Kind {
	case wholeSoFar:
		if state.Whole.before(order) {
			state.Whole = order
		}
		return nil
	case snapshotStarts:
		if !state.Started || state.Start.before(order) {
			state.Start, state.Started = order, true
		}
		in.Edits = []edit{{Kind: truncated}}
	default:
		state.Columns, in.Columns = in.Columns, nil
	}
	m.waiting.Of(ctx).Put(order, in)
	last := order.Due.Truncate(m.tick).Add(m.tick) - 1
	key.SetTimer(int64(last), last)
	return nil
}

var errNoSnapshot = errors.New("the saved state has the slot's position, and not the table's rows; " + startAfresh)

func (m *mirrorTask) applyTick(ctx *sdk.Context, key *sdk.Key[sdk.Slot, mirrorState], timer sdk.Timer, out *sdk.Emitter[rowChanges]) error {
	state, waiting := key.State(), m.waiting.Of(ctx)
	if !state.Started {
		return fmt.Errorf("capturing %v: %w", m.table, errNoSnapshot)
	}
	e := editor{rows: m.rows.Of(ctx), columns: state.Columns, out: out}
	for order, next, more := waiting.First(); more && order.Due <= timer.At; order, next, more = waiting.First() {
		// Only a drain ends a tick in the middle of a transaction.
		waiting.Delete(order)
		if order.before(state.Start) || state.Whole.before(order) {
			continue
		}
		for _, edit := range next.Edits {
			if err := e.apply(edit); err != nil {
				return fmt.Errorf("capturing %v: %w", m.table, err)
			}
		}
	}
	e.flush()
	return nil
}

type editor struct {
	rows    *sdk.Entries[string, heldRow]
	columns []column
	out     *sdk.Emitter[rowChanges]
	changes []table.Change[string]
}

const changesPerElement = 512

var errOutOfStep = errors.New("the log does not fit the rows captured so far, so the table has been changed in a way that is not published; " + startAfresh)

func (e *editor) apply(next edit) error {
	if next.Kind == truncated {
		for _, held := range e.rows.All() {
			for range held.Copies {
				e.emit(table.Delete, held.Row)
			}
		}
		e.rows.Clear()
		return nil
	}
	if next.Kind != inserted {
		old, found := e.rows.Get(next.OldKey)
		if !found {
			return errOutOfStep
		}
		next.Row = fillIn(next.Row, old.Row)
		if next.Kind == updated && next.Key == next.OldKey && next.Row == old.Row {
			return nil
		}
		old.Copies--
		if old.Copies > 0 {
			e.rows.Put(next.OldKey, old)
		} else {
			e.rows.Delete(next.OldKey)
		}
		e.emit(table.Delete, old.Row)
	}
	if next.Kind != deleted {
		held, found := e.rows.Get(next.Key)
		if found && held.Row != next.Row {
			return errOutOfStep
		}
		e.rows.Put(next.Key, heldRow{next.Row, held.Copies + 1})
		e.emit(table.Insert, next.Row)
	}
	return nil
}

func (e *editor) emit(op table.Op, row string) {
	e.changes = append(e.changes, table.Change[string]{Op: op, Row: row})
	if len(e.changes) == changesPerElement {
		e.flush()
	}
}

func (e *editor) flush() {
	if len(e.changes) > 0 {
		e.out.Emit(rowChanges{e.columns, e.changes})
		e.changes = nil
	}
}
