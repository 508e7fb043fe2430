package nexmark

import (
	"bufio"
	"embed"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

//go:embed queries
var queries embed.FS

// Queries names the scripts.
var Queries = []string{"q1", "q2", "q3", "q4", "q5", "q7", "q8", "q11", "q15", "q17", "q18", "q19"}

// Startup names a script that reads nothing.
const Startup = "startup"

// Script returns a script that reads the files of [WriteCSV] from the folder "data", and inserts its result into a table "sink".
func Script(name string) (string, error) {
	text, err := queries.ReadFile("queries/" + name + ".sql")
	return string(text), err
}

// cells is a line of CSV. No text of an event needs quotes.
type cells []byte

func (c cells) numbers(values ...int64) cells {
	for _, n := range values {
		c = append(strconv.AppendInt(c, n, 10), ',')
	}
	return c
}

func (c cells) texts(values ...string) cells {
	for _, text := range values {
		c = append(append(c, text...), ',')
	}
	return c
}

func (c cells) time(t time.Time) cells {
	return append(t.AppendFormat(c, "2006-01-02 15:04:05.000"), ',')
}

// WriteCSV writes the whole rounds among the first events to person.csv, auction.csv and bid.csv.
func WriteCSV(dir string, events int64) error {
	rounds := events / Round
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		writeLines(filepath.Join(dir, "person.csv"), rounds, func(c cells, n int64) cells {
			p := PersonAt(n)
			return c.numbers(p.ID).texts(p.Name, p.Email, p.CreditCard, p.City, p.State).time(p.At).texts(p.Extra)
		}),
		writeLines(filepath.Join(dir, "auction.csv"), rounds*AuctionsPerRound, func(c cells, n int64) cells {
			a := AuctionAt(n)
			return c.numbers(a.ID).texts(a.Item, a.Description).numbers(a.InitialBid, a.Reserve).time(a.At).time(a.Expires).numbers(a.Seller, a.Category).texts(a.Extra)
		}),
		writeLines(filepath.Join(dir, "bid.csv"), rounds*BidsPerRound, func(c cells, n int64) cells {
			b := BidAt(n)
			return c.numbers(b.Auction, b.Bidder, b.Price).texts(b.Channel, b.URL).time(b.At).texts(b.Extra)
		}),
	)
}

func writeLines(path string, count int64, fill func(cells, int64) cells) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	var line cells
	for n := range count {
		line = fill(line[:0], n)
		line[len(line)-1] = '\n'
		_, _ = out.Write(line) // Flush returns the error.
	}
	return errors.Join(out.Flush(), file.Close())
}
