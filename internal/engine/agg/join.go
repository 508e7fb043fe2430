package agg

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Join is a kind of join by key and window. With LoneLeft, each left value that has no partner gives a row too.
type Join struct{ LoneLeft, LoneRight bool }

// joiner makes the rows of a join. Each task has a copy of its own.
type joiner struct {
	Join
	*either
	out     reflect.Type
	results results
	// A row has its left part first, and the right one at rowRightAt. A part that can be absent is an Optional, whose flag is at its offset here.
	rowRightAt, hasLeftAt, hasRightAt uintptr

	outlet *op.Outlet
}

// Of joins two collections of pairs. Its results are of the type out, a pair of a key and a transforms.Joined.
func (kind Join) Of(left, right graph.Collection, out reflect.Type, opts []graph.Option) graph.Collection {
	opts, leave := left.Pipeline().Composite("", opts)
	defer leave()
	both, e := unite(left, right)
	row := out.Field(1).Type
	j := joiner{Join: kind, either: e, out: out, results: resultsOf(out), rowRightAt: row.Field(1).Offset}
	if kind.LoneRight {
		j.hasLeftAt = row.Field(0).Type.Field(1).Offset
	}
	if kind.LoneLeft {
		j.hasRightAt = j.rowRightAt + row.Field(1).Type.Field(1).Offset
	}
	if both.Whole() {
		return op.Group(both, out, opts, op.GroupFn{Finish: func(ctx *op.Context) func(mem.Pointer, *op.Values) error {
			return (&blockJoiner{joiner: j.inTask(ctx), ctx: ctx}).join
		}})
	}
	switch s, windowed := windowing.Of(both); {
	case windowed && !s.OnePane():
		windowing.CheckGroupable(both)
		return j.asRowsCome(both, s, opts)
	case windowed && s.CanGather():
		return j.gathered(both, s, opts)
	}
	return j.coGrouped(both, opts)
}

func (j joiner) inTask(ctx *op.Context) *joiner {
	j.outlet = ctx.Out()
	return &j
}

// emit makes one row, of which either part may be nil. With no stamp, it has that of the current element.
func (j *joiner) emit(key, left, right mem.Pointer, stamp *driver.Stamp) {
	row := j.results.push(j.outlet, key)
	if left != nil {
		j.left.Copy(row, left)
	}
	if right != nil {
		j.right.Copy(mem.Add(row, j.rowRightAt), right)
	}
	j.mark(row, left != nil, right != nil)
	if stamp == nil {
		j.outlet.Inherit()
	} else {
		j.outlet.Stamp(stamp)
	}
}

// mark says which parts a row has, where they can be absent.
func (j *joiner) mark(row mem.Pointer, hasLeft, hasRight bool) {
	if j.LoneRight {
		*(*bool)(mem.Add(row, j.hasLeftAt)) = hasLeft
	}
	if j.LoneLeft {
		*(*bool)(mem.Add(row, j.hasRightAt)) = hasRight
	}
}

// emitGroups makes the rows of a key's values, with the stamp of the current element.
func (j *joiner) emitGroups(key mem.Pointer, g *groups) {
	lefts, rights := j.left.View(&g.left), j.right.View(&g.right)
	for l := range lefts.Len() {
		for r := range rights.Len() {
			j.emit(key, lefts.At(l), rights.At(r), nil)
		}
		if j.LoneLeft && rights.Len() == 0 {
			j.emit(key, lefts.At(l), nil, nil)
		}
	}
	if j.LoneRight && lefts.Len() == 0 {
		for r := range rights.Len() {
			j.emit(key, nil, rights.At(r), nil)
		}
	}
}

// coGrouped serves any windows that fire once.
func (j joiner) coGrouped(both graph.Collection, opts []graph.Option) graph.Collection {
	lists := mem.StructOf(mem.Field{Name: "Left", Type: reflect.SliceOf(j.left.Type())}, mem.Field{Name: "Right", Type: reflect.SliceOf(j.right.Type())})
	grouped := mem.PairOf(j.results.keys.Type(), lists)
	listsAt := grouped.Field(1).Offset
	return op.ParDo(j.coGroupWindows(both, grouped, opts), j.out, []graph.Option{graph.Named("Pair"), graph.PassesWindows{}}, func(ctx *op.Context) (op.DoFn, error) {
		task := j.inTask(ctx)
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, _ *op.Outlet) error {
			for row := range in.Len() {
				if ctx.Stopping(row) {
					return ctx.Err()
				}
				ctx.Select(row)
				key := in.Values().At(row)
				task.emitGroups(key, (*groups)(mem.Add(key, listsAt)))
			}
			return nil
		}}, nil
	})
}

// joinBlock is the most values of each side that a join of bounded input holds for one key. It reads the key's values
// once for each block of the smaller side, which is little beside the pairs that a block gives.
const joinBlock = 256

// blockJoiner joins the values of a key that need not fit in memory.
type blockJoiner struct {
	*joiner
	ctx  *op.Context
	held groups
}

func (j *blockJoiner) drop(left, right bool) {
	if left {
		j.left.Truncate(&j.held.left, 0)
	}
	if right {
		j.right.Truncate(&j.held.right, 0)
	}
}

func (j *blockJoiner) join(key mem.Pointer, values *op.Values) error {
	defer j.drop(true, true)
	var lefts, rights int
	for value := range values.Each {
		count := &lefts
		if j.isRight(value) {
			count = &rights
		}
		*count++
		if *count <= joinBlock {
			j.add(&j.held, value)
		}
	}
	if max(lefts, rights) <= joinBlock {
		j.emitGroups(key, &j.held)
		return nil
	}
	holdsRight, smaller := rights <= lefts, min(lefts, rights)
	// meet pairs the held values of the smaller side with each value of the larger.
	meet := func(value mem.Pointer) bool {
		if j.isRight(value) != holdsRight {
			j.drop(holdsRight, !holdsRight)
			j.add(&j.held, value)
			j.emitGroups(key, &j.held)
		}
		return j.ctx.Err() == nil
	}
	if smaller <= joinBlock {
		values.Each(meet)
		return j.ctx.Err()
	}
	taken := 0
	for value := range values.Each {
		if j.isRight(value) != holdsRight {
			continue
		}
		if taken%joinBlock == 0 {
			j.drop(true, true)
		}
		j.add(&j.held, value)
		taken++
		if taken%joinBlock == 0 || taken == smaller {
			values.Each(meet)
		}
		if taken == smaller || j.ctx.Err() != nil {
			break
		}
	}
	return j.ctx.Err()
}
