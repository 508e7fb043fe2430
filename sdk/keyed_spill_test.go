package sdk_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/memspill"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

// oneMapSpill keeps its last map, so that a test can see what is left in it.
type oneMapSpill struct {
	driver.Spill
	disk driver.DiskMap
}

func (s *oneMapSpill) NewMap() (_ driver.DiskMap, err error) {
	s.disk, err = s.Spill.NewMap()
	return s.disk, err
}

func (h *harness[Out]) spillEvery(looks int, durable bool) *oneMapSpill {
	spill := &oneMapSpill{Spill: memspill.New(looks)}
	h.env.Spill, h.env.Durable = spill, durable
	h.env.Stage = func(entry driver.Entry) error {
		if h.saved[string(entry.Key)] = bytes.Clone(entry.Value); entry.Value == nil {
			delete(h.saved, string(entry.Key))
		}
		return nil
	}
	return spill
}

// finish ends the input, after which nothing may be saved or on disk but names of clock timers.
func (h *harness[Out]) finish(spill *oneMapSpill) {
	if h.advance(driver.Done); h.env.Durable {
		h.save(false)
	}
	if len(h.saved) > 0 {
		h.t.Fatalf("%d entries are left after the end", len(h.saved))
	}
	if spill.disk != nil {
		must(h.t, spill.disk.Scan(nil, []byte{0xff}, func(key, value []byte) bool {
			if len(value) > 0 {
				h.t.Fatalf("%q is left on disk after the end", key)
			}
			return true
		}))
	}
}

func (h *harness[Out]) maybeRestart(t *rapid.T, watermark sdk.Time) {
	if h.env.Durable && rapid.IntRange(0, 5).Draw(t, "restart") == 1 {
		h.save(false)
		h.restart(watermark)
	}
}

func TestSpillingChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events, ordered := drawEvents(t), rapid.Bool().Draw(t, "ordered")
		d := newDrivenKeyed(t, ordered)
		spill := d.spillEvery(rapid.IntRange(1, 9).Draw(t, "looks"), rapid.Bool().Draw(t, "durable"))
		must(t, d.Open())
		for _, e := range events {
			d.play(e)
			d.maybeRestart(t, d.watermark)
		}
		d.finish(spill)
		matchModel(t, d.emitted, events, ordered, false)
	})
}

type orderedInts interface {
	Len() int
	Get(int) (int, bool)
	Put(int, int)
	Delete(int)
	Clear()
	From(int) iter.Seq2[int, int]
	Before(int) iter.Seq2[int, int]
	First() (int, int, bool)
	Last() (int, int, bool)
}

// naiveInts looks through all its keys at every step.
type naiveInts map[int]int

func (m naiveInts) Len() int       { return len(m) }
func (m naiveInts) Put(key, v int) { m[key] = v }
func (m naiveInts) Delete(key int) { delete(m, key) }
func (m naiveInts) Clear()         { clear(m) }

func (m naiveInts) Get(key int) (v int, ok bool) {
	v, ok = m[key]
	return v, ok
}

const mapKeys = 1000

func (m naiveInts) walk(key, step int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for ; key >= 0 && key < mapKeys; key += step {
			if v, ok := m[key]; ok && !yield(key, v) {
				return
			}
		}
	}
}

func firstOf(entries iter.Seq2[int, int]) (int, int, bool) {
	for key, v := range entries {
		return key, v, true
	}
	return 0, 0, false
}

func (m naiveInts) From(key int) iter.Seq2[int, int]   { return m.walk(key, 1) }
func (m naiveInts) Before(key int) iter.Seq2[int, int] { return m.walk(key-1, -1) }
func (m naiveInts) First() (int, int, bool)            { return firstOf(m.From(0)) }
func (m naiveInts) Last() (int, int, bool)             { return firstOf(m.Before(mapKeys)) }

// exercise does what a seed says, and describes all that it has seen.
func exercise(m orderedInts, seed uint64) (seen string) {
	random := rand.New(rand.NewPCG(seed, 0))
	switch key := random.IntN(mapKeys); random.IntN(12) {
	case 0:
		m.Clear()
	case 1, 2, 3, 4:
		for range random.IntN(600) {
			m.Put(random.IntN(mapKeys), random.IntN(9))
		}
	case 5:
		for range 200 {
			m.Delete(random.IntN(mapKeys))
			seen += fmt.Sprint(m.Get(random.IntN(mapKeys)))
		}
	default:
		entries := []iter.Seq2[int, int]{m.From(key), m.Before(key)}[random.IntN(2)]
		for key, v := range entries {
			switch seen += fmt.Sprint(key, v, ";"); random.IntN(8) {
			case 0:
				m.Delete(key)
			case 1:
				m.Put(random.IntN(mapKeys), v)
			}
		}
	}
	return seen + fmt.Sprint(m.First()) + fmt.Sprint(m.Last()) + fmt.Sprint(" ", m.Len())
}

