package main

import (
	"context"
	"io"
	"time"

	"github.com/penstock-go/penstock/internal/testing/nexmark"
	"github.com/penstock-go/penstock/sdk"
)

type (
	person  = nexmark.Person
	auction = nexmark.Auction
	bid     = nexmark.Bid
)

// site gives the first events of the auction site, as a stream of each kind.
type site struct {
	p      *sdk.Pipeline
	events int64
}

func (s site) rounds() int64 { return s.events / nexmark.Round }

func (s site) people() sdk.PCollection[person] {
	return generate(s.p, "people", s.rounds(), nexmark.PersonAt, func(p person) time.Time { return p.At })
}

func (s site) auctions() sdk.PCollection[auction] {
	return generate(s.p, "auctions", s.rounds()*nexmark.AuctionsPerRound, nexmark.AuctionAt, func(a auction) time.Time { return a.At })
}

func (s site) bids() sdk.PCollection[bid] {
	return generate(s.p, "bids", s.rounds()*nexmark.BidsPerRound, nexmark.BidAt, func(b bid) time.Time { return b.At })
}

// generate returns event(0) to event(n-1) as a stream, as fast as the pipeline takes them.
func generate[T any](p *sdk.Pipeline, name string, n int64, event func(int64) T, at func(T) time.Time) sdk.PCollection[T] {
	return sdk.Read(p, sdk.Source[int, int64, T]{
		Unbounded: true, Finite: true,
		Splits: func(context.Context) ([]int, error) { return []int{0}, nil },
		Open: func(_ context.Context, _ int, from int64) (sdk.Reader[int64, T], error) {
			return &generator[T]{event: event, next: from, end: n}, nil
		},
	}, sdk.EventTime(at, 0), sdk.Named(name))
}

type generator[T any] struct {
	event     func(int64) T
	next, end int64
}

func (g *generator[T]) Read(_ context.Context, fetch *sdk.Fetch[T]) error {
	for ; g.next < g.end; g.next++ {
		if fetch.Full() {
			return nil
		}
		fetch.Add(g.event(g.next))
	}
	return io.EOF
}

func (g *generator[T]) Position() int64 { return g.next }
func (g *generator[T]) Close() error    { return nil }
