package agg

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// standIn is a change whose row is one of the vectors that a task is folding. Functions always get a run of them in order.
type standIn struct {
	Row    place
	Weight int64
}

type place struct {
	in  *folding
	row int
}

// folding is one task's current batch.
type folding struct {
	*vector.Batch
	reader   vector.Reader
	standIns []standIn
	// weighted says that some stand-ins have a weight other than 1.
	weighted bool

	// keyColumns are those of the key. earlier has for each row an earlier one with its key, or itself.
	keyColumns []int
	earlier    []int32

	// The rest is memory to reuse.
	repeats  vector.Repeats
	firsts   []int32
	distinct vector.Batch
	encoder  vector.Encoder
	keys     []*vector.Vector
}

var standInLayout = mem.LayoutOf(reflect.TypeFor[standIn]())

func (f *folding) read(in *batch.Batch) (mem.View, []int32) {
	f.Batch = f.reader.Read(in)
	for len(f.standIns) < f.Len() {
		f.standIns = append(f.standIns, standIn{place{f, len(f.standIns)}, 1})
	}
	if f.weighted || len(f.Weights) > 0 {
		f.weighted = len(f.Weights) > 0
		for i := range f.standIns {
			f.standIns[i].Weight = 1
		}
		for i, weight := range f.Weights {
			f.standIns[i].Weight = weight
		}
	}
	f.earlier = f.repeats.Earlier(f.Batch, f.keyColumns)
	return standInLayout.Array(mem.Pointer(&f.standIns[0]), f.Len()), f.earlier
}

// runOf returns the batch of some stand-ins, and the row of the first.
func runOf(standIns mem.View) (*folding, int) {
	first := (*place)(standIns.At(0))
	return first.in, first.row
}

// Vectors returns the option that makes the local fold of an [Aggregator] work on vectors. The aggregate's
// functions for a row's key and time must then come from [Key] and [Time].
func Vectors(calls []Call, keys []int) *relation.StandIns {
	return &relation.StandIns{
		Change: standInLayout.Type(), Aggregator: aggregator(calls, byVectors{}),
		Open: func() func(*batch.Batch) (mem.View, []int32) { return (&folding{keyColumns: keys}).read },
	}
}

// Key gives the key of the columns that [Vectors] was told. Its bytes are borrowed, so the fold copies only a key that is new to it.
func Key() relation.Func {
	return relation.Func{Result: reflect.TypeFor[row.Key](), Apply: func(results, standIns mem.View) {
		f, _ := runOf(standIns)
		f.firsts = f.repeats.Firsts(f.firsts)
		f.distinct.Select(f.Batch, f.firsts)
		f.keys = f.distinct.Columns(f.keys, f.keyColumns)
		keys := f.encoder.Borrow(f.keys, len(f.firsts))
		for i, earlier := range f.earlier {
			if key := (*row.Key)(results.At(i)); int(earlier) == i {
				*key, keys = keys[0], keys[1:]
			} else {
				*key = *(*row.Key)(results.At(int(earlier)))
			}
		}
	}}
}

// Time gives the time that at makes of the milliseconds in a column.
func Time(column int, at func(millis int64) time.Time) relation.Func {
	return relation.Func{Result: reflect.TypeFor[time.Time](), Apply: func(results, standIns mem.View) {
		f, _ := runOf(standIns)
		var last time.Time
		for i, words := 0, f.Column(column).Words; i < len(words); i++ {
			if i == 0 || words[i] != words[i-1] {
				last = at(words[i])
			}
			*(*time.Time)(results.At(i)) = last
		}
	}}
}
