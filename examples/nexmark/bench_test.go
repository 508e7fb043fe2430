//go:build unix

package main

import (
	"sync"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/cputime"
	"github.com/penstock-go/penstock/internal/testing/nexmark"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

// digest sums up results and their event times, in any order.
type digest struct{ rows, sum uint64 }

func (d *digest) add(at sdk.Time, a, b, c int64) {
	const odd = 0x9e3779b97f4a7c15
	h := (((uint64(at)*odd+uint64(a))*odd+uint64(b))*odd + uint64(c)) * odd
	d.rows, d.sum = d.rows+1, d.sum+(h^h>>32)
}

func (d *digest) addBid(at sdk.Time, b *bid)        { d.add(at, b.Auction, b.Bidder, b.Price) }
func (d *digest) addCount(at sdk.Time, c *bidCount) { d.add(at, c.Key, c.Value, 0) }
func (d *digest) addSeller(at sdk.Time, s *newSeller) {
	d.add(at, s.ID, int64(len(s.Name))<<8|int64(s.Name[0]), s.Reserve)
}

func bidsInEurosByHand(rounds int64) (d digest) {
	for n := range rounds * nexmark.BidsPerRound {
		b := nexmark.BidAt(n)
		b.Price = b.Price * 89 / 100
		d.addBid(sdk.TimeOf(b.At), &b)
	}
	return d
}

// hotItemsByHand counts each bid once, in its slide, and keeps a running total of the last few slides.
func hotItemsByHand(rounds int64) (d digest) {
	var slides [length / slide]map[int64]int64
	for i := range slides {
		slides[i] = map[int64]int64{}
	}
	totals, current, end := map[int64]int64{}, 0, sdk.TimeOf(nexmark.Start).Add(slide)
	closeWindow := func() {
		for auction, n := range slides[current] {
			totals[auction] += n
		}
		var hottest bidCount
		for auction, n := range totals {
			if n > hottest.Value || n == hottest.Value && auction < hottest.Key {
				hottest = bidCount{Key: auction, Value: n}
			}
		}
		if hottest.Value > 0 {
			d.addCount(end-1, &hottest)
		}
		current, end = (current+1)%len(slides), end.Add(slide)
		for auction, n := range slides[current] {
			if left := totals[auction] - n; left > 0 {
				totals[auction] = left
			} else {
				delete(totals, auction)
			}
		}
		clear(slides[current])
	}
	for n := range rounds * nexmark.BidsPerRound {
		b := nexmark.BidAt(n)
		for sdk.TimeOf(b.At) >= end {
			closeWindow()
		}
		slides[current][b.Auction]++
	}
	for range slides {
		closeWindow()
	}
	return d
}

// newSellersByHand holds a window's auctions until it ends, since one can come before its seller.
func newSellersByHand(rounds int64) (d digest) {
	var opened []newSeller
	names, end := map[int64]string{}, sdk.TimeOf(nexmark.Start).Add(length)
	closeWindow := func() {
		for _, s := range opened {
			if name, isNew := names[s.ID]; isNew {
				s.Name = name
				d.addSeller(end-1, &s)
			}
		}
		clear(names)
		opened, end = opened[:0], end.Add(length)
	}
	for round := range rounds {
		p := nexmark.PersonAt(round)
		// A round's person and auctions have one time.
		for sdk.TimeOf(p.At) >= end {
			closeWindow()
		}
		names[p.ID] = p.Name
		for i := range int64(nexmark.AuctionsPerRound) {
			a := nexmark.AuctionAt(round*nexmark.AuctionsPerRound + i)
			opened = append(opened, newSeller{ID: a.Seller, Reserve: a.Reserve})
		}
	}
	closeWindow()
	return d
}

// BenchmarkQueries counts only the events that a query reads, since the others are never made.
func BenchmarkQueries(b *testing.B) {
	b.Run("q1", func(b *testing.B) {
		compare(b, nexmark.BidsPerRound, bidsInEuros, (*digest).addBid, bidsInEurosByHand)
	})
	b.Run("q5", func(b *testing.B) {
		compare(b, nexmark.BidsPerRound, hotItems, (*digest).addCount, hotItemsByHand)
	})
	b.Run("q8", func(b *testing.B) {
		compare(b, 1+nexmark.AuctionsPerRound, newSellers, (*digest).addSeller, newSellersByHand)
	})
}

func compare[T any](b *testing.B, readPerRound int64, query func(site) sdk.PCollection[T], add func(*digest, sdk.Time, *T), byHand func(rounds int64) digest) {
	const read = 4_600_000
	rounds := read / readPerRound
	byHand(1) // The generator makes its vocabulary on first use.
	var ours, theirs float64
	for b.Loop() {
		var got, want digest
		theirs += cputime.Of(func() { want = byHand(rounds) }).Seconds()
		ours += cputime.Of(func() { got = digestOf(b, rounds, query, add) }).Seconds()
		if got != want || got.rows == 0 {
			b.Fatalf("the pipeline's results come to %+v, and those by hand to %+v", got, want)
		}
	}
	millions := float64(b.N) * read / 1e6
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(millions/ours, "Mevents/cpu-s")
	b.ReportMetric(millions/theirs, "byhand-Mevents/cpu-s")
	b.ReportMetric(ours/theirs, "cpu-ratio")
}

func digestOf[T any](b *testing.B, rounds int64, query func(site) sdk.PCollection[T], add func(*digest, sdk.Time, *T)) (total digest) {
	var mu sync.Mutex
	_, err := direct.Run(b.Context(), func(p *sdk.Pipeline) {
		sdk.ParDoWith(query(site{p, rounds * nexmark.Round}), func(*sdk.Context) (sdk.DoFn[T, struct{}], error) {
			return sdk.DoFn[T, struct{}]{ProcessBatch: func(ctx *sdk.Context, results []T, _ *sdk.Emitter[struct{}]) error {
				mu.Lock()
				defer mu.Unlock()
				for i := range results {
					ctx.Select(i)
					add(&total, ctx.Time(), &results[i])
				}
				return nil
			}}, nil
		})
	})
	if err != nil {
		b.Fatal(err)
	}
	return total
}
