package rowlog

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// collidingKeys returns two keys that have one hash in a log.
func collidingKeys(l *Log) []string {
	seen := map[uint32]string{}
	for i := 0; ; i++ {
		key := strconv.Itoa(i)
		if other, ok := seen[l.hash(key)]; ok {
			return []string{other, key}
		}
		seen[l.hash(key)] = key
	}
}

func TestALogHoldsWhatAMapWould(t *testing.T) {
	type chain struct {
		key  string
		side int
	}
	random, l, model := rand.New(rand.NewPCG(1, 2)), New(), map[chain]map[string]int64{}
	keys := append(collidingKeys(l), "")
	for i := range 1000 {
		keys = append(keys, fmt.Sprint("key", i))
	}
	pick := func() string { return keys[random.IntN(1+random.IntN(1+random.IntN(len(keys))))] }
	for range 300 {
		some := make([]string, random.IntN(200))
		for i := range some {
			some[i] = pick()
		}
		for i, at := range l.Places(nil, mem.LayoutOf(reflect.TypeFor[string]()).View((*mem.Slice)(mem.Pointer(&some)))) {
			c, row, weight := chain{some[i], random.IntN(2)}, strings.Repeat("x", random.IntN(300)), 1+random.Int64N(1000)
			if !l.Add(at, c.side, c.key, row, weight) {
				t.Fatal("a small row is refused")
			}
			if model[c] == nil {
				model[c] = map[string]int64{}
			}
			model[c][row] += weight
		}
		c, read, taken := chain{keys[random.IntN(5)], random.IntN(2)}, map[string]int64{}, map[string]int64{}
		for row, weight := range l.Rows(c.side, c.key) {
			read[row] += weight
		}
		l.Remove(c.side, c.key, func(row string, weight int64) { taken[row] += weight })
		if !maps.Equal(read, model[c]) || !maps.Equal(taken, model[c]) {
			t.Fatalf("%+v has %d rows and gives up %d; want %d", c, len(read), len(taken), len(model[c]))
		}
		delete(model, c)
	}
	drained := map[chain]map[string]int64{}
	for row := range l.Drain() {
		c := chain{row.Key, row.Side}
		if drained[c] == nil {
			drained[c] = map[string]int64{}
		}
		drained[c][row.Value] += row.Weight
	}
	if !reflect.DeepEqual(drained, model) {
		t.Error("the rows that are left differ from the model's")
	}
}

func TestALargeRowIsRefusedAndItsKeyMarked(t *testing.T) {
	l := New()
	l.Mark(l.Place("k"), 0)
	if l.HasBoth(l.Place("k")) || l.Add(l.Place("k"), 1, "k", strings.Repeat("x", maxChunk), 1) || !l.HasBoth(l.Place("k")) {
		t.Error("the row is taken, or the key's sides are wrong")
	}
}

func TestALogIsWastefulIfMostRowsRepeatOrAreRemoved(t *testing.T) {
	const rows = 200_000
	for _, c := range []struct {
		distinct         int
		remove, wasteful bool
	}{{1, false, true}, {rows / 10, false, true}, {rows, false, false}, {rows, true, true}} {
		l := New()
		for i := range rows {
			l.Add(l.Place("k"), 0, "k", fmt.Sprintf("%20d", i%c.distinct), 1)
		}
		if c.remove {
			l.Remove(0, "k", func(string, int64) {})
		}
		if l.Wasteful() != c.wasteful {
			t.Errorf("%+v: the log says otherwise", c)
		}
	}
}
