package state

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Buffer holds a part of the state of a step with [Fn.ProcessDue] and no windows, in a form that is cheaper than the keys'
// cells but can be neither saved nor evicted. Before either, the operator unloads it into the cells, for good.
type Buffer interface {
	// Sift may take some of the pairs that are due at one time. It returns the indexes of the others in order, if it has taken any.
	Sift(pairs mem.View) (left []int32, taken bool)
	// Wasteful reports that the cells would be the better form.
	Wasteful() bool
	// Unload empties the buffer. It calls enter for a key, which is then current while add runs, and stops if that reports false.
	Unload(enter func(key mem.Pointer, add func()) bool)
	// Size returns the numbers of keys and of rows.
	Size() (keys, rows int)
}

// unload moves what the buffer has into the cells. No key may be current.
func (o *operator) unload() (err error) {
	buffer, calls := o.fn.Buffer, 0
	if buffer == nil {
		return nil
	}
	o.fn.Buffer = nil
	buffer.Unload(func(key mem.Pointer, add func()) bool {
		table := o.store.table(driver.GlobalWindow())
		o.store.enter(cellRef{table, table.cells.Insert(key)})
		add()
		o.store.leave()
		calls++
		if calls%op.CheckEvery == 0 {
			err = o.proceed()
		}
		return err == nil
	})
	return err
}

// sift returns those of the rows of one time that the buffer leaves to ProcessDue.
func (o *operator) sift(rows *batch.Batch) *batch.Batch {
	left, taken := o.fn.Buffer.Sift(rows.Values())
	if !taken {
		return rows
	}
	kept := batch.New(o.held.typ)
	kept.Gather(rows, left)
	return kept
}

// InMemory is the option by which a step keeps its state in another type than the one that is saved.
type InMemory struct {
	Type reflect.Type
	// Save sets a zero value of the saved type, which may share memory with the state. Load sets a zero state.
	Save, Load func(state, saved mem.Pointer)
}

// OptionName implements [graph.Option].
func (InMemory) OptionName() string { return "InMemory" }
