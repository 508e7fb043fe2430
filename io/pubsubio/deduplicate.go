package pubsubio

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"strconv"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk"
)

// Ids age by generations, which the reader counts and its position holds. A generation ends when the reader has
// listened for its share of DeduplicateFor and one of its positions has been acknowledged. So a crash can leave
// messages of the last two generations unacknowledged, and they are remembered for a whole term beyond those.
const (
	generationsPerTerm = 4
	generationsKept    = generationsPerTerm + 2
	// shards is part of the saved state.
	shards = 256
)

// mark is what a duplicate is known by. A record without an ID is never taken for one.
type mark struct {
	ID         string
	Shard      uint32
	Generation int64
}

func (s *subscriber) mark(m Message) mark {
	if s.remember == 0 {
		return mark{}
	}
	id := m.ID
	if s.idAttribute != "" && m.Attributes[s.idAttribute] != "" {
		id = "=" + m.Attributes[s.idAttribute]
	}
	// The messages of an ordering key take one way, and so stay in order.
	return mark{id, crc32.ChecksumIEEE([]byte(cmp.Or(m.OrderingKey, id))) % shards, s.at.Generation}
}

// part returns the mark of the message's nth record.
func (m mark) part(n int) mark {
	if n != 0 && m.ID != "" {
		m.ID = strconv.Itoa(n) + ":" + m.ID
	}
	return m
}

// record has a value or a dead letter, which must not be doubled either.
type record[T any] struct {
	Value  T
	Letter *sdk.DeadLetter
	Mark   mark
}

// String gives the text of the dead letter that the kernel makes of a record from the far future.
func (r record[T]) String() string { return fmt.Sprintf("%+v", r.Value) }

// envelope is laid out as the fields of a [record] after its value.
type envelope struct {
	Letter *sdk.DeadLetter
	Mark   mark
}

// recordLayout finds the parts of a [record] of any type. Its value comes first.
type recordLayout struct {
	value      *mem.Layout
	envelopeAt uintptr
}

func layoutOf(record reflect.Type) recordLayout {
	return recordLayout{mem.LayoutOf(record.Field(0).Type), record.Field(1).Offset}
}

func (l recordLayout) envelopeOf(record mem.Pointer) *envelope {
	return (*envelope)(mem.Add(record, l.envelopeAt))
}

// metricDuplicates counts the records that were dropped as duplicates.
const metricDuplicates = "pubsub_duplicates"

func deduplicate(records graph.Collection, s *settings, opts []sdk.Option) graph.Collection {
	p, layout := (*sdk.Pipeline)(records.Pipeline()), layoutOf(records.Elem())
	pair := mem.PairOf(reflect.TypeFor[uint32](), records.Elem())
	marked, recordAt := op.NewOutput(pair), pair.Field(1).Offset
	routeOpts := []sdk.Option{sdk.Named("Route")}
	if s.remember > 0 {
		routeOpts = append(routeOpts, marked)
	}
	unmarked := op.EachBatch(records, layout.value.Type(), routeOpts, op.EachElement(func(ctx *op.Context, record mem.Pointer, out *op.Outlet) error {
		if m := &layout.envelopeOf(record).Mark; m.ID == "" {
			out.PushCopy(record)
		} else {
			out = marked.Of(ctx)
			keyed := out.Push()
			*(*uint32)(keyed) = m.Shard
			records.Type().Layout().Copy(mem.Add(keyed, recordAt), record)
		}
		out.Inherit()
		return nil
	}))
	if s.remember == 0 {
		return unmarked
	}

	seen := seenIDs{sdk.NewSortedMap[string, int64](p, "ids"), sdk.NewCounter(p, metricDuplicates)}
	keyedOpts := []sdk.Option{sdk.Named("Deduplicate"), sdk.PassesThrough(), seen.generations}
	letters, _ := sdk.TakeOptions[*sdk.DeadLetters](opts)
	for _, dead := range letters {
		keyedOpts = append(keyedOpts, dead)
	}
	firsts := state.Keyed(marked.Collection(), reflect.TypeFor[int64](), layout.value.Type(), keyedOpts, func(task *op.Context, shard *state.Store) (state.Fn, error) {
		ctx, out := (*sdk.Context)(task), task.Out()
		return state.Fn{Process: func(record mem.Pointer) error {
			switch e := layout.envelopeOf(record); {
			case !seen.add(ctx, (*int64)(shard.State()), e.Mark):
			case e.Letter == nil:
				out.PushCopy(record)
				out.Inherit()
			default:
				if err := sdk.Reject(ctx, *e.Letter, errors.New(e.Letter.Cause)); err != nil {
					return fmt.Errorf("%s: %w", e.Letter.Place, err)
				}
			}
			return nil
		}}, nil
	})
	return op.Flatten(unmarked, firsts)
}

// seenIDs has, for each shard, the generation in which each id was last seen.
type seenIDs struct {
	generations *sdk.SortedMap[string, int64]
	duplicates  sdk.Counter
}

// add reports whether an id is new. swept is the generation in which the shard last forgot old ones.
func (s seenIDs) add(ctx *sdk.Context, swept *int64, m mark) bool {
	ids := s.generations.Of(ctx)
	if *swept != m.Generation {
		*swept = m.Generation
		for id, generation := range ids.All() {
			if m.Generation-generation >= generationsKept {
				ids.Delete(id)
			}
		}
	}
	before := ids.Len()
	ids.Put(m.ID, m.Generation)
	if ids.Len() > before {
		return true
	}
	s.duplicates.Add(ctx, 1)
	return false
}
