package timeline_test

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk/driver"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func TestQueueBehavesLikeAMapOfLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var queue timeline.Queue[int]
		model, serial := map[driver.Time][]int{}, 0
		earliest := func() driver.Time { return slices.Min(append(slices.Collect(maps.Keys(model)), driver.Done)) }
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, at := range rapid.SliceOf(rapid.IntRange(-5, 5)).Draw(t, "times") {
					serial++
					queue.Add(driver.Time(at), serial)
					model[driver.Time(at)] = append(model[driver.Time(at)], serial)
				}
			},
			"pop": func(t *rapid.T) {
				if len(model) == 0 {
					t.Skip()
				}
				bucket, at := queue.Pop(), earliest()
				if bucket.Time != at || !slices.Equal(bucket.Items, model[at]) {
					t.Fatalf("popped %v from %v", bucket, model)
				}
				delete(model, at)
				if rapid.Bool().Draw(t, "recycle") {
					queue.Recycle(bucket)
				}
			},
			"": func(t *rapid.T) {
				listed, items := map[driver.Time][]int{}, 0
				for bucket := range queue.Buckets() {
					listed[bucket.Time] = queue.At(bucket.Time)
					items += len(bucket.Items)
				}
				if !maps.EqualFunc(listed, model, slices.Equal) || queue.Len() != items || queue.Next() != earliest() {
					t.Fatalf("buckets %v, Len %d, Next %d, want %v", listed, queue.Len(), queue.Next(), model)
				}
			},
		})
	})
}
