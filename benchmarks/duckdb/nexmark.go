//go:build linux

package main

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/penstock-go/penstock/internal/testing/nexmark"
)

//go:embed nexmark.sql
var batchQueries string

const (
	bidColumns = `columns = {auction: BIGINT, bidder: BIGINT, price: BIGINT, channel: TEXT, url: TEXT, ts: TIMESTAMP, extra: TEXT}`
	csvViews   = `
		CREATE VIEW bid AS FROM read_csv('data/bid.csv', auto_detect = false, ` + bidColumns + `);
		CREATE VIEW auction AS FROM read_csv('data/auction.csv', auto_detect = false, columns = {id: BIGINT, item_name: TEXT, description: TEXT,
			initial_bid: BIGINT, reserve: BIGINT, ts: TIMESTAMP, expires: TIMESTAMP, seller: BIGINT, category: BIGINT, extra: TEXT});
		CREATE VIEW person AS FROM read_csv('data/person.csv', auto_detect = false, columns = {id: BIGINT, name: TEXT, email: TEXT,
			credit_card: TEXT, city: TEXT, state: TEXT, ts: TIMESTAMP, extra: TEXT});
		CREATE VIEW banded AS SELECT *, strftime(ts, '%Y-%m-%d') AS bid_day,
			price < 10000 AS low, price >= 10000 AND price < 1000000 AS mid, price >= 1000000 AS high FROM bid;`
	jsonViews = `CREATE VIEW bid AS FROM read_json('data/bid.json', format = 'newline_delimited', ` + bidColumns + `);`
)

func (b *benchmark) nexmark() (results []comparison, err error) {
	if err := nexmark.WriteCSV(filepath.Join(b.dir, "data"), b.events); err != nil {
		return nil, err
	}
	for _, query := range nexmark.Queries {
		result, err := b.script(query, csvViews, strings.NewReplacer())
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

func (b *benchmark) json() ([]comparison, error) {
	if err := nexmark.WriteJSON(filepath.Join(b.dir, "data"), b.events); err != nil {
		return nil, err
	}
	result, err := b.script("q1", jsonViews, strings.NewReplacer("csv'", "json'"))
	return []comparison{result}, err
}

// script times one of Nexmark's scripts, after an edit, and the query that has its final result.
func (b *benchmark) script(name, views string, edit *strings.Replacer) (comparison, error) {
	script, err := nexmark.Script(name)
	if err != nil {
		return comparison{}, err
	}
	_, ours, err := b.sql(edit.Replace(script), "--batch_interval=2s")
	if err != nil {
		return comparison{}, err
	}
	_, query, _ := strings.Cut(batchQueries, "-- "+name+"\n")
	query, _, _ = strings.Cut(query, "\n\n")
	// DuckDB would not compute a column that nothing reads.
	theirs, err := b.peer.ask(b.dir, views, fmt.Sprintf("SELECT bit_xor(hash(COLUMNS(*))) FROM (%s)", query), b.runs)
	return comparison{name, ours.CPU, theirs.CPU}, err
}