func TestLargeSortedMapsArePagedWithinACall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newHarness[string](t, func(p *sdk.Pipeline) {
			entries := sdk.NewSortedMap[int, int](p, "entries")
			sdk.Keyed(new(sdktest.Script[sdk.KV[int, uint64]]).Stream(p), func(ctx *sdk.Context, _ *sdk.Key[int, int], seed uint64, out *sdk.Emitter[string]) error {
				out.Emit(exercise(entries.Of(ctx), seed))
				return nil
			}, nil, entries)
		})
		spill := h.spillEvery(rapid.SampledFrom([]int{5, 40, 300}).Draw(t, "looks"), rapid.Bool().Draw(t, "durable"))
		must(t, h.Open())
		models := []naiveInts{{}, {}}
		for i := range 10 {
			key, seed := rapid.IntRange(0, 1).Draw(t, "key"), rapid.Uint64().Draw(t, "seed")
			rows := h.step.Inputs[0].NewBatch()
			sdk.AppendRow(rows, kv(key, seed), at(0, 0, 0).Stamp)
			if must(t, h.Process(rows)); h.emitted[i].Value != exercise(models[key], seed) {
				t.Fatalf("call %d differs from the model", i)
			}
			h.maybeRestart(t, 0)
		}
		h.finish(spill)
	})
}

// tally has the sum of each key's values, a timer for each key, and rows that wait.
func tally(p *sdk.Pipeline) {
	type key = sdk.Key[int, int]
	sdk.KeyedWith(new(sdktest.Script[sdk.KV[int, int]]).Stream(p), func(*sdk.Context) (sdk.KeyedFn[int, int, int, string], error) {
		return sdk.KeyedFn[int, int, int, string]{
			ProcessDue: func(ctx *sdk.Context, k *key, values []int, out *sdk.Emitter[string]) error {
				*k.State() += len(values)
				k.SetTimer(0, 3)
				out.Emit(fmt.Sprint(k.Key(), " has ", len(values), " at ", int64(ctx.Due())))
				return nil
			},
			OnTimer: func(_ *sdk.Context, k *key, _ sdk.Timer, out *sdk.Emitter[string]) error {
				out.Emit(fmt.Sprint(k.Key(), " has ", *k.State(), " in all"))
				return nil
			},
		}, nil
	})
}

func TestAShortageInTheMiddleOfATickKeepsEachKeyWhole(t *testing.T) {
	const rows, keys = 160_000, 4500
	for _, looks := range []int{3, 4, 61, 700} {
		h := newHarness[string](t, tally)
		spill := h.spillEvery(looks, looks%2 == 1)
		must(t, h.Open())
		random, counts, totals := rand.New(rand.NewPCG(uint64(looks), 0)), map[[2]int]int{}, map[int]int{}
		for range 2 {
			batch := h.step.Inputs[0].NewBatch()
			for range rows / 2 {
				key, due := random.IntN(keys), random.IntN(2)
				sdk.AppendRow(batch, kv(key, 1<<60), at(0, sdk.Time(due), sdk.Time(due)).Stamp)
				counts[[2]int{key, due}]++
				totals[key]++
			}
			must(t, h.Process(batch))
		}
		h.finish(spill)
		var got, want []string
		for _, row := range h.emitted {
			got = append(got, row.Value)
		}
		for place, n := range counts {
			want = append(want, fmt.Sprint(place[0], " has ", n, " at ", place[1]))
		}
		for key := range maps.Keys(totals) {
			want = append(want, fmt.Sprint(key, " has ", totals[key], " in all"))
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) || spill.disk == nil {
			t.Errorf("with a shortage every %d looks: %d results differ from the model's %d; spilled: %t", looks, len(got), len(want), spill.disk != nil)
		}
	}
}

type unreadableSpill struct{ driver.Spill }

type unreadableMap struct{ driver.DiskMap }

var errUnreadable = errors.New("the disk is unreadable")

func (unreadableMap) Get(_, _ []byte) ([]byte, bool, error) { return nil, false, errUnreadable }

func (s unreadableSpill) NewMap() (driver.DiskMap, error) {
	disk, err := s.Spill.NewMap()
	return unreadableMap{disk}, err
}

func TestAKeyThatCannotBeReadBackFailsTheStep(t *testing.T) {
	d := newDrivenKeyed(t, false)
	d.env.Spill = unreadableSpill{d.spillEvery(1, false)}
	must(t, d.Open())
	d.play(event{key: "a", command: command{Verb: remember}})
	rows := d.step.Inputs[0].NewBatch()
	sdk.AppendRow(rows, kv("a", command{Verb: remember}), at(0, 0, 0).Stamp)
	if err := d.Process(rows); !errors.Is(err, errUnreadable) || len(d.emitted) != 1 {
		t.Errorf("got %v after %d reports, want the disk's error after 1", err, len(d.emitted))
	}
}
