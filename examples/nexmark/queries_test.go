package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/nexmark"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

// model answers the queries from lists of all events, with the lines that the program prints.
type model struct {
	people   []person
	auctions []auction
	bids     []bid
	lines    []string
}

func newModel(events int64) *model {
	rounds := events / nexmark.Round
	return &model{
		people:   list(rounds, nexmark.PersonAt),
		auctions: list(rounds*nexmark.AuctionsPerRound, nexmark.AuctionAt),
		bids:     list(rounds*nexmark.BidsPerRound, nexmark.BidAt),
	}
}

func list[T any](n int64, event func(int64) T) (events []T) {
	for i := range n {
		events = append(events, event(i))
	}
	return events
}

func (m *model) print(at time.Time, result any) {
	m.lines = append(m.lines, fmt.Sprintf("%v %+v", sdk.TimeOf(at), result))
}

// eachWindow calls visit for all the windows that can hold an event, with a window's last millisecond.
func (m *model) eachWindow(every time.Duration, visit func(last time.Time, holds func(time.Time) bool)) {
	for start := nexmark.Start.Add(-length); start.Before(m.bids[len(m.bids)-1].At.Add(length)); start = start.Add(every) {
		end := start.Add(length)
		visit(end.Add(-time.Millisecond), func(t time.Time) bool { return !t.Before(start) && t.Before(end) })
	}
}

type won struct {
	auction
	price int64
}

// sales are in the order in which they close.
func (m *model) sales() (sold []won) {
	bidsOn := map[int64][]bid{}
	for _, b := range m.bids {
		bidsOn[b.Auction] = append(bidsOn[b.Auction], b)
	}
	for _, a := range m.auctions {
		var best int64
		for _, b := range bidsOn[a.ID] {
			if b.At.After(a.At) && b.At.Before(a.Expires) {
				best = max(best, b.Price)
			}
		}
		if best >= a.Reserve {
			sold = append(sold, won{a, best})
		}
	}
	slices.SortStableFunc(sold, func(a, b won) int { return a.Expires.Compare(b.Expires) })
	return sold
}

func average(key int64, prices []int64) sdk.KV[int64, float64] {
	var sum int64
	for _, price := range prices {
		sum += price
	}
	return sdk.KV[int64, float64]{Key: key, Value: float64(sum) / float64(len(prices))}
}

func (m *model) q0() {
	for _, b := range m.bids {
		m.print(b.At, b)
	}
}

func (m *model) q1() {
	for _, b := range m.bids {
		b.Price = b.Price * 89 / 100
		m.print(b.At, b)
	}
}

func (m *model) q2() {
	for _, b := range m.bids {
		if b.Auction%123 == 0 {
			m.print(b.At, offer{b.Auction, b.Price})
		}
	}
}

func (m *model) q3() {
	for _, p := range m.people {
		for _, a := range m.auctions {
			if a.Seller == p.ID && a.Category == 10 && slices.Contains([]string{"OR", "ID", "CA"}, p.State) {
				m.print(slices.MaxFunc([]time.Time{p.At, a.At}, time.Time.Compare), suggestion{p.Name, p.City, p.State, a.ID})
			}
		}
	}
}

func (m *model) q4() {
	sold := m.sales()
	m.eachWindow(slide, func(last time.Time, holds func(time.Time) bool) {
		prices := map[int64][]int64{}
		for _, s := range sold {
			if holds(s.Expires) {
				prices[s.Category] = append(prices[s.Category], s.price)
			}
		}
		for category, prices := range prices {
			m.print(last, average(category, prices))
		}
	})
}

func (m *model) q5() {
	m.eachWindow(slide, func(last time.Time, holds func(time.Time) bool) {
		counts := map[int64]int64{}
		for _, b := range m.bids {
			if holds(b.At) {
				counts[b.Auction]++
			}
		}
		ranked := slices.SortedFunc(maps.Keys(counts), func(a, b int64) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
		if len(ranked) > 0 {
			m.print(last, bidCount{Key: ranked[0], Value: counts[ranked[0]]})
		}
	})
}

func (m *model) q6() {
	prices := map[int64][]int64{}
	for _, s := range m.sales() {
		all := append(prices[s.Seller], s.price)
		prices[s.Seller] = all
		m.print(s.Expires, average(s.Seller, all[max(len(all)-10, 0):]))
	}
}

func (m *model) q7() {
	m.eachWindow(length, func(last time.Time, holds func(time.Time) bool) {
		var highest int64
		for _, b := range m.bids {
			if holds(b.At) {
				highest = max(highest, b.Price)
			}
		}
		for _, b := range m.bids {
			if holds(b.At) && b.Price == highest {
				m.print(last, b)
			}
		}
	})
}

func (m *model) q8() {
	m.eachWindow(length, func(last time.Time, holds func(time.Time) bool) {
		for _, p := range m.people {
			for i := range m.auctions {
				if a := &m.auctions[i]; a.Seller == p.ID && holds(p.At) && holds(a.At) {
					m.print(last, newSeller{p.ID, p.Name, a.Reserve})
				}
			}
		}
	})
}

func TestQueriesAgreeWithAModel(t *testing.T) {
	// The longer input fills one fixed window and starts another.
	const short, long = 5_000, 125_000
	for name, test := range map[string]struct {
		events int64
		answer func(*model)
	}{
		"q0": {short, (*model).q0}, "q1": {short, (*model).q1}, "q2": {long, (*model).q2},
		"q3": {long, (*model).q3}, "q4": {long, (*model).q4}, "q5": {long, (*model).q5},
		"q6": {long, (*model).q6}, "q7": {long, (*model).q7}, "q8": {long, (*model).q8},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(test.events)
			if test.answer(m); len(m.lines) == 0 {
				t.Fatal("the input is too short to give a result")
			}
			sdktest.Run(t, func(p *sdk.Pipeline) {
				sdktest.Equal(queries[name](site{p, test.events}), m.lines...)
			}, direct.BatchSize(500))
		})
	}
}
