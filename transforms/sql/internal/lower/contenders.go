package lower

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// contenders finds the rows of a batch that can enter a ranking from which no row is deleted, for one task. A row cannot if
// limit others of its partition and tick are ahead of it by the first sort key alone, so ties are left to the ranking.
type contenders struct {
	limit int
	seed  maphash.Seed

	// buckets have 1 more than the index of a group, and groupOf the group of each row.
	buckets, groupOf, kept []int32
	groups                 []contest
	scores                 []int64
}

// contest is the rows of one partition and tick.
type contest struct {
	first, size int32
	// If there are more rows than places, the scores from start to before end are a heap of the least ones, with the greatest first.
	start, end int32
}

// choose returns the rows that remain. keys are their partitions.
func (c *contenders) choose(in *vector.Batch, order plan.SortKey, keys []row.Key, stamps *driver.Stamps) []int32 {
	by := in.Column(order.Column.Index)
	if len(keys) <= c.limit || !by.Plain() || slices.Contains(by.Nulls, true) || !in.AllInserts() {
		return vector.All(len(keys))
	}
	c.group(keys, stamps)
	room := int32(0)
	for i := range c.groups {
		if g := &c.groups[i]; int(g.size) > c.limit {
			g.start, g.end = room, room
			room += int32(c.limit)
		}
	}
	c.scores = vector.Resize(c.scores, int(room))
	for i, at := range c.groupOf {
		if g := &c.groups[at]; int(g.size) > c.limit {
			c.enter(g, score(by, i, order.Descending))
		}
	}
	c.kept = c.kept[:0]
	for i, at := range c.groupOf {
		if g := &c.groups[at]; int(g.size) <= c.limit || score(by, i, order.Descending) <= c.scores[g.start] {
			c.kept = append(c.kept, int32(i))
		}
	}
	return c.kept
}

// score is less for a row that is further ahead.
func score(by *vector.Vector, i int, descending bool) int64 {
	word := raw.Unsigned(raw.Of(by.Tag, by.Words[i], "")).Int
	if descending {
		return ^word
	}
	return word
}

func (c *contenders) group(keys []row.Key, stamps *driver.Stamps) {
	c.buckets, c.groupOf, c.groups = vector.Resize(c.buckets, 2<<bits.Len(uint(len(keys)))), c.groupOf[:0], c.groups[:0]
	clear(c.buckets)
	mask := uint64(len(c.buckets) - 1)
	for i, key := range keys {
		due := stamps.TimesAt(i).Due
		// Ticks end at round times, so their low bits alone would not tell them apart.
		at := (maphash.String(c.seed, string(key)) + uint64(due)*0x9e3779b97f4a7c15>>32) & mask
		for ; c.buckets[at] != 0; at = (at + 1) & mask {
			if first := c.groups[c.buckets[at]-1].first; keys[first] == key && stamps.TimesAt(int(first)).Due == due {
				break
			}
		}
		if c.buckets[at] == 0 {
			c.groups = append(c.groups, contest{first: int32(i)})
			c.buckets[at] = int32(len(c.groups))
		}
		c.groups[c.buckets[at]-1].size++
		c.groupOf = append(c.groupOf, c.buckets[at]-1)
	}
}

// enter keeps a score if it is among the least of its group.
func (c *contenders) enter(g *contest, score int64) {
	heap, at := c.scores[g.start:int(g.start)+c.limit], int(g.end-g.start)
	switch {
	case at < c.limit:
		g.end++
		for ; at > 0 && heap[(at-1)/2] < score; at = (at - 1) / 2 {
			heap[at] = heap[(at-1)/2]
		}
	case score < heap[0]:
		at = 0
		for child := 1; child < len(heap); child = 2*at + 1 {
			if child+1 < len(heap) && heap[child+1] > heap[child] {
				child++
			}
			if heap[child] <= score {
				break
			}
			heap[at], at = heap[child], child
		}
	default:
		return
	}
	heap[at] = score
}
