package sdk

import (
	"iter"

	"github.com/penstock-go/penstock/internal/engine/keytable"
	"github.com/penstock-go/penstock/internal/engine/runs"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Group calls process once for each key of a bounded collection that has no windows, with the key's
// values in no order. The sequence can be read more than once, during the call only. What process
// emits has no event time. It takes [Output], [View] and [DeadLetters] as options; a dead letter holds
// a KV[K, []V], and a key with over 100 values gets several.
//
// On a runner that spills to disk the values of a key need not fit in memory.
//
// transforms.GroupByKey is the form that also takes windows and streams.
func Group[K, V, Out any](in PCollection[KV[K, V]], process func(ctx *Context, key K, values iter.Seq[V], out *Emitter[Out]) error, opts ...Option) PCollection[Out] {
	finish := func(ctx *Context, key K, values iter.Seq[V], out *Emitter[Out]) error {
		if err := process(ctx, key, values, out); err != nil {
			return rejectGroup(ctx, key, values, err)
		}
		return nil
	}
	return group(in, opts, groupFn[K, V, pile[V], Out]{
		add:  (*pile[V]).add,
		each: (*pile[V]).each,
		finish: func(ctx *Context, key K, values *pile[V], out *Emitter[Out]) error {
			return finish(ctx, key, values.each, out)
		},
		finishSpilled: finish,
	})
}

// letterValues is the most values in one dead letter of a group, since a whole group may not fit in memory.
const letterValues = 100

func rejectGroup[K, V any](ctx *Context, key K, values iter.Seq[V], cause error) error {
	if !ctx.takesLetter(cause) {
		return cause
	}
	piece := KV[K, []V]{Key: key}
	for v := range values {
		if len(piece.Value) == letterValues {
			if err := Reject(ctx, piece, cause); err != nil {
				return err
			}
			piece.Value = piece.Value[:0]
		}
		piece.Value = append(piece.Value, v)
	}
	return Reject(ctx, piece, cause)
}

// pileBlock is the length past which a key's values are not moved to make room, as that would take
// twice their memory at a stroke.
const pileBlock = 4096

// A pile is the values of a key, in blocks.
type pile[V any] struct {
	values []V
	below  *pile[V]
}

func (p *pile[V]) add(v V) {
	if n := len(p.values); n >= pileBlock && n == cap(p.values) {
		*p = pile[V]{make([]V, 0, pileBlock), new(*p)}
	}
	p.values = append(p.values, v)
}

func (p *pile[V]) each(yield func(V) bool) {
	for block := p; block != nil; block = block.below {
		for _, v := range block.values {
			if !yield(v) {
				return
			}
		}
	}
}

// Combiner folds values into an accumulator A, whose zero value stands for no values. The result must
// not depend on the order of the values or on how they are shared among accumulators.
type Combiner[V, A, R any] struct {
	Add func(acc *A, v V)
	// Merge adds the values of other to acc. It must not change other, nor leave acc sharing memory
	// with it that a later Add or Merge would change.
	Merge func(acc *A, other A)
	// Result must not change acc. The result may share memory with it.
	Result func(acc A) R
	// Subtract, which is optional, undoes a Merge of other. It makes overlapping windows cheaper.
	Subtract func(acc *A, other A)
}

// Check records a build error if c lacks a function that it needs.
func (c Combiner[V, A, R]) Check(p *Pipeline) {
	if c.Add == nil || c.Merge == nil || c.Result == nil {
		p.Errorf("a Combiner needs Add, Merge and Result")
	}
}

// maxLocalKeys bounds the table of a fold before the exchange.
const maxLocalKeys = 1 << 18

// Fold combines the values of each key of a bounded collection that has no windows. Each task folds
// what it sees first, so only accumulators are exchanged. The results have no event time.
//
// transforms.CombinePerKey is the form that also takes windows and streams.
func Fold[K, V, A, R any](in PCollection[KV[K, V]], combiner Combiner[V, A, R], opts ...Option) PCollection[KV[K, R]] {
	p := in.Pipeline()
	opts, leave := p.Composite("Fold", opts)
	defer leave()
	combiner.Check(p)
	keys := KeyCoderFor[K](p)
	partial := ParDoWith(in, func(*Context) (DoFn[KV[K, V], KV[K, A]], error) {
		table, add := keytable.New[K, A](keys), combiner.Add
		var indexes []int32
		flush := func(_ *Context, out *Emitter[KV[K, A]]) error {
			none := Stamp{Time: MinTime, Due: MinTime, Window: GlobalWindow()}
			for index := range table.Indexes() {
				out.EmitStamped(KV[K, A]{*table.Key(index), *table.Value(index)}, none)
			}
			table.Reset()
			return nil
		}
		return DoFn[KV[K, V], KV[K, A]]{
			ProcessBatch: func(ctx *Context, in []KV[K, V], out *Emitter[KV[K, A]]) error {
				indexes = keytable.InsertEach(table, indexes, in, keyOf[K, V])
				for i, index := range indexes {
					add(table.Value(index), in[i].Value)
				}
				if table.Len() >= maxLocalKeys {
					return flush(ctx, out)
				}
				return nil
			},
			Flush: func(ctx *Context, out *Emitter[KV[K, A]]) error {
				// The input has most likely ended, and the merge needs the memory.
				defer func() { table = keytable.New[K, A](keys) }()
				return flush(ctx, out)
			},
		}, nil
	}, Named("Local"))
	finish := func(_ *Context, key K, acc *A, out *Emitter[KV[K, R]]) error {
		out.Emit(KV[K, R]{key, combiner.Result(*acc)})
		return nil
	}
	return group(partial, append(opts, Named("Merge")), groupFn[K, A, A, KV[K, R]]{
		add:    combiner.Merge,
		each:   func(acc *A, yield func(A) bool) { yield(*acc) },
		finish: finish,
		finishSpilled: func(ctx *Context, key K, parts iter.Seq[A], out *Emitter[KV[K, R]]) error {
			var acc A
			parts(func(part A) bool {
				combiner.Merge(&acc, part)
				return true
			})
			return finish(ctx, key, &acc, out)
		},
	})
}

// groupFn gathers the values of each key in an A.
type groupFn[K, V, A, Out any] struct {
	add func(*A, V)
	// each yields values that stand for all those added.
	each   func(*A, func(V) bool)
	finish func(*Context, K, *A, *Emitter[Out]) error
	// finishSpilled takes the place of finish, with all that each yielded for the key.
	finishSpilled func(ctx *Context, key K, values iter.Seq[V], out *Emitter[Out]) error
}

func group[K, V, A, Out any](in PCollection[KV[K, V]], opts []Option, fn groupFn[K, V, A, Out]) PCollection[Out] {
	b := newStep(in.Pipeline(), driver.Group, "Group", opts)
	if !in.Bounded() || in.windows.Windowing != nil {
		b.p.Errorf("sdk.Group and sdk.Fold take bounded input without windows; for windows and streams use transforms.GroupByKey or transforms.CombinePerKey")
	}
	keys, values := addKeyedInput(b, in), CoderFor[V](b.p)
	out := addOutput[Out](b)
	attach[attachment](b)
	b.finish(func(ctx *Context) driver.Operator {
		return &groupOperator{ctx: ctx, code: bindGroup(ctx, keys, values, fn)}
	})
	return out
}

func keyOf[K, V any](pair *KV[K, V]) *K { return &pair.Key }

func bindGroup[K, V, A, Out any](ctx *Context, keys *coder.Coder[K], values *coder.Coder[V], fn groupFn[K, V, A, Out]) groupCode {
	out, table := newEmitter[Out](ctx, 0), keytable.New[K, A](keys)
	var indexes []int32
	release := func(entry int32) {
		var none KV[K, A]
		*table.Key(entry), *table.Value(entry) = none.Key, none.Value
	}
	var writer *runs.Writer
	write := func(v V) bool { return writer.Add(values.Append(writer.Buffer(), &v)) }
	var spilled *runs.Group
	// A failure ends the sequence early, and from then on nothing that is emitted leaves the step.
	read := func(yield func(V) bool) {
		ctx.fail(spilled.Each(func(src []byte) ([]byte, bool) {
			var v V
			rest, err := values.Decode(src, &v)
			if err != nil {
				ctx.fail(err)
			}
			return rest, err == nil && yield(v)
		}))
	}
	return groupCode{
		add: func(rows driver.Batch) {
			in, table, add := rows.(*batch[KV[K, V]]).values, table, fn.add
			indexes = keytable.InsertEach(table, indexes, in, keyOf[K, V])
			for i, index := range indexes {
				add(table.Value(index), in[i].Value)
			}
		},
		len:       func() int { return table.Len() },
		reset:     func() { table = keytable.New[K, A](keys) },
		appendKey: func(dst []byte, entry int32) ([]byte, error) { return keys.AppendCanonical(dst, table.Key(entry)) },
		spill: func(entry int32, w *runs.Writer) {
			writer = w
			fn.each(table.Value(entry), write)
			release(entry)
		},
		finish: func(entry int32) error {
			err := fn.finish(ctx, *table.Key(entry), table.Value(entry), out)
			release(entry)
			return err
		},
		finishSpilled: func(g *runs.Group) error {
			var key K
			if _, err := keys.Decode(g.Key(), &key); err != nil {
				return err
			}
			spilled = g
			return fn.finishSpilled(ctx, key, read, out)
		},
	}
}
