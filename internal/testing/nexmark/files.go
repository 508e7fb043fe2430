package nexmark

import (
	"bufio"
	"embed"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

// line is the values of an event so far, each with a comma after it. No text of an event needs an escape, or quotes in CSV.
type line struct {
	text []byte
	// keys has those of the values to come. It is nil for CSV.
	keys []string
}

// begin starts a value, and returns the quote that a text needs.
func (l *line) begin() (quote string) {
	if l.keys == nil {
		return ""
	}
	l.text, l.keys = append(append(append(l.text, '"'), l.keys[0]...), `":`...), l.keys[1:]
	return `"`
}

func (l *line) numbers(values ...int64) *line {
	for _, n := range values {
		l.begin()
		l.text = append(strconv.AppendInt(l.text, n, 10), ',')
	}
	return l
}

func (l *line) texts(values ...string) *line {
	for _, text := range values {
		quote := l.begin()
		l.text = append(append(append(append(l.text, quote...), text...), quote...), ',')
	}
	return l
}

func (l *line) time(t time.Time) *line { return l.texts(t.Format("2006-01-02 15:04:05.000")) }

// WriteCSV writes the whole rounds among the first events to person.csv, auction.csv and bid.csv.
func WriteCSV(dir string, events int64) error { return writeFiles(dir, ".csv", events) }

// WriteJSON is [WriteCSV] for person.json, auction.json and bid.json, in JSON Lines with the scripts' columns for keys.
func WriteJSON(dir string, events int64) error { return writeFiles(dir, ".json", events) }

func writeFiles(dir, suffix string, events int64) error {
	rounds := events / Round
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		writeLines(filepath.Join(dir, "person"+suffix), rounds, "id name email credit_card city state ts extra", func(l *line, n int64) {
			p := PersonAt(n)
			l.numbers(p.ID).texts(p.Name, p.Email, p.CreditCard, p.City, p.State).time(p.At).texts(p.Extra)
		}),
		writeLines(filepath.Join(dir, "auction"+suffix), rounds*AuctionsPerRound, "id item_name description initial_bid reserve ts expires seller category extra", func(l *line, n int64) {
			a := AuctionAt(n)
			l.numbers(a.ID).texts(a.Item, a.Description).numbers(a.InitialBid, a.Reserve).time(a.At).time(a.Expires).numbers(a.Seller, a.Category).texts(a.Extra)
		}),
		writeLines(filepath.Join(dir, "bid"+suffix), rounds*BidsPerRound, "auction bidder price channel url ts extra", func(l *line, n int64) {
			b := BidAt(n)
			l.numbers(b.Auction, b.Bidder, b.Price).texts(b.Channel, b.URL).time(b.At).texts(b.Extra)
		}),
	)
}

func writeLines(path string, count int64, columns string, fill func(*line, int64)) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	opening, closing, keys := "", "\n", []string(nil)
	if filepath.Ext(path) == ".json" {
		opening, closing, keys = "{", "}\n", strings.Fields(columns)
	}
	out, l := bufio.NewWriterSize(file, 1<<20), new(line)
	for n := range count {
		l.text, l.keys = append(l.text[:0], opening...), keys
		fill(l, n)
		_, _ = out.Write(append(l.text[:len(l.text)-1], closing...)) // Flush returns the error.
	}
	return errors.Join(out.Flush(), file.Close())
}
