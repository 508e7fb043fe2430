package pubsubio

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"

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

// metricDuplicates counts the records that were dropped as duplicates.
const metricDuplicates = "pubsub_duplicates"

func deduplicate[T any](records sdk.PCollection[record[T]], s *settings, opts []sdk.Option) sdk.PCollection[T] {
	p, marked := records.Pipeline(), sdk.NewOutput[sdk.KV[uint32, record[T]]]()
	routeOpts := []sdk.Option{sdk.Named("Route")}
	if s.remember > 0 {
		routeOpts = append(routeOpts, marked)
	}
	unmarked := sdk.ParDo(records, func(ctx *sdk.Context, r record[T], out *sdk.Emitter[T]) error {
		if r.Mark.ID == "" {
			out.Emit(r.Value)
		} else {
			marked.Emit(ctx, sdk.KV[uint32, record[T]]{Key: r.Mark.Shard, Value: r})
		}
		return nil
	}, routeOpts...)
	if s.remember == 0 {
		return unmarked
	}

	seen := seenIDs{sdk.NewSortedMap[string, int64](p, "ids"), sdk.NewCounter(p, metricDuplicates)}
	keyedOpts := []sdk.Option{sdk.Named("Deduplicate"), sdk.PassesThrough(), seen.generations}
	letters, _ := sdk.TakeOptions[*sdk.DeadLetters](opts)
	for _, dead := range letters {
		keyedOpts = append(keyedOpts, dead)
	}
	firsts := sdk.Keyed(marked.Collection(), func(ctx *sdk.Context, shard *sdk.Key[uint32, int64], r record[T], out *sdk.Emitter[T]) error {
		switch {
		case !seen.add(ctx, shard.State(), r.Mark):
		case r.Letter == nil:
			out.Emit(r.Value)
		default:
			if err := sdk.Reject(ctx, *r.Letter, errors.New(r.Letter.Cause)); err != nil {
				return fmt.Errorf("%s: %w", r.Letter.Place, err)
			}
		}
		return nil
	}, nil, keyedOpts...)
	return sdk.Flatten(unmarked, firsts)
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
	if ids.Put(m.ID, m.Generation); ids.Len() > before {
		return true
	}
	s.duplicates.Add(ctx, 1)
	return false
}
