// Package nexmark makes the events of Nexmark, a benchmark about an auction site, and holds its queries in SQL.
//
// Of 50 events one is a person, three are auctions and the rest are bids. Event time passes by a second every 10,000
// events. Each event follows from its number alone, and making it allocates nothing.
package nexmark

import (
	"fmt"
	"math/bits"
	"sync"
	"time"
)

// Person joins the site.
type Person struct {
	ID                                   int64
	Name, Email, CreditCard, City, State string
	At                                   time.Time
	Extra                                string
}

// Auction is opened by a person.
type Auction struct {
	ID                  int64
	Item, Description   string
	InitialBid, Reserve int64
	At, Expires         time.Time
	Seller, Category    int64
	Extra               string
}

// Bid is made by a person on an auction.
type Bid struct {
	Auction, Bidder, Price int64
	Channel, URL           string
	At                     time.Time
	Extra                  string
}

// Round is the number of events that have one person, AuctionsPerRound auctions and BidsPerRound bids, in that order.
const (
	Round            = 50
	AuctionsPerRound = 3
	BidsPerRound     = Round - 1 - AuctionsPerRound
	// PerMilli is the number of events in a millisecond of event time.
	PerMilli = 10
)

const (
	firstID = 1000
	// The favourite auction and person change after so many new ones.
	favouriteFor = 100
	// Other bids and auctions go to the latest so many, or to one of the next few.
	openAuctions, activePeople, comingSoon = 100, 1000, 10
	// An auction stays open for about as long as openAuctions take to come.
	openMillis = openAuctions * Round / AuctionsPerRound / PerMilli
)

// Start is the time of the first event.
var Start = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

func timeOf(event int64) time.Time {
	return Start.Add(time.Duration(event/PerMilli) * time.Millisecond)
}

// dice give the random numbers of one event.
type dice uint64

func diceOf(event int64) dice { return dice(uint64(event) * 0xd1342543de82ef95) }

func (d *dice) below(n int64) int64 {
	*d += 0xa0761d6478bd642f
	high, low := bits.Mul64(uint64(*d), uint64(*d)^0xe7037ed1a0b428db)
	scaled, _ := bits.Mul64(high^low, uint64(n))
	return int64(scaled)
}

func (d *dice) oneOf(texts []string) string { return texts[d.below(int64(len(texts)))] }

func (d *dice) text(letters string, least, most int64) string {
	return letters[d.below(int64(len(letters))-most):][:least+d.below(most-least+1)]
}

// price is from 100 to 100 million, and as likely to have any number of digits.
func (d *dice) price() int64 {
	least := [...]int64{1e2, 1e3, 1e4, 1e5, 1e6, 1e7}[d.below(6)]
	return least + d.below(9*least)
}

// id returns the favourite, plus an offset, but for one time in so many.
func (d *dice) id(newest, active, offset, oneIn int64) int64 {
	if d.below(oneIn) > 0 {
		return firstID + newest - newest%favouriteFor + offset
	}
	oldest := max(newest+1-active, 0)
	return firstID + oldest + d.below(newest+1-oldest+comingSoon)
}

// vocabulary holds all the text that events have.
type vocabulary struct {
	letters                                              string
	names, emails, cards, cities, states, channels, urls []string
}

const variety = 10_000

var words = sync.OnceValue(func() *vocabulary {
	d, letters := diceOf(-1), make([]byte, 1<<16)
	for i := range letters {
		letters[i] = 'a' + byte(d.below(26))
	}
	v := &vocabulary{letters: string(letters), states: []string{"AZ", "CA", "ID", "OR", "WA", "WY"}}
	word := func(least, most int64) string { return d.text(v.letters, least, most) }
	for i := range variety {
		v.names, v.emails = append(v.names, word(3, 5)+" "+word(3, 6)), append(v.emails, word(3, 7)+"@"+word(3, 5)+".example")
		v.cards = append(v.cards, fmt.Sprintf("%04d %04d %04d %04d", i, d.below(variety), d.below(variety), d.below(variety)))
		v.channels = append(v.channels, fmt.Sprint("channel-", i), []string{"web", "mobile", "email", "partner"}[i%4])
	}
	for _, channel := range v.channels {
		v.urls = append(v.urls, "https://shop.example/"+word(3, 5)+"/"+word(3, 5)+"/item?via="+channel)
	}
	for range 10 {
		v.cities = append(v.cities, word(5, 7))
	}
	return v
})

// PersonAt returns the nth person.
func PersonAt(n int64) Person {
	d, v := diceOf(n*Round), words()
	return Person{
		ID: firstID + n, Name: d.oneOf(v.names), Email: d.oneOf(v.emails), CreditCard: d.oneOf(v.cards), City: d.oneOf(v.cities), State: d.oneOf(v.states),
		At: timeOf(n * Round), Extra: d.text(v.letters, 110, 160),
	}
}

// AuctionAt returns the nth auction.
func AuctionAt(n int64) Auction {
	round := n / AuctionsPerRound
	event := round*Round + 1 + n%AuctionsPerRound
	d, v := diceOf(event), words()
	initial, at := d.price(), timeOf(event)
	return Auction{
		ID: firstID + n, Item: d.text(v.letters, 3, 20), Description: d.text(v.letters, 3, 100), InitialBid: initial, Reserve: initial + d.price(),
		At: at, Expires: at.Add(time.Duration(1+d.below(2*openMillis)) * time.Millisecond),
		Seller: d.id(round, activePeople, 0, 4), Category: 10 + d.below(5), Extra: d.text(v.letters, 310, 460),
	}
}

// BidAt returns the nth bid.
func BidAt(n int64) Bid {
	round := n / BidsPerRound
	event := round*Round + 1 + AuctionsPerRound + n%BidsPerRound
	d, v := diceOf(event), words()
	channel := d.below(2 * variety)
	return Bid{
		Auction: d.id((round+1)*AuctionsPerRound-1, openAuctions, 0, 2), Bidder: d.id(round, activePeople, 1, 4), Price: d.price(),
		Channel: v.channels[channel], URL: v.urls[channel], At: timeOf(event), Extra: d.text(v.letters, 55, 80),
	}
}
